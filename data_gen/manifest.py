"""A finished job's account of itself. Every game and position of the input is either in a shard or counted."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from oneply.board.pgn import AFTER_NULL_MOVE
from oneply.core.errors import OneplyError, log
from oneply.data_gen.deduplicate import excluded_records
from oneply.data_gen.folder import Folder
from oneply.data_gen.gathering import Gathered
from oneply.data_gen.job import Job
from oneply.data_gen.public_settings import public_settings
from oneply.data_gen.units import UnitLayout
from oneply.datasets.dataset import FORMAT_VERSION, Manifest, ShardEntry
from oneply.datasets.shards import Summary


def make_manifest(
    job: Job, engine: str, folder: Folder, layout: UnitLayout, gathered: Gathered, buckets: Sequence[Summary]
) -> Manifest:
    """`gathered` describes the positions before the duplicates were removed, and `buckets` those after."""
    shards, failed = _written_shards(folder, layout)
    packed, distinct = sum(shard.positions for shard in shards), sum(bucket.positions for bucket in buckets)
    if packed + len(failed) != distinct:
        raise OneplyError(
            f"{folder.root} has {packed:,} of {distinct:,} positions, as if another version of oneply began it. "
            "Start again in a new folder."
        )
    if failed:
        log.warning(
            "%s kept failing on %d positions, which were left out. The manifest lists them.", engine, len(failed)
        )

    skipped = gathered.skipped.copy()
    if job.brings_labels:
        records_kept = sum(bucket.action_values for bucket in buckets)
        skipped["repeated or excluded record"] = gathered.total("seen") - records_kept
    origins = sum((Counter(bucket.notes["origins"]) for bucket in buckets), Counter[str]())
    return Manifest(
        format_version=FORMAT_VERSION,
        engine=engine,
        settings=msgspec.json.decode(msgspec.json.encode(public_settings(job))),
        games=gathered.total("games"),
        positions=packed,
        action_values=sum(shard.action_values for shard in shards),
        skipped={reason: count for reason, count in sorted(skipped.items()) if count > 0},
        positions_left_out=_positions_left_out(job, gathered, buckets, len(failed)),
        failed_positions=failed,
        shards=shards,
        kind=job.kind,
        excluded=excluded_records(folder),
        origins=dict(origins),
        read=gathered.read,
    )


def _written_shards(folder: Folder, layout: UnitLayout) -> tuple[list[ShardEntry], list[str]]:
    """Also the FENs on which the engine failed."""
    planned = layout.shards()
    summaries = folder.summaries(shard.name for shard in planned)
    shards = [
        ShardEntry(shard.name, shard.split, summary.positions, summary.action_values, summary.sha256)
        for shard, summary in zip(planned, summaries, strict=True)
    ]
    return shards, [fen for summary in summaries for fen in summary.notes["failed"]]


def _positions_left_out(job: Job, gathered: Gathered, buckets: Sequence[Summary], failed: int) -> dict[str, int]:
    distinct = sum(bucket.positions for bucket in buckets)
    excluded = sum(bucket.notes["excluded"] for bucket in buckets)
    duplicates = gathered.total("seen") - distinct - excluded if job.label_source else 0
    left_out = {"duplicate": duplicates, "excluded": excluded, "engine failed": failed}
    if job.sharp:
        left_out["not sharp"] = gathered.total("not sharp")
    after_null_move = gathered.total(AFTER_NULL_MOVE)
    if after_null_move:
        log.warning("Some games have a null move, and %d positions after those were left out.", after_null_move)
        left_out[AFTER_NULL_MOVE] = after_null_move
    return left_out
