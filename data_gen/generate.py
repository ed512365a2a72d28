"""The whole job: claim the folder, run each stage that is not finished, and write the manifest last."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from oneply.board.pgn import AFTER_NULL_MOVE
from oneply.board.syzygy import Tablebase
from oneply.core import defaults
from oneply.core.errors import OneplyError, log, require_positive, unknown
from oneply.core.settings import convert_stored, decode_stored, encode_stored, require_unchanged
from oneply.core.wording import list_reasons
from oneply.data_gen.contents import hash_contents, require_same_contents
from oneply.data_gen.deduplicate import Run, excluded_records, merge_passes, publish_excluded, store_excluded
from oneply.data_gen.exclusions import read_exclusions
from oneply.data_gen.extract import Extract, Extractor, positions_to_label, record_engine, recorded_engine
from oneply.data_gen.folder import WORK, Folder
from oneply.data_gen.job import LABEL_PRESETS, LABELLED, Filters, Job, LabelPreset, expected_seconds
from oneply.data_gen.label import Label
from oneply.data_gen.labeller import engine_name
from oneply.data_gen.pack import Pack
from oneply.data_gen.plan import Plan
from oneply.data_gen.public_settings import public_settings
from oneply.data_gen.reading import Reader, has_begun
from oneply.data_gen.runners.runner import Runner
from oneply.data_gen.runners.slurm import Slurm
from oneply.data_gen.sources import expand_shorthand, find_sources
from oneply.data_gen.teacher import describe_teacher, teacher_name, uses_accelerator
from oneply.datasets.dataset import FORMAT_VERSION, JOB_FILE, MANIFEST, NO_ENGINE, Manifest, ShardEntry, decode_manifest
from oneply.datasets.labels import require_labels
from oneply.datasets.shards import Summary
from oneply.engines.builds import warn_of_slow_build
from oneply.engines.stockfish import TEACHER, Search
from oneply.storage.claims import claim_folder, occupied
from oneply.storage.files import absolute
from oneply.storage.places import Location, Locations, names_of

IMPORTED_ENGINE = "unknown (imported labels)"
MAX_DEPTH = 30  # Each step doubles the cost.


def generate(
    inputs: Locations,
    out: Location,
    *,
    labels: LabelPreset | None = None,
    depth: int | None = None,
    teacher: Location | None = None,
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
    return run_job(job, positions_to_label, out, runner, stockfish)


def run_job(job: Job, extractor: Extractor, out: Location, runner: Runner, stockfish: str | None) -> Manifest:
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
            if folder.exists(JOB_FILE) and has_begun(folder):
                job = job.continuing(_stored_job(folder))
            if claim.keep_to(JOB_FILE, job, has_begun=has_begun(folder), may_change=["contents"]):
                folder.delete(WORK)
                store_excluded(folder, read_exclusions(job.exclude))
            require_same_contents(_stored_job(folder).contents, job.contents, out)
            if engine:
                _keep_to_engine(folder, engine)
            manifest = _run_stages(job, extractor, folder, runner, stockfish)
            publish_excluded(folder)
            folder.write(MANIFEST, encode_stored(manifest))
        folder.delete(WORK)
        folder.delete(JOB_FILE)
    return manifest


def _stored_job(folder: Folder) -> Job:
    return decode_stored(folder.read(JOB_FILE), Job, version=FORMAT_VERSION, where=folder.path(JOB_FILE))


def define_job(
    inputs: Locations,
    labels: LabelPreset | None,
    depth: int | None,
    max_games: int | None,
    filters: Filters,
    exclude: Locations = (),
    sharp: bool = False,
    syzygy: Location | None = None,
    teacher: Location | None = None,
) -> Job:
    require_positive(max_games=max_games)
    require_positive(MAX_DEPTH, depth=depth)
    if labels and depth:
        raise OneplyError("--depth takes the place of --labels. Give one of them.")
    if teacher and (labels or depth):
        raise OneplyError("--teacher takes the place of --labels and --depth. Give one of them.")
    if labels and labels not in LABEL_PRESETS:
        raise unknown("label preset", labels, LABEL_PRESETS)
    sources = find_sources(inputs)
    usual: LabelPreset = "fast" if all(source.kind == "evaluations" for source in sources) else defaults.LABELS
    preset = None if depth or teacher else labels or usual
    if all(source.kind != "pgn" for source in sources) and (sharp or filters != Filters()):
        raise OneplyError("This input holds positions, and no games to filter. Leave out the filters and --sharp.")
    if sources[0].kind in LABELLED:
        if max_games:
            raise OneplyError("A file of labels holds no games to count. Leave out --max-games.")
        for source in (source for source in sources if source.kind == "labels"):
            require_labels(source.location)
        if teacher:
            raise OneplyError(f"{sources[0].location} is labelled already. Leave out --teacher.")
        preset = depth = None
    names = tuple(absolute(expand_shorthand(name)) for name in names_of(exclude))
    return Job(
        FORMAT_VERSION,
        sources,
        LABEL_PRESETS[preset] if preset else Search(depth=depth) if depth else None,
        filters,
        max_games,
        names,
        sharp=sharp,
        syzygy=absolute(str(syzygy)) if syzygy else None,
        labels=preset,
        teacher=describe_teacher(str(teacher)) if teacher else None,
    )


def _keep_to_engine(folder: Folder, engine: str) -> None:
    if recorded := recorded_engine(folder):
        require_unchanged({"engine": recorded}, {"engine": engine}, where=folder.root)
    else:
        record_engine(folder, engine)


def extract_positions(
    job: Job, extractor: Extractor, folder: Folder, runner: Runner, stockfish: str | None = None
) -> tuple[list[Summary], Counter[str]]:
    """Reads the input. Returns the summary of each chunk's positions, and what was skipped."""
    reader, chunks = Reader(job, folder, runner), list[Summary]()
    while True:
        runner.run(extract := Extract(folder, reader.chunks, job, extractor, stockfish))
        chunks += folder.summaries(map(extract.unit_name, extract.units[len(chunks) :]))
        # A game is known to be broken only once a worker has replayed it, so the shortfall is read afterwards.
        wanted = None if job.max_games is None else job.max_games - sum(chunk.notes["games"] for chunk in chunks)
        if reader.exhausted or wanted == 0:
            return chunks, sum((Counter(chunk.notes["skipped"]) for chunk in chunks), reader.skipped)
        reader.read(wanted)


def remove_duplicates(job: Job, chunks: Sequence[Summary], folder: Folder, runner: Runner) -> list[Summary]:
    """Returns the buckets' summaries."""
    rows = (chunk.action_values if job.brings_labels else chunk.positions for chunk in chunks)
    *merges, last = merge_passes(folder, [Run([Extract.unit_name(unit)], size) for unit, size in enumerate(rows)])
    for stage in (*merges, last) if last.pending() else ():
        runner.run(stage)
    return folder.summaries(map(last.unit_name, last.units))


def _run_stages(job: Job, extractor: Extractor, folder: Folder, runner: Runner, stockfish: str | None) -> Manifest:
    chunks, skipped = extract_positions(job, extractor, folder, runner, stockfish)
    buckets = remove_duplicates(job, chunks, folder, runner)
    distinct, excluded = sum(b.positions for b in buckets), sum(b.notes["excluded"] for b in buckets)
    if not distinct:
        folder.delete(WORK)
        folder.delete(JOB_FILE)
        reasons = list_reasons(skipped + Counter(excluded=excluded))
        raise OneplyError(f"Found no usable games or positions ({reasons}). Check the input and filters.")
    plan = Plan.of([bucket.notes for bucket in buckets], job.label_source)
    engine = IMPORTED_ENGINE if job.brings_labels else NO_ENGINE  # No file of labels says what made them.
    if job.teacher:
        engine = teacher_name(job.teacher)
        labelling = Label(folder, plan, job.teacher, None, engine, job.syzygy)
        runner.run(labelling, in_this_process=runner.is_local and uses_accelerator(job.teacher))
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
    if after_null_move := sum(chunk.notes.get(AFTER_NULL_MOVE, 0) for chunk in chunks):  # Older jobs lack the count.
        log.warning("Some games have a null move, and %d positions after those were left out.", after_null_move)
    seen = sum(chunk.notes["seen"] for chunk in chunks)
    if job.brings_labels:
        skipped["repeated or excluded record"] = seen - sum(bucket.action_values for bucket in buckets)
    return Manifest(
        format_version=FORMAT_VERSION,
        engine=engine,
        settings=msgspec.json.decode(msgspec.json.encode(public_settings(job))),
        games=sum(chunk.notes["games"] for chunk in chunks),
        positions=packed,
        action_values=sum(summary.action_values for _, _, summary in shards),
        skipped=dict(sorted((+skipped).items())),
        positions_left_out={
            "duplicate": seen - distinct - excluded if job.label_source else 0,
            "excluded": excluded,
            "engine failed": len(failed),
        }
        | ({"not sharp": sum(chunk.notes["not sharp"] for chunk in chunks)} if job.sharp else {})
        | ({AFTER_NULL_MOVE: after_null_move} if after_null_move else {}),
        failed_positions=failed,
        shards=[ShardEntry(name, split, s.positions, s.action_values, s.sha256) for name, split, s in shards],
        kind=job.kind,
        excluded=excluded_records(folder),
    )
