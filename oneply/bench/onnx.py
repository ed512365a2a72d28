"""One model in JAX and in ONNX Runtime: the time for a move, and from starting Python to the first move."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from oneply.bench.play import warm_up
from oneply.bench.workload import sample_boards
from oneply.model.model_file import save_model
from oneply.model.spec import open_weights
from oneply.play.spec import load_player, parse_model_spec

POSITIONS, STARTS = 200, 3
_FIRST_MOVE = "import sys, chess, oneply; oneply.load_player(sys.argv[1]).play([chess.Board()])"


def run(player: str) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        files, model = (
            {"jax": Path(folder, "model.oneply"), "onnx": Path(folder, "model.onnx")},
            open_weights(*parse_model_spec(player)),
        )
        for file in files.values():
            save_model(model, file)
        cache = Path(folder, "cache")
        first_move = {"jax_compiling": _seconds_to_first_move(files["jax"], cache)}
        starts = [{name: _seconds_to_first_move(file, cache) for name, file in files.items()} for _ in range(STARTS)]
        first_move |= {name: statistics.median(each[name] for each in starts) for name in files}
        a_move = _milliseconds_a_move(files)
    return {
        "milliseconds_a_move": a_move,
        "seconds_to_first_move": first_move,
        "onnx_speedup_a_move": a_move["jax"] / a_move["onnx"],
        "onnx_speedup_to_first_move": first_move["jax"] / first_move["onnx"],
    }


def _seconds_to_first_move(file: Path, cache: Path) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", _FIRST_MOVE, file], env=os.environ | {"ONEPLY_CACHE": str(cache)}, check=True)
    return time.perf_counter() - started


def _milliseconds_a_move(files: dict[str, Path]) -> dict[str, float]:
    """The two take turns, so that other work on the machine slows both alike. The first round is not counted."""
    players, boards = {name: load_player(file) for name, file in files.items()}, sample_boards(POSITIONS)
    for player in players.values():
        warm_up(player)
    times: dict[str, list[float]] = {name: [] for name in files}
    for group in [boards, *(boards[start : start + 20] for start in range(0, len(boards), 20))]:
        for name, player in players.items():
            for board in group:
                started = time.perf_counter()
                player.play([board])
                times[name].append(time.perf_counter() - started)
    return {name: 1000 * statistics.mean(each[len(boards) :]) for name, each in times.items()}
