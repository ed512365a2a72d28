"""Whose side a match is told from, and which games count as evidence."""

import chess
import pytest

from oneply import play_tournament, rate_games
from oneply.board.pgn import format_game
from oneply.cli.main import run
from oneply.eval.statistics import difference
from tests.support import random_game

WEAK, STRONG = "stockfish:depth=1", "stockfish:depth=4"


def write(path, *games):
    """Each game is White, Black, the result, and then any other tags."""
    texts = (
        format_game(
            random_game(tags.pop("seed", number), 12), {"White": white, "Black": black, "Result": result} | tags
        )
        for number, (white, black, result, *more) in enumerate(games)
        for tags in [dict(*more)]
    )
    path.write_text("".join(texts))
    return path


def test_a_match_is_told_from_the_side_of_the_player_who_is_named_first(tmp_path):
    report = play_tournament(["random", STRONG], tmp_path / "match.pgn", games=2, sprt=(0, 30))
    assert (report.match.players, report.match.difference.score) == (("random", STRONG), 0)
    assert report.match.pairs == report.sprt.pairs == [1, 0, 0, 0, 0]
    lost = rate_games(write(tmp_path / "other.pgn", ("Ash", "Birch", "0-1"), ("Birch", "Ash", "1-0"))).match
    assert (lost.players, lost.difference.score) == (("Ash", "Birch"), 0)


def test_players_who_repeat_their_games_stop_undecided(tmp_path, capsys, caplog):
    (tmp_path / "one.epd").write_text("4k3/pp6/8/8/8/8/6PP/4K2R w - -")
    arguments = ["tournament", WEAK, STRONG, "--sprt", "0", "30", "--games", "200", "--openings", tmp_path / "one.epd"]
    for _ in range(2):
        assert run([*map(str, arguments), "--pgn", str(tmp_path / "match.pgn")]) == 0
        assert "Undecided, and no new game is left to play" in capsys.readouterr().out
        assert (tmp_path / "match.pgn").read_text().count("[Round ") == 2
    assert "only repeat their games" in caplog.text


def test_players_who_vary_go_on_beyond_the_book(tmp_path):
    (tmp_path / "one.fen").write_text(chess.STARTING_FEN.replace(" 0 1", " 90 60"))
    report = play_tournament(["random", "random:seed=1"], tmp_path / "a.pgn", games=6, openings=tmp_path / "one.fen")
    assert (report.ratings[0].games, report.ran_out) == (6, False)


def test_players_who_repeat_only_some_games_have_not_run_out(tmp_path):
    # Each game is one of a rook's and a king's fifteen moves, so chance repeats about half of them.
    (tmp_path / "one.fen").write_text("4k3/8/8/8/8/8/8/R3K3 w - - 99 60")
    for games in (12, 14, 16, 18):
        pgn = tmp_path / f"{games}.pgn"
        report = play_tournament(["random", "random:seed=1"], pgn, games=games, openings=tmp_path / "one.fen")
        assert not report.ran_out
    assert pgn.read_text().count("[Round ") < games


def test_a_repeated_game_does_not_narrow_an_interval(tmp_path):
    games = [("Ash", "Birch", "1-0", {"seed": 0}), ("Birch", "Ash", "1/2-1/2", {"seed": 1})]
    once, often = (rate_games(write(tmp_path / f"{times}.pgn", *games * times)) for times in (1, 33))
    assert (often.ratings, often.match, often.skipped) == (once.ratings, once.match, {"repeated game": 64})


def test_a_lone_game_leaves_the_pairs_as_they_are(tmp_path, caplog):
    results = [("1-0", "1-0"), ("1-0", "1/2-1/2"), ("0-1", "0-1"), ("1-0", "1-0")]
    games = [
        (*players, result, {"Round": str(number)})
        for number, pair in enumerate(results)
        for players, result in zip([("Ash", "Birch"), ("Birch", "Ash")], pair, strict=True)
    ]
    match = rate_games(write(tmp_path / "stopped.pgn", *games, ("Ash", "Birch", "0-1", {"Round": "9"}))).match
    assert (match.pairs, match.unpaired, match.difference) == ([0, 0, 3, 1, 0], 1, difference([0, 0, 3, 1, 0]))
    assert "without a twin" in caplog.text


@pytest.mark.parametrize(
    ("termination", "result", "forfeits"),
    [
        *((each, "1-0", 1) for each in ("illegal move", "Abandoned", "stalled connection", "Time forfeit")),
        ("Ash won on time", "1-0", 1),
        ("time forfeit", "1/2-1/2", 0),
        ("normal", "1-0", 0),
    ],
)
def test_other_programs_forfeits_are_counted(tmp_path, termination, result, forfeits):
    report = rate_games(write(tmp_path / "games.pgn", ("Ash", "Birch", result, {"Termination": termination})))
    assert {each.name: each.forfeits for each in report.ratings} == {"Ash": 0, "Birch": forfeits}


@pytest.mark.parametrize("termination", ["time", "Timeout", "crash", "disconnect"])
def test_a_forfeit_may_be_one_word(tmp_path, termination):
    games = [("Ash", "Birch", "1-0", {"Termination": each}) for each in (termination, "crash won by resignation")]
    assert [each.forfeits for each in rate_games(write(tmp_path / "games.pgn", *games)).ratings] == [0, 1]


@pytest.mark.parametrize("comment", ["{book}", ""])
@pytest.mark.parametrize("fault", ["unfinished", "missing", "replayed", "late", "one of each colour"])
def test_games_without_a_fen_are_paired_by_their_openings(tmp_path, comment, fault):
    def game(opening, white, black, result):
        moves = [f"{opening} {comment} Nf6 {comment}", "Nc3 e5" if white == "Ash" else "Nf3 d5"]
        return (
            f'[Round "1"]\n[White "{white}"]\n[Black "{black}"]\n[Result "{result}"]\n\n{" ".join(moves)} {result}\n\n'
        )

    # The opening decides each game, so every true pair scores 1.
    openings = zip(["e4", "d4", "c4", "g3", "b3", "a3"], ["1-0", "0-1"] * 3, strict=True)
    games = [game(move, *names, result) for move, result in openings for names in (("Ash", "Birch"), ("Birch", "Ash"))]
    if fault == "one of each colour":
        del games[9]
    unfinished = game("d4", "Ash", "Birch", "*")
    in_its_place = {"unfinished": [unfinished], "replayed": [unfinished, games[2]]}.get(fault, [])
    (tmp_path / "match.pgn").write_text("".join([*games[:2], *in_its_place, *games[3:], games[2] * (fault == "late")]))
    match, lone = (
        rate_games(tmp_path / "match.pgn").match,
        {"replayed": 0, "late": 0, "one of each colour": 2}.get(fault, 1),
    )
    assert (match.pairs, match.unpaired) == ([0, 0, 6 - lone, 0, 0], lone)
