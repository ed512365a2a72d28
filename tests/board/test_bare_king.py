import random

import chess
import chess.syzygy
import pytest

from oneply.board.bare_king import moves_to_mate
from oneply.board.endgames import exact_scores, random_endgame
from oneply.board.syzygy import Tablebase
from oneply.board.values import MATE, UNKNOWN_MATE_DISTANCE, mate_score

SURPLUS = chess.Board("7k/8/8/8/8/8/8/KR4Q1 w - - 0 1")


def can_mate_within(board, moves):
    """By trying everything."""
    for move in list(board.legal_moves):
        board.push(move)
        mates = board.is_checkmate() or (moves > 1 and any(board.legal_moves) and loses_within(board, moves - 1))
        board.pop()
        if mates:
            return True
    return False


def loses_within(board, moves):
    return all(can_mate_within(after(board, reply), moves) for reply in board.legal_moves)


def after(board, move):
    (board := board.copy()).push(move)
    return board


def test_short_mates_are_those_that_trying_everything_finds():
    rng, found = random.Random(0), set()
    for _ in range(25):
        board = random_endgame(rng, "KQRk")
        distance = moves_to_mate(board, chess.WHITE)
        assert [can_mate_within(board, moves) for moves in (1, 2)] == [distance <= 1, distance <= 2]
        assert moves_to_mate(board.mirror(), chess.BLACK) == distance
        found.add(distance)
    assert {1, 2, 3} <= found


def test_giving_the_queen_away_leaves_the_rooks_distance():
    given = after(SURPLUS, chess.Move.from_uci("g1g8"))
    taken = after(given, chess.Move.from_uci("h8g8"))
    assert moves_to_mate(given, chess.WHITE) == MATE - max(exact_scores(taken, list(taken.legal_moves))) > 5


@pytest.mark.real_data
def test_tables_label_a_sacrifice_with_its_true_distance(real_data, monkeypatch):
    tables, moves = Tablebase(real_data / "syzygy"), [chess.Move.from_uci(each) for each in ("g1g8", "b1b2")]
    true = [mate_score(1 + moves_to_mate(after(SURPLUS, move), chess.WHITE)) for move in moves]
    assert tables.scores(SURPLUS, moves) == true
    assert true[0] < mate_score(5) < true[1]
    monkeypatch.setattr("oneply.board.syzygy._pieces_against_bare_king", lambda _: 3)
    assert tables.scores(SURPLUS, moves) == [mate_score(UNKNOWN_MATE_DISTANCE)] * 2


@pytest.mark.real_data
@pytest.mark.slow
@pytest.mark.parametrize("pieces", ["KBBk", "KBNk", "KRNk"])
def test_distances_against_syzygys(real_data, pieces):
    """Its count is the distance to mate where losing a piece draws, and otherwise at most that."""
    rng = random.Random(0)
    with chess.syzygy.open_tablebase(str(real_data / "syzygy")) as tables:
        for board in (random_endgame(rng, pieces) for _ in range(200)):
            plies = tables.probe_dtz(board)  # It may be one short.
            theirs, ours = plies and plies // 2 + 1, moves_to_mate(board, chess.WHITE) or 0
            assert bool(theirs) == bool(ours)
            assert theirs - 1 <= ours <= 16 if pieces == "KRNk" else theirs == ours
