"""Finding Stockfish, and having it score every legal move."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from oneply.board.values import MAX_CENTIPAWNS, centipawn_score, mate_score
from oneply.core.errors import OneplyError
from oneply.core.settings import Settings
from oneply.engines.engine import Engine, EngineError
from oneply.storage.cache import cache_folder

TEACHER = "Stockfish 16"
_ALL_MOVES = 256


class Search(Settings, frozen=True):
    """One MultiPV search to `depth`, or else a search of `seconds_a_move` for each legal move on its own.

    With `best_depth` a second search goes that deep for the `best_moves` best, and no other may score above them.
    """

    depth: int | None = None
    seconds_a_move: float | None = None
    best_depth: int | None = None
    best_moves: int = 3
    best_nodes: int | None = None  # The second search ends here, if it has not reached its depth.


def installed_stockfish() -> Path:
    return cache_folder() / "stockfish-16"


def find_stockfish(path: str | None = None) -> str:
    """`path` if given, else $STOCKFISH, the copy from `oneply stockfish install`, or the system's."""
    if path := path or os.environ.get("STOCKFISH"):
        if found := shutil.which(os.path.expanduser(path)):
            return os.path.abspath(found)
        raise OneplyError(f"No Stockfish program at {path}. Correct the path, or run `oneply stockfish install`.")
    for candidate in (str(installed_stockfish()), "stockfish", "/usr/games/stockfish"):
        if found := shutil.which(candidate):
            return found
    raise OneplyError("Stockfish was not found. Run `oneply stockfish install`, or set STOCKFISH to its path.")


def score_moves(engine: Engine, position: str, moves: Sequence[str], search: Search, timeout: float) -> list[int]:
    """The score of each of `moves`, which are all the legal ones."""

    def searched(lines: int, limits: str, depth: int | None = None) -> dict[str, int]:
        return read_scores(engine.search(position, limits, timeout, lines), depth)

    if search.depth:
        scores = searched(_ALL_MOVES, f"depth {search.depth}", search.depth)
    else:
        scores = {}
        for move in moves:
            scores |= searched(1, f"movetime {max(round(1000 * (search.seconds_a_move or 0)), 1)} searchmoves {move}")
    if scores.keys() != set(moves):
        engine.close()
        raise EngineError(f"{engine.name} did not score every legal move of {position}.")

    if search.best_depth and search.best_moves == 1:
        nodes = f" nodes {search.best_nodes}" if search.best_nodes else ""
        move, score = searched(1, f"depth {search.best_depth}{nodes}").popitem()
        scores = _capped(scores, {move: score}, _just_below(score))
    elif search.best_depth:
        best = searched(search.best_moves, f"depth {search.best_depth}", search.best_depth)
        scores = _capped(scores, best, min(best.values()))
    return [scores[move] for move in moves]


def _capped(scores: dict[str, int], better: dict[str, int], cap: int) -> dict[str, int]:
    return {move: better.get(move, min(score, cap)) for move, score in scores.items()}


def _just_below(score: int) -> int:
    """A mate has no such score: a nearer or farther one would be another claim."""
    return score - 1 if abs(score) < MAX_CENTIPAWNS else score


def read_scores(output: str, depth: int | None = None) -> dict[str, int]:
    """Each move's last exact score in an engine's output, at `depth` if given. The move of the last line comes last."""
    scores: dict[str, int] = {}
    prefix = f"info depth {depth} " if depth else "info depth "
    for line in output[max(output.find(prefix), 0) :].split("\n"):
        if line.startswith(prefix) and "bound" not in line and (variation := line.partition(" pv ")[2]):
            kind, amount, _ = line.partition(" score ")[2].split(" ", 2)
            move = variation[:5].rstrip()
            scores.pop(move, None)
            scores[move] = centipawn_score(int(amount)) if kind == "cp" else mate_score(int(amount))
    return scores
