"""Whether a Stockfish was built for the instructions that this processor has."""

import contextlib
from pathlib import Path

from oneply.core.errors import log
from oneply.engines.engine import Engine
from oneply.engines.stockfish import find_stockfish

_LONG_JOB_SECONDS = 600


def warn_of_slow_build(stockfish: str | None, cpu_seconds: float) -> None:
    if cpu_seconds < _LONG_JOB_SECONDS or not _processor_has_avx2():
        return
    with Engine([find_stockfish(stockfish)]) as engine:
        settings = engine.ask("compiler\nisready", "readyok", timeout=60)
    if "SSE2" in settings and "AVX2" not in settings:
        log.warning(
            "This %s was built without AVX2, which this processor has and which is 1.6 times as fast. "
            "`oneply stockfish install` gets such a build.",
            engine.name,
        )


def _processor_has_avx2() -> bool:
    with contextlib.suppress(OSError):
        return " avx2" in Path("/proc/cpuinfo").read_text()
    return False
