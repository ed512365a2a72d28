import json

import chess
import numpy as np
import pytest
from hypothesis import given, strategies

from oneply import OneplyError, encode_example
from oneply.board import tokens as encoding
from oneply.board import values
from oneply.board.fen import parse_fen
from tests.support import boards


@pytest.mark.real_data
def test_tokens_actions_and_bins_are_deepminds(real_data):
    reference = json.loads((real_data / "reference/encoding.json").read_text())
    assert list(encoding.ACTIONS) == reference["actions"]
    fens, tokens = list(reference["boards"]), list(reference["boards"].values())
    assert encoding.encode_fens(fens).tolist() == tokens
    assert encoding.encode_boards(map(chess.Board, fens)).tolist() == tokens
    for row in reference["values"]:
        chance = values.win_probability(np.array(row["centipawns"]))
        assert (chance, values.to_bins(chance)) == (row["win"], row["bin"])


def test_the_sequence_spells_out_the_fen():
    sequence = encode_example("r3k3/8/8/3pP3/8/8/8/4K2R w Kq d6 0 123", "e5d6", 1.0)
    text = "".join(encoding.ALPHABET[token] for token in sequence[:77])
    assert text == "w" + "r...k..." + 16 * "." + "...pP..." + 24 * "." + "....K..R" + "Kq.." + "d6" + "0.." + "123"
    assert (encoding.ACTIONS[sequence[77]], sequence[78], len(set(encoding.ACTIONS))) == ("e5d6", 127, 1968)


@given(boards)
def test_boards_and_fens_give_the_same_tokens_and_come_back(board):
    tokens = encoding.encode_boards([board])
    assert np.array_equal(tokens, encoding.encode_fens([board.fen()]))
    assert encoding.decode_fen(tokens[0]) == board.fen()
    assert [encoding.ACTION_MOVES[action] for action in encoding.encode_moves(board.legal_moves)] == list(
        board.legal_moves
    )


def test_counters_stop_at_999():
    fen = "8/8/8/8/8/k7/8/K6R w - - 1234 56789"
    for tokens in (encoding.encode_fens([fen]), encoding.encode_boards([chess.Board(fen)])):
        assert encoding.decode_fen(tokens[0]).endswith(" 999 999")


def test_identity_ignores_the_counters_only():
    rests = ["w K - 0 1", "w K - 7 30", "b K - 0 1", "w - - 0 1"]
    first, *others = encoding.identities(encoding.encode_fens([f"4k3/8/8/8/8/8/8/4K2R {rest}" for rest in rests]))
    assert [first == other for other in others] == [True, False, False]


@pytest.mark.parametrize(
    ("fen", "cause"),
    [
        ("hello", "Not a FEN"),
        ("8/8/8/8/8/8/8/K7 w - - 0 1", "a king is missing"),
        ("k6R/8/8/8/8/8/8/K7 w - - 0 1", "not to move is in check"),
    ],
)
def test_a_wrong_fen_is_explained(fen, cause):
    with pytest.raises(OneplyError, match=cause):
        parse_fen(fen)


def test_an_illegal_move_is_refused():
    with pytest.raises(OneplyError, match="not a legal move"):
        encode_example(chess.STARTING_FEN, "e2e5", 0.5)


@given(strategies.integers(-5000, 5000))
def test_probabilities_follow_the_formula_and_invert(centipawns):
    chance = values.win_probability(np.array([centipawns]))
    assert chance[0] == pytest.approx(1 / (1 + np.exp(-0.00368208 * centipawns)), abs=1e-12)
    assert values.to_scores(chance)[0] == centipawns


@given(strategies.floats(0, 1), strategies.integers(2, 512))
def test_a_value_lies_in_its_bin(value, bins):
    found = values.to_bins(np.array(value), bins)
    assert found < value * bins <= found + 1 or value == found == 0


def test_the_mate_share_orders_mates_and_keeps_probabilities():
    scores = np.array([*map(values.mate_score, (-1, -9)), -900, 0, 900, *map(values.mate_score, (9, 2, 1))], np.int16)
    mapped = values.to_values(scores, 1 / 16)
    assert (np.diff(mapped) > 0).all()
    assert mapped[[0, 3, -1]].tolist() == [0, 0.5, 1]
    assert values.value_to_probability(mapped, 1 / 16) == pytest.approx(values.win_probability(scores))
    assert np.array_equal(values.to_values(scores, 0), values.win_probability(scores))
