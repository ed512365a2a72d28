"""Each label preset's cost on one core, and how well it agrees with reference labels."""

import contextlib
import time
from collections.abc import Sequence

import chess
import numpy as np

from oneply.bench.workload import sample_boards
from oneply.board.tokens import ACTION_MOVES, encode_boards
from oneply.board.values import win_probability
from oneply.core.errors import OneplyError, log
from oneply.core.progress import console
from oneply.data_gen.job import LABEL_PRESETS
from oneply.data_gen.labeller import BATCH, Labeller, engine_name
from oneply.datasets.bag import is_bag
from oneply.datasets.dataset import open_data
from oneply.datasets.labels import load_test_labels
from oneply.datasets.positions import Positions
from oneply.eval.metrics import kendall_tau, regrouped_bag, with_all_moves
from oneply.eval.puzzles import solve_puzzles
from oneply.play.player import Evaluation, Player

# As many as give a steady figure in about a minute. `paper` costs the same for every move, so it needs few.
_POSITIONS = {"fast": 1000, "light": 1000, "tactical": 1000, "standard": 1000, "deep": 250, "paper": 30}


class _Teacher(Player):
    """Plays the move with the best label."""

    def __init__(self, name: str, labeller: Labeller) -> None:
        self.name, self._labeller = name, labeller

    def evaluate(self, boards: Sequence[chess.Board]) -> list[Evaluation]:
        labels, failed = self._labeller.label(encode_boards(boards))
        if failed:
            raise OneplyError(f"Stockfish keeps failing on {failed[0]}. Remove it from the puzzles.")
        spans = map(labels.moves_of, range(len(boards)))
        return [
            Evaluation([ACTION_MOVES[action] for action in labels.actions[each]], labels.scores[each].astype(float))
            for each in spans
        ]

    def describe(self) -> dict[str, object]:
        return {"name": self.name}

    @property
    def batch_size(self) -> int:
        return BATCH


def run(reference: str | None = None, puzzles: str | None = None) -> dict[str, object]:
    most = max(_POSITIONS.values())
    truth = _read_reference(reference, most) if reference else None
    boards = truth.boards if truth else encode_boards(sample_boards(most))
    engine = engine_name(None)
    results: dict[str, dict[str, float]] = {}
    for preset, search in LABEL_PRESETS.items():
        with contextlib.closing(Labeller(None, search, engine)) as labeller:
            console.print(f"Labelling with {preset}")
            labeller.check_engine()
            started = time.perf_counter()
            labels, failed = labeller.label(boards[: _POSITIONS[preset]])
            seconds = time.perf_counter() - started
            solved = puzzles and solve_puzzles(_Teacher(preset, labeller), puzzles, limit=_POSITIONS[preset]).overall
        if failed:
            raise OneplyError(f"{engine} keeps failing on {failed[0]}. Remove it from the reference.")
        speed = {
            "positions_per_second": len(labels) / seconds,
            "action_values_per_second": len(labels.actions) / seconds,
        }
        results[preset] = {"positions": len(labels)} | speed | (_agreement(labels, truth) if truth else {})
        if solved:
            results[preset]["puzzle_accuracy"] = solved.accuracy
    for figures in results.values():
        figures["times_cheaper_than_paper"] = (
            figures["action_values_per_second"] / results["paper"]["action_values_per_second"]
        )
    return {"engine": engine, **results}


def _agreement(labels: Positions, truth: Positions) -> dict[str, float]:
    ours, theirs = win_probability(labels.scores), win_probability(truth.between(0, len(labels)).scores)
    spans = list(map(labels.moves_of, range(len(labels))))
    taus = [kendall_tau(ours[moves], theirs[moves]) for moves in spans]
    return {
        "mean_absolute_error": float(np.abs(ours - theirs).mean()),
        "regret": float(np.mean([theirs[each].max() - theirs[each][labels.scores[each].argmax()] for each in spans])),
        "kendall_tau": float(np.mean([tau for tau in taus if tau is not None])),
    }


def _read_reference(file: str, count: int) -> Positions:
    """The first positions with a choice of moves and a label for each, with their moves in action order."""
    positions, usable, skipped = regrouped_bag(open_data(file)) if is_bag(file) else load_test_labels(file)[0], [], 0
    for position in (positions.between(index, index + 1) for index in range(len(positions))):
        if len(position.actions) > 1 and len(with_all_moves(position)) == 1:
            usable.append(position)
        else:
            skipped += 1
        if len(usable) == count:
            break
    if not usable:
        raise OneplyError(f"{file} has no position with a label for every legal move. Give ChessBench test data.")
    if skipped:
        log.warning("Skipped %d positions of %s that have one move, or lack a label for some.", skipped, file)
    return Positions.concatenate(usable)
