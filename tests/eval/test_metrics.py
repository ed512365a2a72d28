import dataclasses

import chess
import numpy as np
import pytest
import scipy.stats
from hypothesis import given, strategies

from oneply import Evaluation, OneplyError, Player, export_data, load_player, measure_player, open_data
from oneply.board.values import win_probability
from oneply.cli.main import run
from oneply.datasets.bag import BagRecord, write_bag
from oneply.eval.calibration import calibration_error
from oneply.eval.metrics import kendall_tau

THREE_MOVES = "7k/8/8/8/8/8/8/K7 w - - 0 1"


@given(strategies.lists(strategies.tuples(*[strategies.integers(0, 5)] * 2), min_size=2, max_size=30))
def test_kendall_tau_is_scipys_tau_b(pairs):
    first, second = np.array(pairs).T
    expected = scipy.stats.kendalltau(first, second).statistic
    assert kendall_tau(first, second) == (None if np.isnan(expected) else pytest.approx(expected))


class Fixed(Player):
    name = "fixed"

    def evaluate(self, boards):
        moves, chances = list(map(chess.Move.from_uci, ["a1a2", "a1b1", "a1b2"])), np.array([0.9, 0.5, 0.1])
        return [Evaluation(moves, chances, chances, np.full((3, 8), 1 / 8)) for _ in boards]

    def describe(self):
        return {}


def bag(path, centipawns, extra=()):
    chances = win_probability(np.array(centipawns)).tolist()
    with path.open("wb") as file:
        write_bag(
            file,
            [*extra, *(BagRecord(THREE_MOVES, m, c) for m, c in zip(["a1a2", "a1b1", "a1b2"], chances, strict=False))],
        )
    return path


def test_the_chosen_moves_bias_and_calibration_by_hand(tmp_path):
    file = bag(tmp_path / "a.bag", [0, 300, -300])
    metrics = measure_player(Fixed(), file)
    assert (metrics.bias, metrics.calibration_error) == pytest.approx((0.4, 0.4))
    assert measure_player("random", file).calibration_error is None
    assert run(["metrics", str(file), "--player", "stockfish:depth=1", "--plot", str(tmp_path / "a.svg")]) == 0
    assert "Its mean label" in (tmp_path / "a.svg").read_text()


def test_errors_in_two_bands_do_not_cancel():
    assert calibration_error(np.array([[0.25, 0.35], [0.75, 0.65], [0.75, 0.65], [0.71, 0.81]])) == pytest.approx(0.05)


def test_figures_worked_out_by_hand(tmp_path):
    metrics = measure_player(
        Fixed(), bag(tmp_path / "a.bag", [0, 300, -300], [BagRecord(chess.STARTING_FEN, "e2e4", 0.5)])
    )
    assert (metrics.positions, metrics.skipped["unlabelled move"], metrics.action_accuracy, metrics.log_loss) == (
        1,
        1,
        0,
        3,
    )
    assert (metrics.regret, metrics.kendall_tau) == pytest.approx((0.2511255, 1 / 3))
    assert metrics.mean_absolute_error == pytest.approx((0.4 + 0.2511255 + 0.1488745) / 3)
    assert measure_player(Fixed(), bag(tmp_path / "tie.bag", [300, 300, 0])).action_accuracy == 1


def test_a_file_with_one_move_a_position_is_refused(tmp_path):
    with pytest.raises(OneplyError, match="every legal move"):
        measure_player(Fixed(), bag(tmp_path / "a.bag", [0]))


def test_the_teacher_beats_chance_on_the_test_split_and_on_its_export(dataset, server):
    export_data(dataset, server.folder / "data/test/action_value_data.bag", split="test")
    with load_player("stockfish:depth=1") as teacher:
        metrics = measure_player(teacher, dataset)
        exported = measure_player(teacher, "chessbench:test")
    assert dataclasses.replace(exported, test_set=metrics.test_set) == metrics
    chance = measure_player(load_player("random"), dataset)
    assert metrics.positions == open_data(dataset).count("test")
    assert metrics.kendall_tau > 0.7 > 0.2 > chance.kendall_tau
    assert chance.mean_absolute_error is None


def test_an_engine_that_names_only_its_best_move_has_no_tau(dataset):
    choosing, valuing = (measure_player(f"stockfish:{limit}", dataset, limit=8) for limit in ("nodes=100", "depth=1"))
    assert (choosing.kendall_tau, choosing.intervals["kendall_tau"]) == (None, None)
    assert valuing.kendall_tau > 0.5


@pytest.mark.parametrize(
    ("evaluation", "cause"),
    [
        (lambda moves: Evaluation(moves, np.full(len(moves), np.nan)), "NaN"),
        (lambda moves: Evaluation(moves, np.ones(len(moves)), np.full(len(moves), 50)), "from 0 to 1"),
        (lambda moves: Evaluation(moves, np.ones(len(moves) + 1)), "one each"),
        (lambda moves: Evaluation(moves[:1], np.ones(1)), "every legal move"),
    ],
)
def test_a_players_nonsense_is_not_scored(dataset, evaluation, cause):
    class Broken(Player):
        name = "broken"

        def evaluate(self, boards):
            return [evaluation(list(board.legal_moves)) for board in boards]

        def describe(self):
            return {"name": self.name}

    with pytest.raises(OneplyError, match=cause):
        measure_player(Broken(), dataset)
