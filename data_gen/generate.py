"""The labelling job, from start to end.

    1. reading.py      cuts the input into chunks of games
    2. extract.py      replays the games, and stores their positions
    3. deduplicate.py  merges the copies of each position, and drops the excluded ones
    4. label.py        has Stockfish, or another teacher, score every legal move
    5. pack.py         joins the labels into shards

Each stage leaves files under `work`, and skips those that are there, so running the job again continues it. The
manifest is written last, and marks the dataset as finished.
"""

from collections import Counter
from collections.abc import Sequence

import msgspec

from oneply.board.syzygy import Tablebase
from oneply.core.errors import log
from oneply.core.settings import convert_stored, decode_stored, encode_stored, require_unchanged
from oneply.core.wording import list_reasons
from oneply.data_gen.contents import hash_contents, require_same_contents
from oneply.data_gen.deduplicate import publish_excluded, store_excluded
from oneply.data_gen.definition import define_job, with_chosen_positions
from oneply.data_gen.extract import Extractor, positions_to_label, record_engine, recorded_engine
from oneply.data_gen.folder import WORK, Folder
from oneply.data_gen.gathering import NothingUsableError, gather_positions, remove_duplicates
from oneply.data_gen.job import Job, LabelPreset, expected_seconds
from oneply.data_gen.label import Label
from oneply.data_gen.labeller import engine_name
from oneply.data_gen.manifest import make_manifest
from oneply.data_gen.pack import Pack
from oneply.data_gen.public_settings import public_settings
from oneply.data_gen.reading import has_begun
from oneply.data_gen.runners.runner import Runner
from oneply.data_gen.runners.slurm import Slurm
from oneply.data_gen.teacher import teacher_name, uses_accelerator
from oneply.data_gen.teacher_speed import TimeTeacher
from oneply.data_gen.units import UnitLayout
from oneply.datasets.dataset import FORMAT_VERSION, JOB_FILE, MANIFEST, NO_ENGINE, Manifest, decode_manifest
from oneply.datasets.excluded_files import read_exclusions
from oneply.datasets.exclusions import Exclusions
from oneply.datasets.filters import Filters
from oneply.engines.builds import warn_of_slow_build
from oneply.engines.stockfish import TEACHER
from oneply.storage.claims import Claim, claim_folder, occupied
from oneply.storage.files import absolute
from oneply.storage.places import Location, Locations

IMPORTED_ENGINE = "unknown (imported labels)"


def generate(
    inputs: Locations,
    out: Location,
    *,
    labels: LabelPreset | None = None,
    depth: int | None = None,
    teacher: Location | None = None,
    student: Location | None = None,
    positions: int | None = None,
    max_games: int | None = None,
    filters: Filters = Filters(),  # noqa: B008
    sharp: bool = False,
    exclude: Locations = (),
    syzygy: Location | None = None,
    workers: int | None = None,
    stockfish: str | None = None,
    beam_options: Sequence[str] = (),
    slurm: Slurm | None = None,
) -> Manifest:
    """Labels every legal move of every distinct position, and writes a dataset. Calling it again continues.

    Args:
        inputs: Games, positions, puzzles, evaluations or labels: files, folders, patterns, URLs, or `lichess:YYYY-MM`.
        out: The dataset's folder.
        labels: How deeply Stockfish searches. By default `standard`.
        depth: A MultiPV depth, in place of `labels`.
        teacher: A player whose values are the labels, such as "big.oneply", in place of `labels`.
        student: A model, some of whose games against itself are labelled too. It needs `positions`.
        positions: Choose about this many, from the input, the student's games and endgames.
        max_games: Stop after this many accepted games.
        filters: Which games to accept.
        sharp: Keep only the positions from which the mover soon won material or mated.
        exclude: Files whose positions are kept out, such as test puzzles.
        syzygy: A folder of Syzygy tables, for exact endgame labels.
        workers: Processes on this machine, by default one for each core; or in each Slurm job, by default one.
        stockfish: The engine's path on the workers.
        beam_options: Beam's flags, which choose and configure a cluster.
        slurm: Run in Slurm jobs, such as `oneply.Slurm("cpu", jobs=100, time_limit="4:00:00")`.

    Returns:
        The dataset's manifest: its counts, shards and settings, and what was skipped.

    Example:
        manifest = oneply.generate("games.pgn", "data/fast", labels="fast")
        print(manifest.positions)
    """
    runner = Runner(beam_options, workers, slurm)
    job = define_job(inputs, labels, depth, max_games, filters, exclude, sharp, syzygy, teacher)
    return run_job(with_chosen_positions(job, positions, student), positions_to_label, out, runner, stockfish)


def run_job(
    job: Job,
    extractor: Extractor,
    out: Location,
    runner: Runner,
    stockfish: str | None,
    exclusions: Exclusions | None = None,
) -> Manifest:
    """Starts the job in `out`, or continues it. `exclusions` take the place of the files that the job names."""
    folder = Folder(absolute(str(out)))
    # On a cluster only the workers have the engine and the tables, so they are checked there.
    engine = engine_name(stockfish) if job.search and runner.is_local else None
    if job.label_source and job.syzygy and runner.is_local:
        Tablebase(job.syzygy)  # A wrong folder is refused before any game is read.
    with runner, claim_folder(folder.root) as claim:
        job = msgspec.structs.replace(job, contents=hash_contents(job))
        if folder.exists(MANIFEST):
            manifest = decode_manifest(folder.read(MANIFEST), folder.path(MANIFEST))
            _require_made_by(job, engine, manifest, out)
        else:
            job = _start_or_continue(job, engine, claim, out, exclusions)
            try:
                manifest = _run_stages(job, extractor, folder, runner, stockfish)
            except NothingUsableError:
                _delete_work(folder)
                raise
            publish_excluded(folder)
            folder.write(MANIFEST, encode_stored(manifest))
        _delete_work(folder)
    return manifest


def _require_made_by(job: Job, engine: str | None, manifest: Manifest, out: Location) -> None:
    """A finished dataset is returned only if this very job would have made it."""
    if manifest.kind != job.kind:
        raise occupied(out)
    stored = public_settings(convert_stored(manifest.settings, Job, where=out))
    job = public_settings(job).continuing(stored)
    # The inputs' contents are compared apart from the other settings, for a message that names the changed file.
    require_unchanged(msgspec.structs.replace(stored, contents=job.contents), job, where=out)
    require_same_contents(stored.contents, job.contents, out)
    if engine:
        require_unchanged({"engine": manifest.engine}, {"engine": engine}, where=out)


def _start_or_continue(job: Job, engine: str | None, claim: Claim, out: Location, exclusions: Exclusions | None) -> Job:
    """Records a new job, or checks that this is the one that was begun. Returns the job to run."""
    folder, begun = Folder(absolute(str(out))), unfinished_job(out)
    if begun:
        job = job.continuing(begun)
    is_new = claim.store_or_check_settings(JOB_FILE, job, has_begun=bool(begun), may_change=["contents"])
    if is_new:
        folder.delete(WORK)
        store_excluded(folder, exclusions or read_exclusions(job.exclude))
    require_same_contents(_stored_job(folder).contents, job.contents, out)
    if engine:
        _store_or_check_engine(folder, engine)
    return job


def _delete_work(folder: Folder) -> None:
    folder.delete(WORK)
    folder.delete(JOB_FILE)


def unfinished_job(out: Location) -> Job | None:
    """The job that has done some work in `out`, and is not finished."""
    folder = Folder(absolute(str(out)))
    return _stored_job(folder) if folder.exists(JOB_FILE) and has_begun(folder) else None


def _stored_job(folder: Folder) -> Job:
    return decode_stored(folder.read(JOB_FILE), Job, version=FORMAT_VERSION, where=folder.path(JOB_FILE))


def _store_or_check_engine(folder: Folder, engine: str) -> None:
    """Versions of Stockfish differ in their scale of centipawns, so one dataset has only one."""
    recorded = recorded_engine(folder)
    if recorded:
        require_unchanged({"engine": recorded}, {"engine": engine}, where=folder.root)
    else:
        record_engine(folder, engine)


def _run_stages(job: Job, extractor: Extractor, folder: Folder, runner: Runner, stockfish: str | None) -> Manifest:
    gathered = gather_positions(job, extractor, folder, runner, stockfish)
    buckets = remove_duplicates(job, gathered, folder, runner)
    distinct = sum(bucket.positions for bucket in buckets)
    if not distinct:
        excluded = sum(bucket.notes["excluded"] for bucket in buckets)
        reasons = list_reasons(gathered.skipped + Counter(excluded=excluded))
        raise NothingUsableError(f"Found no usable games or positions ({reasons}). Check the input and filters.")

    layout = UnitLayout.of([bucket.notes for bucket in buckets], job.label_source)
    if job.teacher:
        engine = teacher_name(job.teacher)
        on_our_accelerator = runner.is_local and uses_accelerator(job.teacher)
        timing = TimeTeacher(folder, layout, job.teacher)
        runner.run(timing, in_this_process=on_our_accelerator)
        layout = layout.fitted_to(timing.seconds_a_position())
        runner.run(Label(folder, layout, job.teacher, None, engine, job.syzygy), in_this_process=on_our_accelerator)
    elif job.search:
        engine = str(recorded_engine(folder))
        if engine != TEACHER:
            log.warning("Labelling with %s. The paper used %s, which `oneply stockfish install` gets.", engine, TEACHER)
        if runner.is_local:
            warn_of_slow_build(stockfish, distinct * expected_seconds(job.search))
        runner.run(Label(folder, layout, job.search, stockfish, engine, job.syzygy))
    else:  # The input brings its own labels, or the moves that people played are the labels.
        engine = IMPORTED_ENGINE if job.brings_labels else NO_ENGINE

    runner.run(Pack(folder, layout, already_labelled=job.label_source is None))
    return make_manifest(job, engine, folder, layout, gathered, buckets)
