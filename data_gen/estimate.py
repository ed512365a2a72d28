"""What a job would cost, from a sample of its input. Nothing is written."""

import io
import itertools
import time
from collections import Counter
from collections.abc import Sequence
from typing import IO

from oneply.board.pgn import UnusableGameError
from oneply.board.tokens import Snapshot, encode_snapshots
from oneply.core.errors import OneplyError, log
from oneply.data_gen.cost import BYTES_A_POSITION, job_cost, typical_seconds
from oneply.data_gen.extract import entry_positions, unlabelled
from oneply.data_gen.generate import define_job
from oneply.data_gen.job import MEAN_MOVES, Filters, Job, LabelPreset, Source, expected_seconds
from oneply.data_gen.labeller import Labeller, engine_name
from oneply.data_gen.runners.runner import Runner
from oneply.data_gen.sources import open_bag, read_entries
from oneply.datasets.positions import Positions
from oneply.datasets.shards import write_shard
from oneply.engines.stockfish import Search
from oneply.storage.files import open_binary
from oneply.storage.places import Location

_SAMPLE_GAMES = 2000
_SAMPLE_FILES = 4
_SAMPLE_SECONDS = 3


def estimate_job(
    inputs: Sequence[Location],
    *,
    labels: LabelPreset | None = None,
    depth: int | None = None,
    max_games: int | None = None,
    filters: Filters = Filters(),  # noqa: B008
    sharp: bool = False,
    stockfish: str | None = None,
    beam_options: Sequence[str] = (),
) -> dict[str, float]:
    """A large input has more duplicates than its sample, so positions and all that follows from them run high."""
    Runner(beam_options, None)  # Gives the file systems their options.
    job = define_job(inputs, labels, depth, max_games, filters, sharp=sharp)
    if job.search is None:
        if job.sources[0].kind == "labels":
            raise OneplyError("These files are labelled already, so there is no cost to estimate. Leave out --dry-run.")
        games, positions = 0.0, sum(len(open_bag(source)) for source in job.sources) / MEAN_MOVES
        if not positions:
            raise OneplyError("The input holds no records. Fetch it again.")
        seconds, size = 0.0, float(BYTES_A_POSITION)
    else:
        games, positions_a_game, sample = _sample(job)
        positions = games * positions_a_game
        seconds, size = _cost_a_position(sample, job.search, stockfish)
    return job_cost(games, positions, job.search, seconds, size)._asdict()


def _sample(job: Job) -> tuple[float, float, Positions]:
    """The expected number of games, their mean number of new positions, and some of those positions."""
    chosen = job.sources[:: -(-len(job.sources) // _SAMPLE_FILES)]
    snapshots: list[Snapshot] = []
    sampled, expected = 0, 0.0
    for source in chosen:
        games, share_read = _sample_file(source, job, snapshots)
        sampled, expected = sampled + games, expected + (games / share_read if share_read else float("inf"))
    if not sampled:
        raise OneplyError("Found no usable games or positions in a sample. Check the input and filters.")
    every_size, chosen_size = (sum(source.size or 1 for source in sources) for sources in (job.sources, chosen))
    games_in_all = min(expected * every_size / chosen_size, job.max_games or float("inf"))
    if games_in_all == float("inf"):
        raise OneplyError("The server does not say how large the input is. Add --max-games.")
    distinct = unlabelled(encode_snapshots(snapshots)).regrouped()
    return games_in_all, len(distinct) / sampled, distinct


def _sample_file(source: Source, job: Job, snapshots: list[Snapshot]) -> tuple[int, float]:
    opened: list[IO[bytes]] = []

    def open_file(location: str) -> IO[bytes]:
        opened.append(open_binary(location))
        return opened[0]

    entries, games = read_entries(source, job.filters, Counter(), open_file), 0
    for entry in itertools.islice(entries, _SAMPLE_GAMES):
        try:
            snapshots += entry_positions(entry, sharp=job.sharp).snapshots
            games += 1
        except UnusableGameError:
            continue
    if opened[0].closed:
        return games, 1
    size = source.size or getattr(getattr(opened[0], "raw", None), "size", None)
    return games, opened[0].tell() / size if size else 0


def _cost_a_position(sample: Positions, search: Search, stockfish: str | None) -> tuple[float, float]:
    """Seconds and bytes."""
    try:
        labeller = Labeller(stockfish, search, engine_name(stockfish))
    except OneplyError:
        log.warning("There is no Stockfish here to time, so the cost is a typical one.")
        return typical_seconds(search), BYTES_A_POSITION
    boards = sample.boards[: max(round(_SAMPLE_SECONDS / expected_seconds(search)), 4)]
    try:
        labeller.check_engine()
        started = time.perf_counter()
        labelled, _ = labeller.label(boards)
        seconds = time.perf_counter() - started
    finally:
        labeller.close()
    write_shard(file := io.BytesIO(), [labelled])
    return seconds / len(boards), file.tell() / len(boards)
