"""Benchmarks every preset on this machine's accelerators, and writes the figures as JSON.

    python scripts/gpu_bench.py results.json [PRESET...]

It runs from a checkout without installing oneply, and needs neither Grain, Beam, Orbax nor Stockfish. Each result is
written as soon as it is known, and running again continues.
"""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import jax

from oneply.bench import evaluation, play
from oneply.bench.train import measure_step
from oneply.train.config import RECIPES

OTHERS = {"play": play.run, "evaluation": lambda: evaluation.run("9M")}


def main(out: Path, presets: list[str]) -> None:
    results = json.loads(out.read_text()) if out.exists() else {"device": jax.devices()[0].device_kind}
    for name in presets or [*RECIPES, *OTHERS]:
        if name not in results:
            results[name] = OTHERS[name]() if name in OTHERS else measure_step(name, RECIPES[name].batch_size)
            print(name, results[name], flush=True)
            out.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
