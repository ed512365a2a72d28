"""Reading and deduplicating 100,000 games, and then ten times as many: what grows, and by how much."""

import dataclasses
import io
import itertools
import os
import random
import resource
import struct
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

import chess
import msgspec
from fsspec.spec import AbstractBufferedFile

from oneply.board.pgn import RawGame, UnusableGameError, played_board
from oneply.core.cores import usable_cores
from oneply.core.errors import OneplyError
from oneply.core.progress import progress
from oneply.data_gen.deduplicate import store_excluded
from oneply.data_gen.definition import define_job
from oneply.data_gen.extract import Extract, positions_to_label
from oneply.data_gen.folder import WORK, Folder
from oneply.data_gen.gathering import gather_positions, remove_duplicates
from oneply.data_gen.runners.runner import Runner
from oneply.data_gen.sources import find_sources, read_entries
from oneply.datasets.exclusions import Exclusions
from oneply.datasets.filters import Filters
from oneply.storage.files import zstd
from oneply.storage.places import READ_AHEAD, files_under

_RANDOM_PLIES = 3
_GAMES_A_FRAME = 1000


def run(reference: str | None, games: int = 100_000) -> dict[str, Any]:
    if not reference:
        raise OneplyError("`bench scale` makes its games from real ones. Name a PGN file or a folder of them.")
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.pgn.zst"), Path(folder, "large.pgn.zst")
        _write_games(reference, games, small, large)
        results = {"small": _measure(small, Path(folder, "small")), "large": _measure(large, Path(folder, "large"))}
    growth = {name: results["large"][name] / results["small"][name] for name in ("seconds", "cpu_seconds", "requests")}
    hours = 10**7 / results["large"]["games_a_cpu_second"] / 3600
    return results | {"growth": growth, "cores": usable_cores(), "cpu_hours_for_ten_million": hours}


def _write_games(reference: str, count: int, small: Path, large: Path) -> None:
    """In frames as pzstd writes them. The large file has each game of the small one ten times, with other endings."""
    rng = random.Random(0)
    games = _real_games(reference)
    with tempfile.TemporaryDirectory(dir=small.parent) as folder, progress("Making games", count) as bar:
        copies = [Path(folder, str(copy)) for copy in range(10)]
        for start in range(0, count, _GAMES_A_FRAME):
            batch = list(itertools.islice(games, min(_GAMES_A_FRAME, count - start)))
            for copy in copies:
                frame = zstd.compress("".join(_continued(*game, rng) for game in batch).encode())
                with copy.open("ab") as file:
                    file.write(struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame)
            bar.advance(len(batch))
        with large.open("wb") as file:
            file.writelines(copy.read_bytes() for copy in copies)
        copies[0].replace(small)


def _real_games(reference: str) -> Iterator[tuple[str, chess.Board]]:
    """Each one's text without its result, and its last position. They repeat if there are too few."""
    while True:
        found = False
        for source in find_sources(reference):
            for game in read_entries(source, Filters(), Counter()):
                try:
                    if isinstance(game, RawGame) and (board := played_board(game)).move_stack:
                        found = True
                        tags = "".join(
                            f'[{name} "{value.replace(chr(34), "")}"]\n' for name, value in game.tags.items()
                        )
                        moves = game.movetext.removesuffix(game.result)
                        yield f"{tags}\n{moves}", board.copy(stack=False)
                except UnusableGameError:
                    continue
        if not found:
            raise OneplyError(f"{reference} holds no usable games. Name a PGN file or a folder of them.")


def _continued(text: str, final: chess.Board, rng: random.Random) -> str:
    board = final.copy(stack=False)
    while len(board.move_stack) < _RANDOM_PLIES and (moves := list(board.legal_moves)):
        board.push(rng.choice(moves))
    return f"{text} {' '.join(map(str, board.move_stack))} *\n\n"


class _MeteredFile(AbstractBufferedFile):
    """A local file behind the buffering that s3fs and gcsfs inherit. Each request's size is added to a log."""

    def __init__(self, path: str, log: str) -> None:
        self._log = log
        super().__init__(None, path, block_size=READ_AHEAD, cache_type="readahead", size=os.path.getsize(path))

    def _fetch_range(self, start: int, end: int) -> bytes:
        with open(self.path, "rb") as file, open(self._log, "a") as log:
            content = os.pread(file.fileno(), end - start, start)
            log.write(f"{len(content)}\n")
        return content


@dataclasses.dataclass(frozen=True)
class MeteredFolder(Folder):
    def open(self, name: str) -> IO[bytes]:
        return cast(io.BufferedReader, _MeteredFile(self.path(name), self.path("requests")))

    def requests(self) -> list[int]:
        return list(map(int, Path(self.path("requests")).read_text().split()))


def _cpu_seconds() -> float:
    return sum(os.times()[:4])


def _measure(games: Path, out: Path) -> dict[str, float]:
    job, folder, runner = define_job(games, "fast", None, None, Filters()), Folder(str(out)), Runner()
    store_excluded(folder, Exclusions())
    started, cpu = time.perf_counter(), _cpu_seconds()
    gathered = gather_positions(msgspec.structs.replace(job, search=None), positions_to_label, folder, runner)
    buckets = remove_duplicates(job, gathered, metered := MeteredFolder(folder.root), runner)
    seconds, cpu = time.perf_counter() - started, _cpu_seconds() - cpu
    accepted, stored = gathered.total("games"), files_under(f"{out}/{WORK}/{Extract.subfolder}")
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return {
        "games": accepted,
        "positions_extracted": sum(chunk.positions for chunk in gathered.files.values()),
        "positions_distinct": sum(bucket.positions for bucket in buckets),
        "seconds": seconds,
        "cpu_seconds": cpu,
        "games_a_cpu_second": accepted / cpu,
        "peak_megabytes_a_process": peak / (1e6 if sys.platform == "darwin" else 1e3),
        "requests": len(metered.requests()),
        "bytes_fetched_over_stored": sum(metered.requests()) / sum(stored.values()),
    }
