from collections import Counter

import chess
import pytest

from oneply import OneplyError, climb_ladder, load_player, play_tournament
from oneply.board.pgn import played_board, split_games
from oneply.datasets.game_files import read_games
from oneply.eval.openings import load_openings
from oneply.eval.referee import Referee
from oneply.storage.files import read_lines
from tests.support import MATE_IN_ONE, faulty_stockfish, start, wait_until


def play(pgn, *specs, **options):
    players = list(map(load_player, specs))
    try:
        return play_tournament(players, pgn, **options)
    finally:
        for player in players:
            player.close()


def games_in(pgn):
    return list(split_games(read_lines(pgn)))


def schedule(pgn):
    return Counter((game.tags["round"], game.tags["white"], game.tags["black"]) for game in games_in(pgn))


def test_every_pair_plays_each_opening_with_both_colours_to_the_end(model_file, tmp_path):
    report = play(pgn := tmp_path / "games.pgn", str(model_file), "random", "random", games=4)
    assert [rating.games for rating in report.ratings] == [8, 8, 8]
    assert len(schedule(pgn)) == 12
    assert len({(game.tags["round"], *played_board(game).move_stack[:8]) for game in games_in(pgn)}) == 2
    for game in games_in(pgn):
        assert played_board(game).result(claim_draw=True) == game.result != "*"
        assert ("whiteweights" in game.tags) == (game.tags["white"] == str(model_file))


def test_a_gauntlet_has_only_the_first_players_games(tmp_path):
    report = play(tmp_path / "games.pgn", "stockfish:depth=3", "random", "random:seed=1", games=2, gauntlet=True)
    assert report.cross_table["stockfish:depth=3"] == {"random": [2, 0, 0], "random:seed=1": [2, 0, 0]}
    assert list(report.cross_table["random"]) == ["stockfish:depth=3"]


@pytest.mark.parametrize("share", [0.001, 0.3, 0.62, 0.9999])
def test_a_file_cut_anywhere_is_continued(tmp_path, share):
    play(pgn := tmp_path / "games.pgn", "random", "random:seed=1", games=4)
    content, expected = pgn.read_bytes(), schedule(pgn)
    pgn.write_bytes(cut := content[: int(share * len(content))])
    play(pgn, "random", "random:seed=1", games=4)
    assert schedule(pgn) == expected
    assert pgn.read_bytes().startswith(cut[: max(cut.rfind(b"[Event"), 0)])


def test_another_tournaments_file_is_left_alone(games, tmp_path):
    play(pgn := tmp_path / "games.pgn", "random", "random:seed=1", games=2)
    for path, cause in ((pgn, "other players"), (games, "something else")):
        before = path.read_bytes()
        with pytest.raises(OneplyError, match=cause):
            play(path, "random", "random:seed=2", games=2)
        assert path.read_bytes() == before


@pytest.mark.parametrize(("fault", "forfeits"), [("crash-once=3", 1), ("hang-once=3", 1), ("illegal=1", 2)])
def test_a_failing_engine_forfeits_that_game(tmp_path, fault, forfeits):
    spec = f"uci:cmd={faulty_stockfish(tmp_path, fault)},depth=3,timeout=2"
    (rating,) = [each for each in play(tmp_path / "games.pgn", spec, "random", games=2).ratings if each.name == spec]
    assert (rating.forfeits, rating.score) == (forfeits, 1 - forfeits / 2)


@pytest.mark.parametrize("turn", "wb")
def test_adjudication_is_the_papers_and_only_on_request(turn):
    board, referee = chess.Board(f"4k3/8/8/8/8/8/PPPP4/QRRQK3 {turn} - - 0 1"), Referee("paper")
    endings = [referee.ending(each) for each in (board, board.mirror(), chess.Board())]
    referee.close()
    assert [ending and ending.result for ending in endings] == ["1-0", "0-1", None]
    assert Referee("off").ending(board) is None


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("book.tsv", "eco\tname\tpgn\nC20\tKing's Pawn, open\t1. e4 e5\nX\tBroken\t1. e5\n"),
        ("book.pgn", '[Event "?"]\n\n1. e4 e5 *\n\n[Event "?"]\n\n1. e4 e5 *\n'),
        ("book.epd", "rnbqkbnr/pppp1ppp/8/4p3/4P3/8/PPPP1PPP/RNBQKBNR w KQkq e6 c0 open;\n\nbroken\n"),
    ],
)
def test_openings_from_each_kind_of_file(tmp_path, name, text, caplog):
    (tmp_path / name).write_text(text)
    assert [board.epd() for board in load_openings(tmp_path / name)] == [
        "rnbqkbnr/pppp1ppp/8/4p3/4P3/8/PPPP1PPP/RNBQKBNR w KQkq -"
    ]
    assert ": 1, the first at" in caplog.text


def test_the_built_in_openings_are_varied():
    openings = load_openings()
    assert len({board.epd() for board in openings}) == 500
    assert len({tuple(board.move_stack[:2]) for board in openings}) > 20


def test_games_from_a_set_up_position_replay(tmp_path):
    (tmp_path / "book.fen").write_text(MATE_IN_ONE)
    play(tmp_path / "games.pgn", "stockfish:depth=2", "stockfish:depth=3", games=2, openings=tmp_path / "book.fen")
    assert [played_board(game).is_checkmate() for game in games_in(tmp_path / "games.pgn")] == [True, True]


def test_random_moves_fall_off_the_ladder(tmp_path):
    report = climb_ladder(load_player("random"), tmp_path / "games.pgn", games=2, levels=[2500], seconds=0.01)
    assert (report.levels, report.rating) == ({2500: [0, 0, 2]}, None)


@pytest.mark.slow
def test_a_killed_tournament_resumes_with_every_game_once(model_file, tmp_path):
    command = ("tournament", model_file, "random", "--games", 100, "--pgn", pgn := tmp_path / "games.pgn")
    with start(*command) as process:
        wait_until(lambda: pgn.exists() and pgn.stat().st_size > 5000, process)
        process.kill()
    assert 0 < len(games_in(pgn)) < 100
    assert start(*command).wait() == 0
    assert list(schedule(pgn).values()) == [1] * 100


def test_players_that_draw_at_random_resume_to_the_same_games(model_file, tmp_path):
    (tmp_path / "start.fen").write_text("4k3/p7/8/8/8/8/P7/4K2R w - - 80 60\n")
    players, options = ["random", f"{model_file}:temperature=0.05"], {"openings": tmp_path / "start.fen"}
    for name, counts in (("whole", [8]), ("resumed", [3, 8])):
        for count in counts:
            play_tournament(players, tmp_path / f"{name}.pgn", games=count, **options)
    whole, resumed = (
        sorted(game.movetext for game in read_games(tmp_path / f"{name}.pgn")) for name in ("whole", "resumed")
    )
    assert whole == resumed
    assert len(set(whole)) == 8
