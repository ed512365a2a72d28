"""The networks here are random, so whatever is found, the search found."""

import chess
import numpy as np
import pytest
from hypothesis import given, settings

from oneply.play.network_player import NetworkOptions, NetworkPlayer
from oneply.play.search_player import SearchPlayer
from tests.play.test_players import MODELS
from tests.support import boards, random_model

MATE_IN_TWO = "8/8/8/8/8/p7/2K1N3/k7 w - - 0 1"


def searched(board, evaluations, **changes):
    player = SearchPlayer("search", random_model(**changes), NetworkOptions(search=evaluations))
    player.grow(trees := player.plant([board]))
    return trees[0], player.conclude(trees[0])


def played(fen, moves):
    board = chess.Board(fen)
    for uci in moves.split():
        board.push_uci(uci)
    return board


@pytest.mark.parametrize("kind", ["full", "state value", "rated"])
def test_any_model_can_be_searched_with(kind):
    tree, _ = searched(chess.Board("k7/8/1K6/8/8/8/8/7R b - - 0 1"), 400, **MODELS[kind])
    assert (tree.mate_in(0), list(map(str, tree.line(0)))) == (-1, ["a8b8", "h1h8"])


def test_it_proves_a_mate_in_two():
    tree, evaluation = searched(chess.Board(MATE_IN_TWO), 3000)
    best, board = evaluation.ranking()[0], chess.Board(MATE_IN_TWO)
    for move in tree.line(best):
        board.push(move)
    assert (tree.mate_in(best), evaluation.win_probabilities[best], board.is_checkmate()) == (2, 1, True)


def test_it_avoids_a_move_that_gets_mated():
    _, evaluation = searched(chess.Board("1k6/8/1K6/8/8/8/8/3R4 b - - 0 1"), 60)
    assert evaluation.moves[evaluation.ranking()[0]].uci() == "b8c8"


@pytest.mark.parametrize(
    "board",
    [
        played("k7/8/1K6/8/8/8/8/7R b - - 99 80", ""),
        played("k7/1R6/8/1K6/8/8/8/8 b - - 0 1", ""),
        played("k7/8/1K6/8/8/8/8/7R b - - 0 1", "a8b8 h1h2 b8a8 h2h1 a8b8 h1h2 b8a8 h2h1"),
    ],
    ids=["fifty moves", "material", "repetition"],
)
def test_a_draw_by_rule_is_exact(board):
    assert searched(board, 20)[1].win_probabilities.tolist() == [0.5]


def test_the_fifty_move_rule_holds_below_the_root():
    tree, _ = searched(chess.Board("7k/8/8/8/8/8/8/KR6 w - - 98 90"), 400)
    assert (tree.is_decided, set(tree.root.means)) == (True, {0.5})


def test_stalemate_holds_below_the_root():
    tree, _ = searched(chess.Board("8/8/8/8/8/k7/p7/1K6 w - - 0 1"), 300)
    corner = tree.root.children[tree.root.moves.index(chess.Move.from_uci("b1a1"))]
    assert {corner.moves[index].uci(): corner.means[index] for index in corner.proven}["a3b3"] == 0.5


@settings(max_examples=10)
@given(boards)
def test_every_simulation_is_counted_once_and_nothing_is_left_waiting(board):
    tree, _ = searched(board, 60)
    assert tree.simulations == 60 or tree.is_decided
    assert (tree.root.visits - 1).sum() == tree.simulations - 1
    nodes = [tree.root]
    for node in nodes:
        assert not node.blocked.any()
        assert ((node.means >= 0) & (node.means <= 1)).all()
        nodes += node.children.values()
    assert len(nodes) == tree.evaluations <= tree.simulations


@pytest.mark.parametrize(
    ("constant", "low", "high", "policy"),
    [("cpuct", 0, 50, True), ("policy_temperature", 0.01, 50, True), ("value_temperature", 0.001, 50, False)],
)
def test_a_higher_constant_spreads_the_visits(constant, low, high, policy):
    def moves_visited(value):
        options = NetworkOptions(search=40, **{"cpuct": 5, constant: value})
        player = SearchPlayer("search", random_model(policy=policy), options)
        player.grow(trees := player.plant([chess.Board()]))
        return (trees[0].root.visits > 1).sum()

    assert moves_visited(low) < moves_visited(high)


@pytest.mark.parametrize("width", [0, 0.3])
def test_moves_are_ranked_by_their_lower_confidence_bound(width):
    player = SearchPlayer("search", random_model(), NetworkOptions(search=20, lcb_width=width))
    player.grow(trees := player.plant([chess.Board()]))
    root = trees[0].root
    np.testing.assert_allclose(player.conclude(trees[0]).preferences, root.means - width / root.visits**0.5)


def test_one_evaluation_is_searchless_play():
    (plain,) = NetworkPlayer("plain", random_model(), NetworkOptions()).evaluate([chess.Board()])
    np.testing.assert_allclose(searched(chess.Board(), 1)[1].win_probabilities, plain.win_probabilities)


def test_a_repetition_that_the_opponent_need_not_allow_is_no_draw():
    tree, evaluation = searched(played("7k/8/6K1/8/8/8/8/1R6 b - - 0 1", "h8g8 b1a1 g8h8 a1b1 h8g8 b1a1"), 400)
    assert tree.mate_in(tree.root.moves.index(chess.Move.from_uci("g8h8"))) == -1
    assert evaluation.moves[evaluation.ranking()[0]].uci() == "g8f8"
