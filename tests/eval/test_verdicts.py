"""A review judges each move by what came before it, and keeps what the author wrote."""

import dataclasses
import random
import types

import chess
import pytest

from oneply import annotate_game, load_player, review_games
from oneply.board.pgn import RawGame, UnusableGameError, format_game, played_board
from oneply.board_app import games as board_games
from oneply.eval.position_text import typed_games
from tests.support import random_game


def shuffling_after(board):
    """The game, and then both sides move to and fro until the position has come three times."""
    board, rng = board.copy(), random.Random(0)
    there = []
    for _ in range(2):
        quiet = [m for m in board.legal_moves if not board.is_irreversible(m) and not board.gives_check(m)]
        board.push(move := rng.choice(quiet))
        there.append(move)
    back = [chess.Move(move.to_square, move.from_square) for move in there]
    for move in back + there + back:
        board.push_uci(move.uci())
    return board


def without_probabilities(moves):
    """The coach's model sees a game's mistakes in one batch, whose size bears on the last digits."""
    dropped = {f"{whose}_probability": None for whose in ("human", "better", "peer", "stronger")}
    return [dataclasses.replace(move, **dropped) for move in moves]


def by_the_command(text, folder):
    (folder / "game.pgn").write_text(text)
    return without_probabilities(review_games(folder / "game.pgn").games[0].moves)


def by_annotating(text, _):
    return annotate_game(text).mistakes


def on_the_board(text, _):
    roster = types.SimpleNamespace(human=load_player("human"))
    visit = types.SimpleNamespace(roster=roster, player=load_player, abandoned=lambda: False)
    tree = board_games.opened(next(iter(typed_games(text, {}))), {})["tree"]
    return without_probabilities(board_games.review(board_games.ToReview(tree, "default"), visit)["report"].moves)


@pytest.mark.parametrize("judge", [by_the_command, by_annotating, on_the_board])
@pytest.mark.parametrize("opening", ["Nc3 e5 b3 Ba3 Bxa3", "d4 Nf6 Bh6 gxh6", 0, 1])
def test_a_verdict_does_not_depend_on_later_moves(judge, opening, tmp_path):
    start = played_board(RawGame({}, opening)) if isinstance(opening, str) else random_game(opening, 7)
    short, whole = (judge(format_game(each, {}), tmp_path) for each in (start, shuffling_after(start)))
    assert short
    assert whole[: len(short)] == short


def reviewed(text, folder, times=1):
    (folder / "0.pgn").write_text(text)
    for time in range(times):
        review_games(folder / f"{time}.pgn", to=folder / f"{time + 1}.pgn")
    return " ".join((folder / f"{times}.pgn").read_text().split())


def test_an_authors_comment_and_mark_stay_even_if_they_look_like_ours(tmp_path):
    text = reviewed("1. e4 e5? {Mistake: d5 was better.} 2. Nf3 Qh4?? {Blunder: Ke7 was better.} *", tmp_path, times=2)
    assert "e5 $2 { Mistake: d5 was better. }" in text
    assert "Qh4 $4" in text
    assert text.count("Blunder: Ke7 was better.") == 1
    assert text.count("Blunder: ") == 2


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("e5 ⩲", "$14"),
        ("e5⩱", "$15"),
        ("e5+/-", "$16"),
        ("e5 =∞", "$44"),
        ("e5□", "$7"),
        ("e5 N", "$146"),
        ("e5 ⇔", "{ ⇔ }"),
    ],
)
def test_informant_symbols_are_kept(tmp_path, written, kept):
    assert f"e5 {kept}" in reviewed(f"1. e4 {written} 2. Nf3 *", tmp_path)


def test_a_knight_that_stands_apart_from_its_square_is_not_taken_for_a_novelty():
    with pytest.raises(UnusableGameError):
        played_board(RawGame({}, "1. N f3"))
