"""Whether mixed precision speeds up training on this machine."""

from oneply.bench.train import measure_step

_BATCH = 256


def run() -> dict[str, object]:
    return {preset: _compare(preset) for preset in ("small", "medium")}


def _compare(preset: str) -> dict[str, object]:
    exact, mixed = (measure_step(preset, _BATCH, {"hardware.dtype": dtype}) for dtype in ("float32", "mixed"))
    return {"speedup": mixed["examples_per_second"] / exact["examples_per_second"], "float32": exact, "mixed": mixed}
