import io

import chess.pgn
import pytest

from oneply import OneplyError, analyse, annotate_game, load_player

BEFORE_MATE = "r1bqkb1r/pppp1ppp/2n2n2/4p2Q/2B1P3/8/PPPP1PPP/RNB1K1NR w KQkq - 4 4"
MOVES = "1. e4 e5 2. Qh5 Nc6 3. Bc4 Nf6"


def test_each_way_to_name_a_position(model_file, tmp_path):
    (path := tmp_path / "games.pgn").write_text(f'[White "a"]\n\n1. d4 *\n\n[White "b"]\n\n{MOVES} *\n')
    player = load_player(str(model_file))
    forms = [BEFORE_MATE, MOVES, "startpos moves e2e4 e7e5 d1h5 b8c6 f1c4 g8f6", f'[White "b"] [Black "c"]\n{MOVES}']
    forms.append(f"{chess.STARTING_FEN} moves {MOVES}")
    for analysis in [*(analyse(form, player) for form in forms), analyse(str(path), player, game=2)]:
        assert (analysis.board.fen(), analysis.moves[0].san, analysis.moves[0].win_probability) == (
            BEFORE_MATE,
            "Qxf7#",
            1,
        )


@pytest.mark.parametrize(
    ("text", "cause"), [("e4 e5 Ke3", "'Ke3' at move 2"), ("8/8/8 w", "Not a FEN"), (" ", "empty")]
)
def test_a_wrong_position_is_explained(text, cause):
    with pytest.raises(OneplyError, match=cause):
        analyse(text, "random")


def test_a_notebook_gets_the_board_and_the_name_as_text():
    player = load_player("random")
    player.name = "<script>"
    page = analyse(MOVES, player)._repr_html_()
    assert (page.count('class="arrow"'), page.count("<tr>"), "<script>" in page) == (6, 44, False)


def test_annotation_marks_the_blunder():
    with load_player("stockfish:depth=6") as player:
        annotation = annotate_game(f"{MOVES} 4. Qxf7# 1-0", player)
    assert [(each.move, each.win_probability) for each in annotation.mistakes if each.kind == "blunder"] == [
        ("3... Nf6", 0)
    ]
    node = list(chess.pgn.read_game(io.StringIO(annotation.pgn)).mainline())[5]
    assert (node.nags, len(node.parent.variations)) == ({chess.pgn.NAG_BLUNDER}, 2)


@pytest.mark.parametrize(("rest", "plies"), [("0 1 Kf1 h6", 2), ("e1f1", 1), ('bm Ra8#; id "a"', 0), ("0 1 c0 x", 0)])
def test_moves_after_a_fen_are_played_and_epd_operations_are_not(rest, plies):
    assert len(analyse(f"6k1/5ppp/8/8/8/8/8/R3K3 w - - {rest}", "random").board.move_stack) == plies
