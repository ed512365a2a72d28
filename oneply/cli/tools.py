"""`demo`, `bench` and `stockfish install`."""

import shlex
import sys
from typing import Annotated

from cyclopts import Parameter

from oneply.bench.catalogue import BenchName, run_benchmarks
from oneply.cli.output import Json, print_json, report, say
from oneply.engines.install import install_stockfish
from oneply.storage.places import sha256_of


def demo(
    *,
    games: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    out: str = "oneply-demo",
    json: Json = False,
) -> None:
    """Run the whole path in a few minutes: games, labels, training, puzzles and a match.

    Args:
        games: Real games to use. Without them, Stockfish plays some.
        out: The folder for all that is made. The same command continues.
    """
    from oneply.demo.demo import run_demo

    result = run_demo(out, games=games or ())
    if json:
        print_json(result)
        return
    say(
        f"\nLabelled {result.positions:,} positions of {result.games:,} {'real' if games else 'generated'} games, "
        f"and trained {result.parameters:,} parameters on them for {result.steps:,} steps."
    )
    if result.puzzles:
        say(
            f"The model solved {result.puzzle_accuracy:.0%} of {result.puzzles} generated puzzles; "
            f"random moves solved {result.random_puzzle_accuracy:.0%}."
        )
    say(f"It scored {result.score_against_random:.0%} in {result.match_games} games against random moves.")
    say(f"\nTry next:\n  {shlex.join([sys.argv[0], 'analyse', 'e4 e5 Qh5 Nc6 Bc4 Nf6', '--player', result.model])}")


def bench(
    name: BenchName | None = None,
    reference: str | None = None,
    /,
    *,
    player: str | None = None,
    puzzles: str | None = None,
    json: Json = False,
) -> None:
    """Measure speed on this machine. Close other programs first.

    Args:
        name: One benchmark. By default all but `convert` and `scale`, which can take an hour, `board`, `onnx`,
            `precision`, `distil` and `commands`.
        reference: For `generate`: labels to compare with, as a ChessBench CSV or .bag file. For `scale` and
            `commands`: games.
        player: For `move`, `search`, `convert`, `board`, `onnx` and `distil`. By default the shipped model.
        puzzles: For `generate`: a puzzle CSV, which each label preset then tries to solve.
    """
    results = run_benchmarks(name, reference, player, puzzles)
    if json:
        print_json(results)
        return
    for title, figures in results.items():
        say(f"\n{title}")
        report(figures, as_json=False)


def install(*, json: Json = False) -> None:
    """Fetch the official Stockfish 16 into oneply's cache."""
    report({"stockfish": str(path := install_stockfish()), "sha256": sha256_of(path)}, json)
