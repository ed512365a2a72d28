"""A model stands wherever a player does, and a FEN wherever a board does."""

import chess
import pytest

import oneply
from oneply import OneplyError, load_player
from tests.support import MATE_IN_ONE, random_model


def test_a_loaded_model_plays_as_its_file_does(model_file, dataset):
    model = oneply.load_model(model_file)
    assert oneply.analyse("e4", model).moves == oneply.analyse("e4", model_file).moves
    ours, theirs = (oneply.measure_player(each, dataset, limit=3) for each in (model, model_file))
    assert (ours.outcomes, ours.player["rules"]) == (theirs.outcomes, "paper")


def test_a_changed_model_meets_the_original_in_a_tournament_that_continues(tmp_path):
    (book := tmp_path / "book.fen").write_text("7k/8/8/8/8/8/P7/K7 w - - 99 80\n")

    def play(games):
        model = random_model(attention="full")
        changed = oneply.replace_activation(model, "neurons", 0, 0)
        return oneply.play_tournament([model, changed], tmp_path / "match.pgn", games=games, openings=book)

    play(1)
    report = play(2)
    assert [each["name"] for each in report.players] == [
        f"model-{each['weights_sha256'][:8]}" for each in report.players
    ]
    assert len({each["name"] for each in report.players}) == report.ratings[0].games == 2


def test_a_loaded_model_takes_a_specs_options():
    described = load_player(random_model(), options={"search": 4}).describe()
    assert (described["search"], described["name"].endswith(":search=4")) == (4, True)
    for spec, options, cause in ((random_model(), {"serch": 4}, "search"), ("random", {"seed": 1}, "colon")):
        with pytest.raises(OneplyError, match=cause):
            load_player(spec, options=options)


@pytest.mark.parametrize("spec", ["random", "stockfish:depth=1", "stockfish:nodes=9", None])
def test_a_player_takes_fens(spec, model_file):
    fens = [MATE_IN_ONE, chess.STARTING_FEN]
    with load_player(spec or model_file) as first, load_player(spec or model_file) as second:
        assert first.play(fens) == second.play(list(map(chess.Board, fens)))
        assert first.evaluate(fens)[1].moves == list(chess.Board().legal_moves)
        with pytest.raises(OneplyError, match="list of positions"):
            first.play(MATE_IN_ONE)
        with pytest.raises(OneplyError, match="Not a FEN"):
            first.evaluate(["e4"])
