"""Files wherever they are: on a disk, in an object store or on the web."""
