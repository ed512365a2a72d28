"""How `distil`'s labelling scales with its workers, and what share of the CPU time its driver takes."""

import random
import resource
import tempfile
from pathlib import Path

import chess

from oneply.board.pgn import format_game
from oneply.core import defaults
from oneply.core.cores import usable_cores
from oneply.data_gen.job import LABEL_PRESETS
from oneply.data_gen.labeller import engine_name
from oneply.data_gen.sources import find_sources
from oneply.datasets.exclusions import Exclusions
from oneply.distil.labelling import Labelling
from oneply.distil.sampler import usable_inputs
from oneply.distil.teacher import TeacherSettings
from oneply.model.model import Model
from oneply.play.spec import model_of

_SECONDS = 60
_GAMES, _PLIES = 300, 60


def run(player: str) -> dict[str, object]:
    student = model_of(player)
    student.warm_up()  # The workers then find it compiled.
    teacher = TeacherSettings(LABEL_PRESETS[defaults.DISTIL_LABELS], engine_name(None))
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        games = Path(folder, "games.pgn")
        games.write_text("".join(map(_random_game, range(_GAMES))))
        inputs = usable_inputs(find_sources(games))
        for workers in sorted({1, usable_cores()}):
            labelling = Labelling(inputs, teacher, Exclusions(), workers)
            figures[workers] = _measure(labelling, student, Path(folder, str(workers)))
    speedup = figures[usable_cores()]["positions_per_second"] / figures[1]["positions_per_second"]
    return {f"workers_{workers}": each for workers, each in figures.items()} | {"speedup": speedup}


def _measure(labelling: Labelling, student: Model, folder: Path) -> dict[str, float]:
    driver_before, workers_before = _cpu_seconds()
    record = labelling.run(folder, student, {}, _SECONDS)
    driver_after, workers_after = _cpu_seconds()
    driver, workers = driver_after - driver_before, workers_after - workers_before
    return {
        "positions_per_second": sum(record.positions.values()) / record.seconds,
        "driver_share": driver / (driver + workers),
    }


def _cpu_seconds() -> list[float]:
    """Of this process, and of its children that have ended."""
    return [sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]


def _random_game(seed: int) -> str:
    rng, board = random.Random(seed), chess.Board()
    while board.ply() < _PLIES and (moves := list(board.legal_moves)):
        board.push(rng.choice(moves))
    return format_game(board, {})
