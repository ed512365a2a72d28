"""Times `standard` labels with one worker and with two, each in a fresh process. Run it on a quiet machine.

python -m dev.time_generate GAMES...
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


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for workers in (1, 2):
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            print(workers, process.submit(label, sys.argv[1:], workers).result(), flush=True)
