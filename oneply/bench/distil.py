"""How fast `generate --student` labels, and how that scales with its workers."""

import tempfile
import time
from pathlib import Path

import oneply
from oneply.bench.command_inputs import write_inputs
from oneply.core import defaults
from oneply.core.cores import usable_cores
from oneply.model.spec import open_weights
from oneply.play.spec import parse_model_spec

_GAMES, _POSITIONS_A_WORKER = 300, 6000


def run(player: str) -> dict[str, object]:
    open_weights(*parse_model_spec(player)).warm_up()  # The workers then find it compiled.
    rates = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder / "inputs", _GAMES, None)
        for workers in sorted({1, usable_cores()}):
            started = time.perf_counter()
            manifest = oneply.generate(
                folder / "inputs/games.pgn",
                folder / str(workers),
                labels=defaults.DISTIL_LABELS,
                student=player,
                positions=workers * _POSITIONS_A_WORKER,
                workers=workers,
            )
            rates[workers] = manifest.positions / (time.perf_counter() - started)
    figures: dict[str, object] = {f"workers_{count}": {"positions_per_second": rate} for count, rate in rates.items()}
    return figures | {"speedup": rates[usable_cores()] / rates[1]}
