"""The ladder's opponents. Each always plays the same games, so each was rated once: see `dev/rate_rungs.py`."""

from oneply.core.errors import OneplyError

RUNGS = (
    "stockfish:depth=1,random=0.4",
    "stockfish:depth=1,random=0.2",
    "stockfish:depth=1,random=0.08",
    "stockfish:depth=1",
    "stockfish:depth=3",
    "stockfish:depth=5",
    "stockfish:depth=7",
    "stockfish:depth=9",
    "stockfish:depth=11",
)
_RATINGS = {
    "Stockfish 15.1": (700, 1000, 1300, 1600, 1700, 1900, 2200, 2500, 2800),
    "Stockfish 16": (700, 1000, 1300, 1600, 1700, 1900, 2200, 2500, 2800),
}


def rated_rungs(engine: str) -> dict[str, int]:
    if engine not in _RATINGS:
        raise OneplyError(
            f"The ladder's opponents are rated for {' and '.join(_RATINGS)}, and this is {engine}.\n"
            "Run `oneply stockfish install`, or play its UCI_Elo levels with --levels."
        )
    return dict(zip(RUNGS, _RATINGS[engine], strict=True))
