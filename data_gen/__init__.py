"""Games to labelled shards, as a Beam job."""
