"""The ladder's opponents. Each always plays the same games, so each was rated once: see `dev/rate_rungs.py`."""

from oneply.core.errors import OneplyError

RUNGS = (
    "stockfish:depth=1,random=0.4",
    "stockfish:depth=1,random=0.2",
    "stockfish:depth=1,random=0.08",
    "stockfish:depth=1",
    "stockfish:depth=3",
    "stockfish:depth=5",
    "stockfish:depth=6",
    "stockfish:depth=7",
    "stockfish:depth=9",
)
_RATINGS = {
    "Stockfish 15.1": (958, 1293, 1547, 1870, 2006, 2188, 2380, 2743, 3225),
    "Stockfish 16": (850, 1253, 1516, 1869, 1926, 2258, 2515, 2724, 3049),
}


def rated_rungs(engine: str) -> dict[str, int]:
    if engine not in _RATINGS:
        raise OneplyError(
            f"The ladder's opponents are rated for {' and '.join(_RATINGS)}, and this is {engine}.\n"
            "Run `oneply stockfish install`, or play its UCI_Elo levels with --levels."
        )
    return dict(zip(RUNGS, _RATINGS[engine], strict=True))
