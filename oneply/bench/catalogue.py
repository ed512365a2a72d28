"""The benchmarks by name. Each is imported only when it runs, as some need JAX and some do not."""

import importlib
from typing import Any, Literal, get_args

from oneply.core.errors import OneplyError
from oneply.core.progress import console

BenchName = Literal["play", "train", "input", "evaluation", "generate", "move", "search", "convert"]


def run_benchmarks(
    name: BenchName | None = None, reference: str | None = None, player: str = "default"
) -> dict[str, dict[str, Any]]:
    if reference and name not in (None, "generate"):
        raise OneplyError("Only `bench generate` takes a reference file.")
    results = {}
    for each in [name] if name else [each for each in get_args(BenchName) if each != "convert"]:
        console.print(f"Running bench {each}")
        run = importlib.import_module(f"oneply.bench.{each}").run
        results[each] = (
            run(reference) if each == "generate" else run(player) if each in ("move", "search", "convert") else run()
        )
    return results
