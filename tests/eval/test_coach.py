import json

import chess
import pytest

import oneply
from oneply import OneplyError, review_games
from oneply.board.context import Situation
from oneply.cli.main import run
from oneply.eval import coach
from oneply.eval.game_review import ReviewedGame, ReviewedMove, ReviewedSide, Tactics
from oneply.eval.practice import rank_mistakes
from oneply.eval.themes import themes_of
from oneply.model.model import Model
from tests.support import random_model

GAMES = """[White "Ash"] [Black "Birch"] [WhiteElo "1210"] [BlackElo "1830"]
1. e4 e5 2. Nf3 Qh4 3. a3 Qxe4+ *

[White "Cedar"] [Black "Ash"] [FEN "r3k3/pp3ppp/8/3N4/8/8/PP3PPP/4K3 b - - 0 20"]
20... h6 21. Nc7+ *

[White "Ash"] [Black "Elm"]
1. f3 e5 2. g4 *
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "games.pgn").write_text(GAMES)
    return tmp_path / "games.pgn"


def marked(review):
    return {move.move: move for game in review.games for move in game.moves if move.judgement}


def test_a_mistake_says_how_often_people_make_it_and_which_tactic_it_was(file, tmp_path):
    review = review_games(file, depth=9, puzzles=tmp_path / "puzzles.pgn")
    moves = marked(review)
    assert (moves["2... Qh4"].rating, moves["3. a3"].rating, moves["2. g4"].rating) == (1830, 1210, 1500)
    assert (moves["2... Qh4"].tactics.allowed, moves["3. a3"].tactics.missed) == (["winning capture"],) * 2
    assert moves["20... h6"].advice.endswith("It allows a fork.")
    assert moves["2. g4"].tactics.allowed[0] == "mate"

    board = chess.Board()
    for san in ("e4", "e5", "Nf3", "Qh4"):
        board.push_san(san)
    (plain,) = oneply.load_player("human").evaluate_in([board], [Situation(1210, 1830)])
    of_move = dict(zip(map(board.san, plain.moves), plain.move_probabilities, strict=True))
    assert moves["3. a3"].human_probability == pytest.approx(coach.OF_A_MISTAKE.applied(of_move["a3"]), rel=1e-3)
    assert moves["3. a3"].better_probability > 0.5

    assert (review.practice.name, review.practice.games, review.practice.enough_games) == ("Ash", 3, False)
    own = sum(move.loss for name, move in moves.items() if name != "2... Qh4" and not name.startswith("3..."))
    assert sum(kind.loss for kind in review.practice.kinds) == pytest.approx(own)

    solved = oneply.solve_puzzles("stockfish:depth=9", tmp_path / "puzzles.pgn")
    assert (review.puzzles, [each.played for each in solved.outcomes], solved.bad_rows) == (1, ["f3h4"], [])


def test_a_rating_a_name_and_a_personal_model_can_be_given(file, tmp_path, capsys):
    model = random_model(target="behavioral_cloning", rated=True)
    oneply.save_model(Model(model.config, model.weights, {"rating": 1400, "games": 50}), own := tmp_path / "me.oneply")
    flags = ["--depth", "9", "--elo", "900", "--name", "birch", "--human", str(own), "--json"]
    assert run(["review", str(file), *flags]) == 0
    report = json.loads(capsys.readouterr().out)
    blunder = report["games"][0]["moves"][3]
    assert (blunder["rating"], report["practice"]["name"], report["practice"]["games"]) == (900, "Birch", 1)
    assert blunder["advice"].startswith("The personal model plays this")
    assert blunder["human_probability"] != blunder["peer_probability"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"elo": 5}, "from 400"),
        ({"name": "Oak"}, "No game is by"),
        ({"human": "random"}, "no model of people"),
        ({"puzzles": "puzzles.csv"}, "written as PGN"),
    ],
)
def test_what_the_coach_cannot_use_is_refused(file, options, cause):
    with pytest.raises(OneplyError, match=cause):
        review_games(file, depth=1, **options)


def test_a_recapture_wins_nothing_and_a_defended_pawn_is_no_prize():
    board = chess.Board()
    for san in ("e4", "d5", "exd5"):
        board.push_san(san)
    assert "winning capture" not in themes_of(board, board.parse_san("Qxd5"))
    defended = chess.Board("4k3/8/2p5/3p4/8/8/8/3QK3 w - - 0 1")
    assert "winning capture" not in themes_of(defended, defended.parse_san("Qxd5"))


def test_what_stronger_players_avoid_comes_first_even_if_it_costs_less():
    def mistake(tactic, loss, stronger):
        figures = {"human_probability": 0.2, "peer_probability": 0.2, "stronger_probability": stronger}
        verdict = ("9. a3", "a3", "a2a3", 0.5, loss, "mistake", "a4", ["a4"], 0.5, None)
        return ReviewedMove(*verdict, phase="endgame", tactics=Tactics([tactic], []), **figures)

    sides = [ReviewedSide(name, 1, 0, 0, 0) for name in ("Ash", "Birch")]
    games = [ReviewedGame(n, *sides, "*", [mistake("pin", 0.3, 0.19), mistake("fork", 0.1, 0.1)]) for n in range(20)]
    practice = rank_mistakes("Ash", games)
    assert [(kind.tactic, kind.loss, kind.avoidable_loss) for kind in practice.kinds] == [
        ("fork", pytest.approx(2), pytest.approx(1)),
        ("pin", pytest.approx(6), pytest.approx(0.3)),
    ]
    assert (practice.enough_games, rank_mistakes("Birch", games).kinds) == (True, [])
