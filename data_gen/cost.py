"""What labelling costs, for `generate --dry-run` and for `plan`."""

from typing import NamedTuple

from oneply.board.pgn import TEST_SHARE
from oneply.data_gen.job import LABEL_PRESETS, LabelPreset, Teacher, expected_seconds
from oneply.data_gen.units import shard_count, unit_size
from oneply.engines.stockfish import Search

BYTES_A_POSITION = 120
# Measured on one core with Stockfish 15.1: see docs/data.md.
_POSITIONS_A_SECOND: dict[LabelPreset, float] = {
    "fast": 891,
    "light": 292,
    "tactical": 120,
    "standard": 41.5,
    "deep": 3.97,
    "paper": 0.70,  # At 28.6 moves a position, whatever the machine.
}
_GAMES_READ_A_SECOND = 542
# Ten thousand Lichess games have 63 distinct positions each, and ten million have 53.
_FEW_GAMES, _POSITIONS_A_GAME, _REPETITION = 10_000, 63, 0.025


class JobCost(NamedTuple):
    games: int
    positions: int
    cpu_hours: float
    label_units: int
    files: int
    bytes: int


def job_cost(
    games: float, positions: float, search: Search | Teacher | None, seconds_each: float, bytes_each: float
) -> JobCost:
    """`seconds_each` and `bytes_each` are those of one position, from reading it to writing it."""
    shards = sum(shard_count(round(positions * share)) for share in (1 - TEST_SHARE, TEST_SHARE))
    return JobCost(
        games=round(games),
        positions=round(positions),
        cpu_hours=positions * seconds_each / 3600,
        label_units=-(-round(positions) // unit_size(round(positions), search)) if search else 0,
        files=shards + 1,
        bytes=round(positions * bytes_each),
    )


def typical_cost(games: int, search: Search) -> JobCost:
    """Of Lichess games."""
    return job_cost(games, _distinct_positions(games), search, typical_position_seconds(search), BYTES_A_POSITION)


def games_for(positions: float) -> int:
    """How many Lichess games have about this many distinct positions, and no more."""
    games = positions / _POSITIONS_A_GAME
    if games > _FEW_GAMES:
        games = _FEW_GAMES * (games / _FEW_GAMES) ** (1 / (1 - _REPETITION))
    return max(int(games), 1)


def games_labelled(core_hours: float, search: Search) -> int:
    return games_for(3600 * core_hours / typical_position_seconds(search)) if core_hours else 0


def _distinct_positions(games: int) -> float:
    return games * _POSITIONS_A_GAME * (max(games, _FEW_GAMES) / _FEW_GAMES) ** -_REPETITION


def typical_position_seconds(search: Search) -> float:
    """With its share of reading the games."""
    return typical_seconds(search) + 1 / (_GAMES_READ_A_SECOND * _POSITIONS_A_GAME)


def typical_seconds(search: Search) -> float:
    measured = {LABEL_PRESETS[name]: 1 / rate for name, rate in _POSITIONS_A_SECOND.items()}
    return measured.get(search, expected_seconds(search))
