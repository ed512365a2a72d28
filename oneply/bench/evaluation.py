"""The share of `puzzles` and `tournament` that is spent in the network, with models of 9M size."""

import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from oneply.bench.play import untrained_player
from oneply.bench.workload import sample_boards
from oneply.eval.puzzles import solve_puzzles
from oneply.eval.tournament import play_tournament
from oneply.model.runtime import on_cpu


def run(preset: str = "9M-shared") -> dict[str, object]:
    players = [untrained_player(preset, seed) for seed in range(2)]

    def network_share(work: Callable[[], object]) -> float:
        before, started = sum(player.model.seconds for player in players), time.perf_counter()
        work()
        return (sum(player.model.seconds for player in players) - before) / (time.perf_counter() - started)

    with tempfile.TemporaryDirectory() as folder:
        puzzles = Path(folder) / "puzzles.csv"
        puzzles.write_text("FEN,Moves\n" + "".join(_puzzle_rows(600 if on_cpu() else 8000)))
        return {
            "puzzles_network_share": network_share(lambda: solve_puzzles(players[0], puzzles)),
            "tournament_network_share": network_share(
                lambda: play_tournament(players, Path(folder) / "games.pgn", games=16 if on_cpu() else 1000)
            ),
        }


def _puzzle_rows(count: int) -> list[str]:
    rng, rows = random.Random(0), []
    for board in sample_boards(count):
        fen = board.fen()
        while len(board.move_stack) < 4 and (moves := list(board.legal_moves)):
            board.push(rng.choice(moves))
        if len(board.move_stack) == 4:
            rows.append(f"{fen},{' '.join(move.uci() for move in board.move_stack)}\n")
    return rows
