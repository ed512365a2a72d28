"""What cannot be used of a game or a position is counted."""

from oneply import generate, match_moves, prepare_human_moves
from oneply.tactics.samples import sample_games
from tests.support import labels_of

LESSON = '[WhiteElo "1510"]\n[BlackElo "1590"]\n\n1. d4 d5 2. c4 -- 3. cxd5 *\n'


def test_generate_keeps_a_game_up_to_its_null_move_and_counts_chess960(tmp_path, caplog):
    (tmp_path / "a.pgn").write_text(LESSON)
    (tmp_path / "b.fen").write_text("nrbkqbrn/pppppppp/8/8/8/8/PPPPPPPP/NRBKQBRN w KQkq - 0 1\n")
    manifest = generate([tmp_path / "a.pgn", tmp_path / "b.fen"], tmp_path / "data", labels="fast", workers=1)
    assert (manifest.games, manifest.skipped, len(labels_of(tmp_path / "data"))) == (1, {"variant": 1}, 4)
    assert manifest.positions_left_out["after a null move"] == 2
    assert "null move" in caplog.text


def test_human_moves_end_at_a_null_move(tmp_path):
    (games := tmp_path / "a.pgn").write_text(LESSON)
    manifest = prepare_human_moves([games], tmp_path / "data", workers=1)
    assert (manifest.positions, manifest.positions_left_out["after a null move"]) == (3, 2)
    report = match_moves("random", games, all_moves=True)
    assert (report.games, report.moves_left_out) == (1, {"after a null move": 2})


def test_tactics_keep_the_moves_before_a_null_move_and_count_the_rest(tmp_path):
    (games := tmp_path / "a.pgn").write_text(LESSON)
    sample = sample_games(games, 10, None, seed=0)
    assert (sample.positions, sample.skipped) == (3, {"plies after a null move": 2})
