"""Each label preset's cost in CPU time, and how well it agrees with reference labels."""

import contextlib
import itertools
from collections.abc import Mapping, Sequence

import chess
import numpy as np

from oneply.bench.workload import sample_boards
from oneply.board.tokens import ACTION_MOVES, Boards, encode_boards
from oneply.board.values import win_probability
from oneply.core.errors import OneplyError, log
from oneply.core.progress import console
from oneply.data_gen.job import LABEL_PRESETS
from oneply.data_gen.labeller import BATCH, Labeller, StockfishLabeller, engine_name, timed_labels
from oneply.datasets.bag import is_bag
from oneply.datasets.dataset import open_data
from oneply.datasets.labels import load_test_labels
from oneply.datasets.positions import Positions
from oneply.engines.stockfish import Search
from oneply.eval.labelled_positions import regrouped_bag, with_all_moves
from oneply.eval.metrics import kendall_tau
from oneply.eval.puzzles import solve_puzzles
from oneply.play.player import Evaluation, Player

# Searches without the deep best line, to show what it is worth.
_BASELINES = {"depth 6": Search(depth=6), "best three at depth 7": Search(depth=1, best_depth=7)}
# As many as give a steady figure in a minute or two. `paper` costs the same for every move, so it needs few.
_MOST_POSITIONS, _FEWER_POSITIONS = 1000, {"deep": 500, "paper": 30}
_TURN = 4 * BATCH


class _Teacher(Player):
    """Plays the move with the best label."""

    def __init__(self, name: str, labeller: StockfishLabeller) -> None:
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
    truth = _read_reference(reference, _MOST_POSITIONS) if reference else None
    boards = truth.boards if truth else encode_boards(sample_boards(_MOST_POSITIONS))
    engine = engine_name(None)
    searches = [*LABEL_PRESETS.items(), *_BASELINES.items()]
    labellers = {name: StockfishLabeller(None, search, engine) for name, search in searches}
    results: dict[str, dict[str, float]] = {}
    for name, (seconds, labels) in _label_in_turns(labellers, boards).items():
        speed = {
            "positions_per_second": len(labels) / seconds,
            "action_values_per_second": len(labels.actions) / seconds,
        }
        results[name] = {"positions": len(labels)} | speed | (_agreement(labels, truth) if truth else {})
        if puzzles:
            with contextlib.closing(labellers[name]) as labeller:
                solved = solve_puzzles(_Teacher(name, labeller), puzzles, limit=len(labels))
            results[name]["puzzle_accuracy"] = solved.overall.accuracy
    for figures in results.values():
        figures["times_cheaper_than_paper"] = (
            figures["action_values_per_second"] / results["paper"]["action_values_per_second"]
        )
    return {"engine": engine, **results}


def _label_in_turns(labellers: Mapping[str, Labeller], boards: Boards) -> dict[str, tuple[float, Positions]]:
    """Each one's CPU seconds and labels. In turns, since even CPU time drifts with a host's other load."""
    seconds, parts = dict.fromkeys(labellers, 0.0), {name: list[Positions]() for name in labellers}
    for start, (name, labeller) in itertools.product(range(0, len(boards), _TURN), labellers.items()):
        if len(some := boards[: _FEWER_POSITIONS.get(name)][start : start + _TURN]):
            console.print(f"Labelling with {name}, from position {start}")
            spent, labels = timed_labels(labeller, some)
            if len(labels) < len(some):
                raise OneplyError("Stockfish keeps failing on a position of the reference. `oneply generate` names it.")
            seconds[name] += spent
            parts[name].append(labels)
    return {name: (seconds[name], Positions.concatenate(parts[name])) for name in labellers}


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
    """The last positions with a choice of moves and a label for each. The presets were tuned on a file's first."""
    positions, usable, skipped = regrouped_bag(open_data(file)) if is_bag(file) else load_test_labels(file)[0], [], 0
    for position in (positions.between(index, index + 1) for index in reversed(range(len(positions)))):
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
