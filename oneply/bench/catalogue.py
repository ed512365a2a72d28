"""The benchmarks by name. Each is imported only when it runs, as some need JAX and some do not."""

import importlib
from typing import Any, Literal, get_args

from oneply.core.errors import OneplyError
from oneply.core.progress import console

BenchName = Literal[
    "play",
    "train",
    "input",
    "evaluation",
    "generate",
    "move",
    "search",
    "convert",
    "scale",
    "board",
    "onnx",
    "precision",
    "distil",
    "commands",
]

_ONLY_BY_NAME = ("convert", "scale", "board", "onnx", "precision", "distil", "commands")
_OF_GAMES = ("scale", "commands")
_OF_A_PLAYER = ("move", "search", "convert", "board", "onnx", "distil")


def run_benchmarks(
    name: BenchName | None = None, reference: str | None = None, player: str | None = None, puzzles: str | None = None
) -> dict[str, dict[str, Any]]:
    if (reference or puzzles) and name not in (None, "generate") and (puzzles or name not in _OF_GAMES):
        raise OneplyError("Only `bench generate` takes labels or --puzzles, and only `scale` and `commands` games.")
    if player and name not in (None, *_OF_A_PLAYER):
        raise OneplyError(f"`bench {name}` takes no --player. Only {', '.join(_OF_A_PLAYER)} do.")
    results = {}
    for each in [name] if name else [each for each in get_args(BenchName) if each not in _ONLY_BY_NAME]:
        console.print(f"Running bench {each}")
        run = importlib.import_module(f"oneply.bench.{each}").run
        if each in _OF_A_PLAYER:
            results[each] = run(player or "default")
        else:
            arguments = (reference, puzzles) if each == "generate" else (reference,) if each in _OF_GAMES else ()
            results[each] = run(*arguments)
    return results
