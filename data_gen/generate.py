"""The whole job: claim the folder, run each stage that is not finished, and write the manifest last."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from oneply.board.pgn import AFTER_NULL_MOVE
from oneply.board.syzygy import Tablebase
from oneply.core.errors import OneplyError, log, require_positive, unknown
from oneply.core.settings import convert_stored, decode_stored, encode_stored, require_unchanged
from oneply.core.wording import list_reasons
from oneply.data_gen.chunks import Cutter, has_begun
from oneply.data_gen.contents import hash_contents, require_same_contents
from oneply.data_gen.deduplicate import Deduplicate, store_excluded
from oneply.data_gen.exclusions import excluded_hashes
from oneply.data_gen.extract import Extract, Extractor, positions_to_label
from oneply.data_gen.folder import WORK, Folder
from oneply.data_gen.job import LABEL_PRESETS, Filters, Job, LabelPreset
from oneply.data_gen.label import Label, ReportEngine
from oneply.data_gen.labeller import engine_name
from oneply.data_gen.pack import Pack
from oneply.data_gen.plan import Plan
from oneply.data_gen.runner import Runner
from oneply.data_gen.sources import find_sources
from oneply.data_gen.stage import Stage
from oneply.datasets.dataset import FORMAT_VERSION, JOB_FILE, MANIFEST, NO_ENGINE, Manifest, ShardEntry, decode_manifest
from oneply.datasets.puzzle_file import puzzle_location
from oneply.datasets.shards import DamagedShardError, Summary
from oneply.engines.stockfish import TEACHER, Search
from oneply.storage.claims import claim_folder, occupied
from oneply.storage.files import absolute
from oneply.storage.places import Location, Locations, names_of

CHESSBENCH_ENGINE = "Stockfish 16 (ChessBench)"
MAX_DEPTH = 30  # Each step doubles the cost.


def generate(
    inputs: Locations,
    out: Location,
    *,
    labels: LabelPreset | None = None,
    depth: int | None = None,
    max_games: int | None = None,
    filters: Filters = Filters(),  # noqa: B008
    sharp: bool = False,
    exclude: Locations = (),
    syzygy: Location | None = None,
    workers: int | None = None,
    stockfish: str | None = None,
    beam_options: Sequence[str] = (),
) -> Manifest:
    """Labels every legal move of every distinct position, and writes a dataset. Calling it again continues.

    Args:
        inputs: PGN, FEN, EPD, puzzle CSV, `.jsonl` or `.bag` files, folders, patterns, URLs, or `lichess:YYYY-MM`.
        out: The dataset's folder.
        labels: How deeply Stockfish searches. By default `standard`.
        depth: A MultiPV depth, in place of `labels`.
        max_games: Stop after this many accepted games.
        filters: Which games to accept.
        sharp: Keep only the positions from which the mover soon won material or mated.
        exclude: Files whose positions are kept out, such as test puzzles.
        syzygy: A folder of Syzygy tables, for exact endgame labels.
        workers: Engines on this machine. By default one for each core.
        stockfish: The engine's path on the workers.
        beam_options: Beam's flags, which choose and configure a cluster.

    Returns:
        The dataset's manifest: its counts, shards and settings, and what was skipped.

    Example:
        manifest = oneply.generate("games.pgn", "data/fast", labels="fast")
        print(manifest.positions)
    """
    runner = Runner(beam_options, workers)
    job = define_job(inputs, labels, depth, max_games, filters, exclude, sharp, syzygy)
    return run_job(job, positions_to_label, out, runner, stockfish)


def run_job(job: Job, extractor: Extractor, out: Location, runner: Runner, stockfish: str | None) -> Manifest:
    folder = Folder(absolute(str(out)))
    if job.search:
        engine = engine_name(stockfish) if runner.is_local else None
        if job.syzygy and runner.is_local:
            Tablebase(job.syzygy)  # A wrong folder is refused before any game is read.
    else:
        engine = CHESSBENCH_ENGINE if job.regroups_bags else NO_ENGINE
    with claim_folder(folder.root) as claim:
        job = msgspec.structs.replace(job, contents=hash_contents(job))
        if folder.exists(MANIFEST):
            manifest = decode_manifest(folder.read(MANIFEST), folder.path(MANIFEST))
            if manifest.kind != job.kind:
                raise occupied(out)
            stored = convert_stored(manifest.settings, Job, where=out)
            require_unchanged(msgspec.structs.replace(stored, contents=job.contents), job, where=out)
            require_same_contents(stored.contents, job.contents, out)
            require_unchanged({"engine": manifest.engine}, {"engine": engine or manifest.engine}, where=out)
        else:
            if claim.keep_to(JOB_FILE, job, has_begun=has_begun(folder), may_change=["contents"]):
                folder.delete(WORK)
                store_excluded(folder, excluded_hashes(job.exclude))
            stored = decode_stored(folder.read(JOB_FILE), Job, version=FORMAT_VERSION, where=folder.path(JOB_FILE))
            require_same_contents(stored.contents, job.contents, out)
            engine = _agree_on_engine(folder, runner, engine, stockfish)
            manifest = _run_stages(job, extractor, folder, runner, engine, stockfish)
            folder.write(MANIFEST, encode_stored(manifest))
        folder.delete(WORK)
        folder.delete(JOB_FILE)
    return manifest


def define_job(
    inputs: Locations,
    labels: LabelPreset | None,
    depth: int | None,
    max_games: int | None,
    filters: Filters,
    exclude: Locations = (),
    sharp: bool = False,
    syzygy: Location | None = None,
) -> Job:
    require_positive(max_games=max_games)
    require_positive(MAX_DEPTH, depth=depth)
    if labels and depth:
        raise OneplyError("--depth takes the place of --labels. Give one of them.")
    if labels and labels not in LABEL_PRESETS:
        raise unknown("label preset", labels, LABEL_PRESETS)
    sources = find_sources(inputs)
    usual: LabelPreset = "fast" if all(source.kind == "evaluations" for source in sources) else "standard"
    search: Search | None = Search(depth=depth) if depth else LABEL_PRESETS[labels or usual]
    if all(source.kind != "pgn" for source in sources) and (sharp or filters != Filters()):
        raise OneplyError("This input holds positions, and no games to filter. Leave out the filters and --sharp.")
    if sources[0].kind == "bag":
        if max_games:
            raise OneplyError("A .bag holds no games to count. Leave out --max-games.")
        search = None
    names = tuple(absolute(puzzle_location(name)) for name in names_of(exclude))
    return Job(
        FORMAT_VERSION,
        sources,
        search,
        filters,
        max_games,
        names,
        sharp=sharp,
        syzygy=absolute(str(syzygy)) if syzygy else None,
    )


def _agree_on_engine(folder: Folder, runner: Runner, known: str | None, stockfish: str | None) -> str:
    """The job keeps to the first engine that it met."""
    name = ReportEngine.unit_name(0)
    if known is None:
        runner.run(ReportEngine(folder, stockfish))
    elif not folder.exists(name):
        folder.write(name, known.encode())
    engine = folder.read(name).decode()
    require_unchanged({"engine": engine}, {"engine": known or engine}, where=folder.root)
    if engine not in (TEACHER, CHESSBENCH_ENGINE, NO_ENGINE):
        log.warning(
            "Labelling with %s. The teacher of record is %s: `oneply stockfish install` gets it.", engine, TEACHER
        )
    return engine


def extract_positions(
    job: Job, extractor: Extractor, folder: Folder, runner: Runner
) -> tuple[list[Summary], list[Summary], Counter[str]]:
    """Runs the stages before labelling. Returns the chunks' and the buckets' summaries, and what was skipped."""
    cutter = Cutter(job, folder)
    while True:
        extract = Extract(folder, cutter.reading.chunks, job, extractor)
        runner.run(extract)
        chunks = _summaries(extract)
        # A game is known to be broken only once a worker has replayed it, so the shortfall is read afterwards.
        wanted = None if job.max_games is None else job.max_games - sum(chunk.notes["games"] for chunk in chunks)
        if cutter.reading.exhausted or wanted == 0:
            break
        cutter.cut(wanted)
    skipped = sum((Counter(chunk.notes["skipped"]) for chunk in chunks), Counter(cutter.reading.skipped))
    rows = sum(chunk.action_values if job.regroups_bags else chunk.positions for chunk in chunks)
    deduplicate = Deduplicate(folder, len(chunks), rows)
    runner.run(deduplicate)
    return chunks, _summaries(deduplicate), skipped


def _run_stages(
    job: Job, extractor: Extractor, folder: Folder, runner: Runner, engine: str, stockfish: str | None
) -> Manifest:
    chunks, buckets, skipped = extract_positions(job, extractor, folder, runner)
    distinct, excluded = sum(b.positions for b in buckets), sum(b.notes["excluded"] for b in buckets)
    if not distinct:
        folder.delete(WORK)
        folder.delete(JOB_FILE)
        reasons = list_reasons(skipped + Counter(excluded=excluded))
        raise OneplyError(f"Found no usable games or positions ({reasons}). Check the input and filters.")
    plan = Plan.of([bucket.notes for bucket in buckets], job.search)
    if job.search:
        runner.run(Label(folder, plan, job.search, stockfish, engine, job.syzygy))
    runner.run(Pack(folder, plan, already_labelled=job.search is None))

    shards = [(name, split, _summary(folder, name)) for name, split, _ in plan.shards()]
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
    if job.regroups_bags:
        skipped["repeated or excluded record"] = seen - sum(bucket.action_values for bucket in buckets)
    return Manifest(
        format_version=FORMAT_VERSION,
        engine=engine,
        settings=msgspec.json.decode(msgspec.json.encode(job)),
        games=sum(chunk.notes["games"] for chunk in chunks),
        positions=packed,
        action_values=sum(summary.action_values for _, _, summary in shards),
        skipped=dict(sorted((+skipped).items())),
        positions_left_out={
            "duplicate": seen - distinct - excluded if job.search else 0,
            "excluded": excluded,
            "engine failed": len(failed),
        }
        | ({"not sharp": sum(chunk.notes["not sharp"] for chunk in chunks)} if job.sharp else {})
        | ({AFTER_NULL_MOVE: after_null_move} if after_null_move else {}),
        failed_positions=failed,
        shards=[ShardEntry(name, split, s.positions, s.action_values, s.sha256) for name, split, s in shards],
        kind=job.kind,
    )


def _summaries(stage: Stage) -> list[Summary]:
    return [_summary(stage.folder, stage.unit_name(unit)) for unit in range(stage.units)]


def _summary(folder: Folder, name: str) -> Summary:
    try:
        with folder.shard(name) as shard:
            return shard.summary
    except DamagedShardError as error:
        raise folder.discard(error) from None
