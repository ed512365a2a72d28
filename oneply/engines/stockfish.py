"""Finding Stockfish, and having it score every legal move."""

import os
import shutil
import statistics
from collections.abc import Sequence
from pathlib import Path

from oneply.board.values import centipawn_score, mate_score
from oneply.core.errors import OneplyError
from oneply.core.settings import Settings
from oneply.engines.engine import Engine, EngineError
from oneply.storage.cache import cache_folder

TEACHER = "Stockfish 16"
ALL_MOVES = {"MultiPV": 256}
_BEST_MOVES = {"MultiPV": 3}
_SHORTLISTED = 2  # Of the shallow search's best moves.


class Search(Settings, frozen=True):
    """One MultiPV search to `depth`, or else a search of `seconds_a_move` for each legal move on its own.

    With `best_depth` a second search goes that deep for the best three moves, and no other may score above them.
    """

    depth: int | None = None
    seconds_a_move: float | None = None
    best_depth: int | None = None

    @property
    def options(self) -> dict[str, int]:
        return ALL_MOVES if self.depth else {"MultiPV": 1}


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


def score_moves(
    engine: Engine, position: str, moves: Sequence[str], search: Search, timeout: float, shortlist: Sequence[str] = ()
) -> list[int]:
    """The score of each of `moves`, which are all the legal ones. The engine must have `search.options` set.

    Given a `shortlist`, any second search is for those moves and the first search's best two. No other move may then
    score above their median.
    """
    if search.depth:
        scores = read_scores(engine.search(position, f"depth {search.depth}", timeout), search.depth)
    else:
        scores = {}
        for move in moves:
            limits = f"movetime {max(round(1000 * (search.seconds_a_move or 0)), 1)} searchmoves {move}"
            scores |= read_scores(engine.search(position, limits, timeout))
    if scores.keys() != set(moves):
        engine.close()
        raise EngineError(f"{engine.name} did not score every legal move of {position}.")
    if search.best_depth and shortlist:
        listed = dict.fromkeys([*shortlist, *sorted(moves, key=lambda move: -scores[move])[:_SHORTLISTED]])
        limits = f"depth {search.best_depth} searchmoves {' '.join(listed)}"
        deep = read_scores(engine.search(position, limits, timeout))
        cap = statistics.median_low(deep.values())
        scores = {move: deep.get(move, min(score, cap)) for move, score in scores.items()}
    elif search.best_depth:
        engine.configure(_BEST_MOVES)
        best = read_scores(engine.search(position, f"depth {search.best_depth}", timeout), search.best_depth)
        engine.configure(search.options)
        scores = {move: best.get(move, min([score, *best.values()])) for move, score in scores.items()}
    return [scores[move] for move in moves]


def read_scores(output: str, depth: int | None = None) -> dict[str, int]:
    """Each move's last exact score in an engine's output, at `depth` if given."""
    scores, prefix = {}, f"info depth {depth} " if depth else "info depth "
    for line in output.split("\n"):
        if line.startswith(prefix) and "bound" not in line and (variation := line.partition(" pv ")[2]):
            kind, amount, _ = line.partition(" score ")[2].split(" ", 2)
            scores[variation[:5].rstrip()] = centipawn_score(int(amount)) if kind == "cp" else mate_score(int(amount))
    return scores
