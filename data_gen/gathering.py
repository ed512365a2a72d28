"""The stages before labelling: from the input to buckets of distinct positions."""

from collections import Counter
from typing import NamedTuple

from oneply.core.errors import OneplyError, log
from oneply.core.wording import list_reasons
from oneply.data_gen.deduplicate import SortedRun, merge_passes
from oneply.data_gen.extract import Extract, Extractor
from oneply.data_gen.folder import Folder
from oneply.data_gen.job import Job
from oneply.data_gen.reading import Reader
from oneply.data_gen.runners.runner import Runner
from oneply.data_gen.selection.mix import by_origin, quotas
from oneply.data_gen.selection.playing import Play
from oneply.data_gen.selection.taking import Taken, take_entries
from oneply.datasets.dataset import Bookmarks
from oneply.datasets.shards import Summary

_FAR_SHORT = 0.7


class NothingUsableError(OneplyError):
    """There is then no work to continue."""


class Gathered(NamedTuple):
    """Files of positions in hash order, each with its summary."""

    files: dict[str, Summary]
    skipped: Counter[str]
    read: Bookmarks

    def total(self, note: str) -> int:
        return sum(summary.notes.get(note, 0) for summary in self.files.values())


def gather_positions(
    job: Job, extractor: Extractor, folder: Folder, runner: Runner, stockfish: str | None = None
) -> Gathered:
    """Reads the input and extracts its positions: all of them, or about `job.positions`."""
    gather = _chosen_positions if job.positions else _all_positions
    return gather(job, extractor, folder, runner, stockfish)


def _all_positions(job: Job, extractor: Extractor, folder: Folder, runner: Runner, stockfish: str | None) -> Gathered:
    reader, files = Reader(job, folder, runner), dict[str, Summary]()
    while True:
        extract = Extract(folder, reader.chunks, job, extractor, stockfish)
        runner.run(extract)
        new_units = extract.units[len(files) :]
        files |= _summaries(folder, list(map(extract.unit_name, new_units)))
        # A game is known to be broken only once a worker has replayed it, so the shortfall is read afterwards.
        games = sum(summary.notes["games"] for summary in files.values())
        wanted = None if job.max_games is None else job.max_games - games
        if reader.exhausted or wanted == 0:
            return Gathered(files, reader.skipped + _skipped_in(files), {})
        reader.read(wanted)


def _chosen_positions(
    job: Job, extractor: Extractor, folder: Folder, runner: Runner, stockfish: str | None
) -> Gathered:
    assert job.positions
    taken = take_entries(job, folder)
    extract = Extract(folder, taken.names(), job, extractor, stockfish)
    runner.run(extract)
    files = _summaries(folder, list(map(extract.unit_name, extract.units)))
    skipped = Counter(taken.skipped) + _skipped_in(files)
    _require_each_kind_usable(job, taken, list(files.values()), skipped)

    endgames = quotas(job)["endgames"]
    missing = max(job.positions - endgames - sum(each.positions for each in files.values()), 0)
    if not job.student and job.positions - missing < _FAR_SHORT * job.positions:
        log.warning(
            "The input gives only about %s of %s positions.", f"{job.positions - missing:,}", f"{job.positions:,}"
        )
    play = Play(folder, job, taken.names("games"), missing if job.student else 0, endgames)
    runner.run(play)
    return Gathered(files | _summaries(folder, list(map(play.unit_name, play.units))), skipped, taken.read)


def _require_each_kind_usable(job: Job, taken: Taken, chunks: list[Summary], skipped: Counter[str]) -> None:
    """Or else the other origins would fill the dataset, and hide the mistake."""
    for origin, sources in by_origin(job.sources).items():
        own = [summary for (_, each), summary in zip(taken.chunks, chunks, strict=True) if each == origin]
        if not any(summary.notes["games"] or summary.positions for summary in own):
            raise NothingUsableError(
                f"Found nothing to label in {sources[0].location} ({list_reasons(skipped)}). Is it the right file?"
            )


def _summaries(folder: Folder, names: list[str]) -> dict[str, Summary]:
    return dict(zip(names, folder.summaries(names), strict=True))


def _skipped_in(files: dict[str, Summary]) -> Counter[str]:
    return sum((Counter(summary.notes["skipped"]) for summary in files.values()), Counter())


def remove_duplicates(job: Job, gathered: Gathered, folder: Folder, runner: Runner) -> list[Summary]:
    """Returns the buckets' summaries."""
    runs = [
        SortedRun([name], summary.action_values if job.brings_labels else summary.positions)
        for name, summary in gathered.files.items()
    ]
    passes = merge_passes(folder, runs)
    last = passes[-1]
    if last.pending():
        for stage in passes:
            runner.run(stage)
    return folder.summaries(map(last.unit_name, last.units))
