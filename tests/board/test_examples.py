import re
from pathlib import Path

import chess
import pytest
from hypothesis import given, strategies

from oneply import OneplyError, decode_example, encode_example
from oneply.board.tokens import ACTIONS, ALPHABET
from tests.support import boards

START = encode_example(chess.STARTING_FEN, "e2e4", 0.5).tolist()


@given(boards, strategies.floats(0, 1))
def test_decoding_undoes_encoding(board, chance):
    move = next(iter(board.legal_moves)).uci()
    tokens = encode_example(board, move, chance)
    assert decode_example(tokens) == (board.fen(), move, pytest.approx(chance, abs=1 / 256))
    assert decode_example(tokens[:78].tolist()) == (board.fen(), move, None)
    assert decode_example(encode_example(board.fen())) == (board.fen(), None, None)


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        (START[:70], "77 to 79"),
        ([0.5] * 77, "whole numbers"),
        ([*START[:77], 1968], "Token 77 must be from 0 to 1967"),
        ([*START[:77], 0], "not a legal move"),
        ([0, *START[:78]], "Token 78"),
        (START[76::-1], "Not a FEN"),
    ],
)
def test_other_numbers_are_refused(tokens, cause):
    with pytest.raises(OneplyError, match=cause):
        decode_example(tokens)


def test_the_documented_alphabet_and_move_order_are_the_real_ones():
    page = (Path(__file__).parents[2] / "docs/reference.md").read_text()
    exec(re.search(r"## Tokens.*?```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    assert (names["ALPHABET"], tuple(names["ACTIONS"])) == (ALPHABET, ACTIONS)
