"""Times whole `generate` jobs, each in a fresh process. Run it on a quiet machine.

python scripts/time_generate.py workers GAMES...   `standard` labels with one worker and with two
python scripts/time_generate.py scale GAMES...     position extraction from 10,000 games and from 100,000
"""

import concurrent.futures
import multiprocessing
import resource
import sys
import tempfile
import time

LABELLED_GAMES = 160


def label(inputs: list[str], workers: int) -> dict[str, float]:
    started = time.perf_counter()
    import oneply

    with tempfile.TemporaryDirectory() as folder:
        manifest = oneply.generate(inputs, folder, max_games=LABELLED_GAMES, workers=workers)
    own, engines = (sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    seconds = time.perf_counter() - started
    return {
        "positions": manifest.positions,
        "seconds": seconds,
        "cpu": own + engines,
        "stockfish_share": engines / (own + engines),
    }


def extract(inputs: list[str], games: int) -> dict[str, float]:

    import numpy as np

    from oneply.data_gen.deduplicate import store_excluded
    from oneply.data_gen.extract import positions_to_label
    from oneply.data_gen.folder import Folder
    from oneply.data_gen.generate import define_job, extract_positions
    from oneply.data_gen.job import Filters
    from oneply.data_gen.runner import Runner

    started, job = time.perf_counter(), define_job(inputs, "fast", None, games, Filters())
    with tempfile.TemporaryDirectory() as folder:
        store_excluded(Folder(folder), np.empty(0, np.uint64))
        chunks, buckets, skipped = extract_positions(job, positions_to_label, Folder(folder), Runner([], None))
    return {
        "games": sum(chunk.notes["games"] for chunk in chunks),
        "skipped": skipped.total(),
        "positions": sum(bucket.positions for bucket in buckets),
        "seconds": time.perf_counter() - started,
        "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        / (1e6 if sys.platform == "darwin" else 1e3),
    }


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in ("workers", "scale"):
        sys.exit(__doc__)
    job, sizes = (label, (1, 2)) if sys.argv[1] == "workers" else (extract, (10_000, 100_000))
    for size in sizes:
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            print(size, process.submit(job, sys.argv[2:], size).result(), flush=True)
