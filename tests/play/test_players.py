import sys

import chess
import numpy as np
import pytest
from hypothesis import given, strategies

from oneply import Evaluation, OneplyError, load_player, save_model
from oneply.board.rules import settled_moves
from oneply.board.tokens import encode_boards
from oneply.engines.engine import Engine
from oneply.engines.stockfish import find_stockfish
from oneply.model.spec import split_spec
from oneply.play.player import choose_move
from tests.support import MATE_IN_ONE, MOST_MOVES, random_game, random_model

ONLY_MOVE = "k7/8/1K6/8/8/8/8/7R b - - 0 1"
SPECIAL_MOVES = "r3k2r/1P6/8/3pP3/8/8/8/R3K2R w KQkq d6 0 1200"
MODELS = {
    "shared": {},
    "bare": {"features": "none"},
    "full": {"attention": "full"},
    "state value": {"target": "state_value"},
    "full state value": {"attention": "full", "target": "state_value"},
    "cloning": {"target": "behavioral_cloning"},
    "rated": {"target": "behavioral_cloning", "rated": True},
}
SPECS = [
    "default",
    "default:temperature=0.1",
    "default:search=12",
    "human:elo=1200",
    "random",
    "stockfish:depth=2",
    "stockfish:each=0.001",
    "stockfish:elo=1500,time=0.01",
]


def sample():
    return [random_game(seed, 9 * seed) for seed in range(10)] + list(
        map(chess.Board, (ONLY_MOVE, SPECIAL_MOVES, MOST_MOVES))
    )


@pytest.fixture(scope="module", params=[*MODELS, *SPECS, "uci"])
def spec(request, tmp_path_factory):
    if request.param in MODELS:
        save_model(random_model(**MODELS[request.param]), path := tmp_path_factory.mktemp("player") / "model.oneply")
        return str(path)
    return f"uci:cmd={find_stockfish()},nodes=50,option.Hash=1" if request.param == "uci" else request.param


class TestContract:
    """What every kind of player must do."""

    def test_plays_legally_and_leaves_boards_alone(self, spec):
        boards = sample()
        with load_player(spec) as player:
            moves = player.play(boards)
            assert player.play([]) == []
        assert all(move in board.legal_moves for move, board in zip(moves, boards, strict=True))
        assert [(board.fen(), board.move_stack) for board in boards] == [
            (board.fen(), board.move_stack) for board in sample()
        ]

    def test_evaluates_every_legal_move(self, spec):
        with load_player(spec) as player:
            evaluations = player.evaluate(sample())
            assert player.describe()["name"] == spec
        for board, evaluation in zip(sample(), evaluations, strict=True):
            assert sorted(map(str, evaluation.moves)) == sorted(map(str, board.legal_moves))
            assert evaluation.preferences.shape == (len(evaluation.moves),)
            if evaluation.win_probabilities is not None:
                assert (np.diff([1, *evaluation.win_probabilities[evaluation.ranking()], 0]) <= 0).all()

    def test_refuses_a_finished_game(self, spec):
        with load_player(spec) as player, pytest.raises(OneplyError, match="checkmate"):
            player.play([chess.Board("R5k1/5ppp/8/8/8/8/8/4K3 b - - 1 1")])

    def test_a_batch_equals_one_at_a_time(self, spec):
        if "time=" in spec or "each=" in spec:
            pytest.skip("a search limited by time does not repeat")
        with load_player(spec) as together, load_player(spec) as singly:
            assert together.play(sample()) == [singly.play([board])[0] for board in sample()]


def test_a_model_consults_no_engine(model_file, monkeypatch):
    monkeypatch.delattr(Engine, "ask")
    assert load_player(str(model_file)).play([chess.Board(MATE_IN_ONE)]) == [chess.Move.from_uci("a1a8")]


def test_a_state_value_player_inverts_the_successors_value(tmp_path):
    save_model(model := random_model(target="state_value"), tmp_path / "model")
    (evaluation,), board = load_player(str(tmp_path / "model")).evaluate([chess.Board()]), chess.Board()
    board.push(evaluation.moves[3])
    (successor,) = model.predict(encode_boards([board]), [np.zeros(1, np.int16)])
    assert evaluation.preferences[3] == pytest.approx(1 - successor.values[0], abs=1e-6)


@pytest.mark.parametrize(
    ("fen", "move", "result"),
    [
        (MATE_IN_ONE, "a1a8", 1),
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - 99 80", "a1a8", 1),
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - 99 80", "a1a2", 0.5),
        ("k7/8/2K5/8/8/8/8/1Q6 w - - 0 1", "b1b6", 0.5),
        ("k7/8/8/8/8/8/r7/KB6 w - - 0 1", "a1a2", 0.5),
    ],
)
def test_only_the_full_rules_settle_the_end_of_a_game(fen, move, result):
    board, moves = chess.Board(fen), [chess.Move.from_uci(move)]
    assert (settled_moves(board, moves, "full"), settled_moves(board, moves, "paper")) == ({0: result}, {})


@given(strategies.lists(strategies.integers(0, 2), min_size=8, max_size=20))
def test_the_repetition_shortcut_equals_the_plain_rule(choices):
    board = chess.Board("7k/p6p/P6P/8/8/p6p/P6P/K7 w - - 0 1")
    for choice in choices:
        moves, expected = list(board.legal_moves), {}
        for index, move in enumerate(moves):
            board.push(move)
            expected |= {index: 0.5} if board.can_claim_threefold_repetition() else {}
            board.pop()
        assert settled_moves(board, moves, "paper") == expected
        board.push(moves[-1 if choice else 0])


def test_a_repetition_is_worth_a_draw(model_file):
    board = chess.Board()
    for san in ["Nf3", "Nf6", "Ng1", "Ng8", "Nf3", "Nf6", "Ng1"]:
        board.push_san(san)
    (evaluation,) = load_player(str(model_file), rules="paper").evaluate([board])
    assert [str(evaluation.moves[index]) for index in np.flatnonzero(evaluation.win_probabilities == 0.5)] == ["f6g8"]


def test_temperature_draws_from_the_softmax():
    evaluation, rng = Evaluation(["a", "b"], np.array([0.5, 0.5 + 0.1 * np.log(3)])), np.random.default_rng(0)
    assert np.mean([choose_move(evaluation, 0.1, rng) == "b" for _ in range(4000)]) == pytest.approx(0.75, abs=0.02)


def test_a_spec_may_hold_colons_and_commas():
    assert split_spec("http://host:80/a,b:Seed=1, rules=paper") == (
        "http://host:80/a,b",
        {"seed": "1", "rules": "paper"},
    )
    assert split_spec("uci:cmd=/opt/a,b --x=1,nodes=1") == ("uci", {"cmd": "/opt/a,b --x=1", "nodes": "1"})


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("default:temprature=1", "Did you mean 'temperature'"),
        ("default:rules=fide", "fide"),
        ("default:elo=1500", "no rating to set"),
        ("human:elo=90", ">= 400"),
        ("default:search=-1", ">= 0"),
        ("stockfish:depth=0", ">= 1"),
        ("stockfish:elo=100", "UCI_Elo from"),
        ("stockfish:option.hsah=1", "Did you mean 'hash'"),
        ("uci", "cmd"),
        (f"uci:cmd={sys.executable} -c pass", "exited before"),
    ],
)
def test_a_wrong_spec_is_explained(wrong, cause):
    with pytest.raises(OneplyError, match=cause):
        load_player(wrong)


@pytest.mark.parametrize("moves", ["", "e4", "e4 e5", "e4 e5 Nf3"])
def test_the_shipped_model_does_not_put_both_sides_ahead(moves):
    board, player = chess.Board(), load_player("default")
    for move in moves.split():
        board.push_san(move)
    (mover,) = player.evaluate([board])
    board.push(mover.moves[mover.win_probabilities.argmax()])
    (opponent,) = player.evaluate([board])
    assert mover.win_probabilities.max() + opponent.win_probabilities.max() == pytest.approx(1, abs=0.06)
