"""The CPU-seconds of every command, on a small and a large input, beside what its work alone would cost.

`cold` is a command's first use on that input, from an empty cache for the small one. `warm` is the same command again.
`function` is a call in a process that has made one before. `work` is modelled: it counts the positions that the
command must handle, at the price of one in bulk.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import chess
import requests

import oneply
from oneply.bench.command_inputs import write_inputs
from oneply.bench.train import measure_step
from oneply.bench.workload import sample_boards
from oneply.board.pgn import played_board
from oneply.board.tokens import encode_boards, encode_moves
from oneply.core.cores import cpu_seconds, usable_cores
from oneply.core.progress import progress
from oneply.data_gen.job import LABEL_PRESETS
from oneply.data_gen.labeller import StockfishLabeller, engine_name, timed_labels
from oneply.datasets.game_files import read_games

GAMES = {"small": 10, "large": 100}
_UCI_SESSION = "uci\nisready\nposition startpos\ngo\nquit\n"
_SECOND_CALL = """
import json, sys
from oneply.cli.app import execute
from oneply.core.cores import cpu_seconds
for arguments in json.loads(sys.argv[1]):
    started = cpu_seconds()
    execute(arguments)
print(cpu_seconds() - started)
"""
_PLIES_A_GAME = 100  # Between models.


class Case(NamedTuple):
    """Its arguments are run in the inputs' folder. `{out}` is a new path, and `{games}` the number of games there."""

    arguments: str
    work: Callable[[Mapping[str, int]], Mapping[str, float]] = lambda _: {}  # Positions, by what is done to them.
    grows: bool = True  # With the input.


CASES = {
    "--help": Case("--help", grows=False),
    "plan": Case("plan --preset 270M --devices 8xH100", grows=False),
    "generate": Case(
        "generate games.pgn --labels fast --out {out}", lambda n: {"replay": n["plies"], "label": n["labelled"]}
    ),
    "data info": Case("data info data"),
    "data verify": Case("data verify data"),
    "data overlap": Case("data overlap data games.pgn", lambda n: {"replay": n["plies"]}),
    "data export": Case("data export data --to {out}.parquet"),
    "train": Case("train data --preset tiny --steps {games} --out {out}", lambda n: {"train": 64 * n["games"]}),
    "sweep": Case(
        "sweep data --preset tiny --steps {games} --vary seed=0,1 --out {out}", lambda n: {"train": 128 * n["games"]}
    ),
    "compare": Case("compare run --plot {out}.png", grows=False),
    "export": Case("export default --to {out}.oneply", grows=False),
    "export onnx": Case("export default --to {out}.onnx", grows=False),
    "analyse": Case("analyse e4", lambda _: {"score": 1}, grows=False),
    "uci": Case("uci", lambda _: {"score": 1}, grows=False),
    "serve": Case("serve --port 0", lambda _: {"score": 1}, grows=False),
    "review": Case("review games.pgn --depth 0", lambda n: {"replay": n["plies"], "score": 3 * n["plies"]}),
    "puzzles": Case("puzzles puzzles.csv", lambda n: {"replay": 4 * n["puzzles"], "score": 1.5 * n["puzzles"]}),
    "suite": Case("suite suite.epd", lambda n: {"score": n["puzzles"]}),
    "metrics": Case("metrics labels.bag", lambda n: {"score": n["labelled"]}),
    "tournament": Case(
        "tournament default default:temperature=0.02 --games {games} --pgn {out}.pgn",
        lambda n: {"score": _PLIES_A_GAME * n["games"]},
    ),
    "ladder": Case("ladder --games 10 --pgn {out}.pgn", lambda _: {"score": _PLIES_A_GAME * 5}, grows=False),
    "elo": Case("elo games.pgn"),
    "human prepare": Case("human prepare games.pgn --out {out}", lambda n: {"replay": n["plies"]}),
    "human match": Case("human match games.pgn --all-moves", lambda n: {"replay": n["plies"], "score": n["plies"]}),
    "tactics explain": Case("tactics explain e4", grows=False),
    "tactics measure": Case("tactics measure games.pgn --positions {games}0", lambda n: {"score": 10 * n["games"]}),
}
_ONLY_AS_PROCESSES = ("uci", "serve")


def run(source: str | None) -> dict[str, object]:
    """`source` has games to use in place of random ones."""
    with tempfile.TemporaryDirectory() as name:
        home, results = Path(name), dict[str, object]()
        counts = {size: write_inputs(home / size, games, source) for size, games in GAMES.items()}
        oneply.train_model(home / "small/data", home / "small/run", preset="tiny", settings={"recipe.steps": 10})
        prices = _prices(home / "large/games.pgn")
        with progress("Commands", len(CASES)) as bar:
            for title, case in CASES.items():
                cache = Path(tempfile.mkdtemp(dir=home))
                for size in GAMES if case.grows else ["small"]:
                    timer = _Timer(case, home / size, counts[size]["games"])
                    work = sum(prices[kind] * count for kind, count in case.work(counts[size]).items())
                    figures = {"cold": timer.process(cache), "warm": timer.process(cache)}
                    figures |= {} if title in _ONLY_AS_PROCESSES else {"function": timer.function(cache)}
                    results[f"{title}, {size}" if case.grows else title] = figures | {"work": work}
                bar.advance()
    return results


def _prices(games: Path) -> dict[str, float]:
    """CPU-seconds a position."""
    boards, model = sample_boards(512), oneply.load_model()
    tokens, actions = encode_boards(boards), [encode_moves(board.legal_moves) for board in boards]
    model.warm_up()
    labeller = StockfishLabeller(None, LABEL_PRESETS["fast"], engine_name(None))
    raws = list(read_games(games))
    plies = sum(len(played_board(game).move_stack) for game in raws)
    return {
        "score": _cpu_seconds_of(lambda: model.predict(tokens, actions, distributions=False)) / len(boards),
        "label": timed_labels(labeller, tokens)[0] / len(boards),
        "replay": _cpu_seconds_of(lambda: list(map(played_board, raws))) / plies,
        "train": usable_cores() / measure_step("tiny", 64)["examples_per_second"],
    }


def _cpu_seconds_of(work: Callable[[], object]) -> float:
    started = cpu_seconds()
    work()
    return cpu_seconds() - started


class _Timer(NamedTuple):
    case: Case
    folder: Path
    games: int

    def arguments(self) -> list[str]:
        out = Path(tempfile.mkdtemp(dir=self.folder), "out")
        return shlex.split(self.case.arguments.format(out=shlex.quote(str(out)), games=self.games))

    def function(self, cache: Path) -> float:
        printed = self._python(["-c", _SECOND_CALL, json.dumps([self.arguments(), self.arguments()])], cache)
        return float(printed.splitlines()[-1])

    def process(self, cache: Path) -> float:
        arguments = ["-m", "oneply", *self.arguments()]
        start = _serve_first_values if "serve" in arguments else self._python
        return _cpu_seconds_of(lambda: start(arguments, cache))

    def _python(self, arguments: list[str], cache: Path) -> str:
        command, environment = [sys.executable, *arguments], os.environ | {"ONEPLY_CACHE": str(cache)}
        return subprocess.run(
            command, input=_UCI_SESSION, cwd=self.folder, env=environment, capture_output=True, text=True, check=True
        ).stdout


def _serve_first_values(arguments: list[str], cache: Path) -> str:
    command, environment = [sys.executable, *arguments], os.environ | {"ONEPLY_CACHE": str(cache)}
    question = {"fen": chess.STARTING_FEN, "moves": [], "player": "default"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment) as server:
        try:
            assert server.stdout
            answer = requests.post(f"{server.stdout.readline().decode().strip()}/api/values", json=question)
            answer.raise_for_status()
            return answer.text
        finally:
            server.kill()
