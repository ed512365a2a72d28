"""The whole job: claim the folder, run each stage that is not finished, and write the manifest last."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from oneply.board.pgn import AFTER_NULL_MOVE
from oneply.board.syzygy import Tablebase
from oneply.core.errors import OneplyError, log
from oneply.core.settings import convert_stored, decode_stored, encode_stored, require_unchanged
from oneply.core.wording import list_reasons
from oneply.data_gen.contents import hash_contents, require_same_contents
from oneply.data_gen.deduplicate import excluded_records, publish_excluded, store_excluded
from oneply.data_gen.definition import choosing, define_job
from oneply.data_gen.exclusions import read_exclusions
from oneply.data_gen.extract import Extractor, positions_to_label, record_engine, recorded_engine
from oneply.data_gen.folder import WORK, Folder
from oneply.data_gen.gathering import NothingUsableError, gather_positions, remove_duplicates
from oneply.data_gen.job import Filters, Job, LabelPreset, expected_seconds
from oneply.data_gen.label import Label
from oneply.data_gen.labeller import engine_name
from oneply.data_gen.pack import Pack
from oneply.data_gen.plan import Plan
from oneply.data_gen.public_settings import public_settings
from oneply.data_gen.reading import has_begun
from oneply.data_gen.runners.runner import Runner
from oneply.data_gen.runners.slurm import Slurm
from oneply.data_gen.teacher import teacher_name, uses_accelerator
from oneply.data_gen.teacher_speed import TimeTeacher
from oneply.datasets.dataset import FORMAT_VERSION, JOB_FILE, MANIFEST, NO_ENGINE, Manifest, ShardEntry, decode_manifest
from oneply.datasets.exclusions import Exclusions
from oneply.engines.builds import warn_of_slow_build
from oneply.engines.stockfish import TEACHER
from oneply.storage.claims import claim_folder, occupied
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
    return run_job(choosing(job, positions, student), positions_to_label, out, runner, stockfish)


def run_job(
    job: Job,
    extractor: Extractor,
    out: Location,
    runner: Runner,
    stockfish: str | None,
    exclusions: Exclusions | None = None,
) -> Manifest:
    """`exclusions` take the place of the files that the job names."""
    folder = Folder(absolute(str(out)))
    engine = engine_name(stockfish) if job.search and runner.is_local else None
    if job.label_source and job.syzygy and runner.is_local:
        Tablebase(job.syzygy)  # A wrong folder is refused before any game is read.
    with runner, claim_folder(folder.root) as claim:
        job = msgspec.structs.replace(job, contents=hash_contents(job))
        if folder.exists(MANIFEST):
            manifest = decode_manifest(folder.read(MANIFEST), folder.path(MANIFEST))
            if manifest.kind != job.kind:
                raise occupied(out)
            stored = public_settings(convert_stored(manifest.settings, Job, where=out))
            job = public_settings(job).continuing(stored)
            require_unchanged(msgspec.structs.replace(stored, contents=job.contents), job, where=out)
            require_same_contents(stored.contents, job.contents, out)
            require_unchanged({"engine": manifest.engine}, {"engine": engine or manifest.engine}, where=out)
        else:
            begun = unfinished_job(out)
            job = job.continuing(begun) if begun else job
            if claim.keep_to(JOB_FILE, job, has_begun=bool(begun), may_change=["contents"]):
                folder.delete(WORK)
                store_excluded(folder, exclusions or read_exclusions(job.exclude))
            require_same_contents(_stored_job(folder).contents, job.contents, out)
            if engine:
                _keep_to_engine(folder, engine)
            try:
                manifest = _run_stages(job, extractor, folder, runner, stockfish)
            except NothingUsableError:
                _delete_work(folder)
                raise
            publish_excluded(folder)
            folder.write(MANIFEST, encode_stored(manifest))
        _delete_work(folder)
    return manifest


def _delete_work(folder: Folder) -> None:
    folder.delete(WORK)
    folder.delete(JOB_FILE)


def unfinished_job(out: Location) -> Job | None:
    folder = Folder(absolute(str(out)))
    return _stored_job(folder) if folder.exists(JOB_FILE) and has_begun(folder) else None


def _stored_job(folder: Folder) -> Job:
    return decode_stored(folder.read(JOB_FILE), Job, version=FORMAT_VERSION, where=folder.path(JOB_FILE))


def _keep_to_engine(folder: Folder, engine: str) -> None:
    if recorded := recorded_engine(folder):
        require_unchanged({"engine": recorded}, {"engine": engine}, where=folder.root)
    else:
        record_engine(folder, engine)


def _run_stages(job: Job, extractor: Extractor, folder: Folder, runner: Runner, stockfish: str | None) -> Manifest:
    gathered = gather_positions(job, extractor, folder, runner, stockfish)
    buckets, skipped = remove_duplicates(job, gathered, folder, runner), gathered.skipped
    distinct, excluded = sum(b.positions for b in buckets), sum(b.notes["excluded"] for b in buckets)
    if not distinct:
        reasons = list_reasons(skipped + Counter(excluded=excluded))
        raise NothingUsableError(f"Found no usable games or positions ({reasons}). Check the input and filters.")
    plan = Plan.of([bucket.notes for bucket in buckets], job.label_source)
    engine = IMPORTED_ENGINE if job.brings_labels else NO_ENGINE  # No file of labels says what made them.
    if job.teacher:
        engine = teacher_name(job.teacher)
        here = runner.is_local and uses_accelerator(job.teacher)
        runner.run(timing := TimeTeacher(folder, plan, job.teacher), in_this_process=here)
        plan = plan.fitted_to(timing.seconds_a_position())
        runner.run(Label(folder, plan, job.teacher, None, engine, job.syzygy), in_this_process=here)
    elif job.search:
        engine = str(recorded_engine(folder))
        if engine != TEACHER:
            log.warning(
                "Labelling with %s. The teacher of record is %s: `oneply stockfish install` gets it.", engine, TEACHER
            )
        if runner.is_local:
            warn_of_slow_build(stockfish, distinct * expected_seconds(job.search))
        runner.run(Label(folder, plan, job.search, stockfish, engine, job.syzygy))
    runner.run(Pack(folder, plan, already_labelled=job.label_source is None))

    names, splits, _ = zip(*plan.shards(), strict=True)
    shards = list(zip(names, splits, folder.summaries(names), strict=True))
    failed = [fen for _, _, summary in shards for fen in summary.notes["failed"]]
    if (packed := sum(summary.positions for _, _, summary in shards)) + len(failed) != distinct:
        raise OneplyError(
            f"{folder.root} has {packed:,} of {distinct:,} positions, as if another version of oneply began it. "
            "Start again in a new folder."
        )
    if failed:
        log.warning(
            "%s kept failing on %d positions, which were left out. The manifest lists them.", engine, len(failed)
        )
    if after_null_move := gathered.total(AFTER_NULL_MOVE):
        log.warning("Some games have a null move, and %d positions after those were left out.", after_null_move)
    seen = gathered.total("seen")
    if job.brings_labels:
        skipped["repeated or excluded record"] = seen - sum(bucket.action_values for bucket in buckets)
    return Manifest(
        format_version=FORMAT_VERSION,
        engine=engine,
        settings=msgspec.json.decode(msgspec.json.encode(public_settings(job))),
        games=gathered.total("games"),
        positions=packed,
        action_values=sum(summary.action_values for _, _, summary in shards),
        skipped=dict(sorted((+skipped).items())),
        positions_left_out={
            "duplicate": seen - distinct - excluded if job.label_source else 0,
            "excluded": excluded,
            "engine failed": len(failed),
        }
        | ({"not sharp": gathered.total("not sharp")} if job.sharp else {})
        | ({AFTER_NULL_MOVE: after_null_move} if after_null_move else {}),
        failed_positions=failed,
        shards=[ShardEntry(name, split, s.positions, s.action_values, s.sha256) for name, split, s in shards],
        kind=job.kind,
        excluded=excluded_records(folder),
        origins=dict(sum((Counter(bucket.notes["origins"]) for bucket in buckets), Counter[str]())),
        read=gathered.read,
    )
