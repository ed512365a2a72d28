"""Labels and positions that are chosen to teach more."""

import chess
import pytest

from oneply import generate
from oneply.board.values import mate_score
from tests.support import labels_of

LEGAL = "1. e4 e5 2. Nf3 d6 3. Bc4 Bg4 4. Nc3 g6 5. Nxe5 Bxd1 6. Bxf7+ Ke7 7. Nd5#"


def after(moves):
    board = chess.Board()
    for san in moves.split():
        board.push_san(san)
    return board.fen()


def test_sharp_keeps_what_led_to_a_gain_or_a_mate_and_no_trade(tmp_path):
    games = [
        LEGAL,
        "1. e4 e5 2. Nf3 Qh4 3. Nxh4 a6 4. a3 a5 5. a4",
        "1. e4 e5 2. Nf3 Nc6 3. Bb5 a6 4. Bxc6 dxc6 5. h3 h6",
    ]
    (tmp_path / "games.pgn").write_text("".join(f'[Result "1-0"]\n\n{game} 1-0\n\n' for game in games))
    manifest = generate([tmp_path / "games.pgn"], tmp_path / "data", labels="fast", sharp=True)
    kept = labels_of(tmp_path / "data").keys()
    assert manifest.positions + sum(manifest.positions_left_out.values()) == 13 + 10 + 11
    assert {after("e4 e5 Nf3 d6 Bc4 Bg4 Nc3 g6"), after("e4 e5 Nf3 Qh4")} <= kept
    assert not {after(""), after("e4 e5 Nf3 Nc6 Bb5 a6"), after("e4 e5 Nf3 Nc6 Bb5 a6 Bxc6")} & kept


@pytest.mark.parametrize(("labels", "sees_it"), [("fast", False), ("tactical", True)])
def test_tactical_labels_see_a_sacrifice_and_bare_kings_are_exact(tmp_path, labels, sees_it):
    smothered, rook = "4r2k/6pp/7N/3Q4/8/8/5PPP/6K1 w - - 0 1", "8/8/8/4k3/8/8/8/R3K3 w - - 0 1"
    (tmp_path / "two.fen").write_text(f"{smothered}\n{rook}\n")
    generate([tmp_path / "two.fen"], tmp_path / "data", labels=labels)
    found = labels_of(tmp_path / "data")
    assert (found[smothered]["d5g8"] == mate_score(2)) == sees_it
    assert len(found[smothered]) == chess.Board(smothered).legal_moves.count()
    assert mate_score(17) <= min(score for score in found[rook].values() if score) < max(found[rook].values())
