"""Scoring moves: the shared form against the full form, with the same layers at 9M size."""

from collections.abc import Sequence

import chess

from oneply.bench.workload import sample_boards
from oneply.model.arithmetic import forward_flops
from oneply.model.config import PRESETS
from oneply.model.model import Model
from oneply.model.network import initial_weights
from oneply.model.runtime import on_cpu
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from oneply.play.player import Player
from oneply.train.timing import best_seconds


def untrained_player(preset: str, seed: int = 0) -> NetworkPlayer:
    model = Model(PRESETS[preset], initial_weights(PRESETS[preset], seed))
    model.warm_up()
    return NetworkPlayer(f"{preset} {seed}", model, NetworkOptions())


def warm_up(player: Player) -> None:
    """Or a first few hundred moves would be timed on programs that were quick to compile and are slow to run."""
    if isinstance(player, NetworkPlayer):
        player.model.warm_up()


def run() -> dict[str, object]:
    boards = sample_boards(128 if on_cpu() else 2048)
    shared, full = _measure("9M-shared", boards), _measure("9M", boards[: len(boards) // 16])
    speedup = shared["action_values_per_second"] / full["action_values_per_second"]
    return {"speedup": speedup, "shared": shared, "full": full}


def _measure(preset: str, boards: Sequence[chess.Board]) -> dict[str, float]:
    """Encoding and rules are included. Padding costs time but does not count as work."""
    player, moves = untrained_player(preset), sum(board.legal_moves.count() for board in boards)
    seconds = best_seconds(lambda: player.play(boards), repeats=2)
    return {
        "action_values_per_second": moves / seconds,
        "gflops": forward_flops(PRESETS[preset], len(boards), moves) / seconds / 1e9,
        "moves_a_position": moves / len(boards),
    }
