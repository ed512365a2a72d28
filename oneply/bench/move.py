"""The time to choose one move, encoding and rules included, beside the paper's 9M form and our form of that size."""

import statistics
import time
from collections.abc import Sequence

import chess

from oneply.bench.play import untrained_player, warm_up
from oneply.bench.workload import sample_boards
from oneply.play.player import Player
from oneply.play.spec import load_player


def run(player: str) -> dict[str, object]:
    boards = sample_boards(200)
    with load_player(player) as chosen:
        warm_up(chosen)
        ours = _milliseconds(chosen, boards)
    shared, paper = (
        _milliseconds(untrained_player("9M-shared"), boards),
        _milliseconds(untrained_player("9M"), boards[:30]),
    )
    return {"milliseconds": {player: ours, "9M-shared": shared, "9M": paper}, "speedup": paper / ours}


def _milliseconds(player: Player, boards: Sequence[chess.Board]) -> float:
    times = []
    for board in [boards[0], *boards]:
        started = time.perf_counter()
        player.play([board])
        times.append(time.perf_counter() - started)
    return 1000 * statistics.mean(times[1:])
