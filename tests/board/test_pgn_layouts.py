"""The layout of a file changes nothing, and damage to one game neither hides nor harms the next."""

import pytest
from hypothesis import given, settings, strategies

from oneply import OneplyError
from oneply.board.pgn import RawGame, UnusableGameError, played_board, replay, split_games
from tests.board.pgn_layouts import Game, random_file

HEADER = '[Event "a"]\n[Result "1-0"]\n\n'
NEXT = '[Event "b"]\n[Result "0-1"]\n\n1. d4 d5 0-1\n\n'


def games_in(text):
    return list(split_games(text.splitlines(keepends=True)))


def outcome(game):
    try:
        return " ".join(map(str, played_board(game).move_stack))
    except UnusableGameError as reason:
        return str(reason)


def read(text):
    return list(map(outcome, games_in(text)))


@settings(max_examples=200)
@given(strategies.integers(0, 10**9))
def test_random_games_in_random_layouts_read_back(seed):
    games, text = random_file(seed)
    assert [Game(game.tags, played_board(game).move_stack, game.result) for game in games_in(text)] == games


@pytest.mark.parametrize(
    "first",
    [
        HEADER + "1. e4 e5 1-0",
        HEADER + "1. e4 e5",
        '[Event "a"] [Result "1-0"] 1. e4\ne5 1-0 ',
        HEADER + "1. e4 ; it ended 1-0\ne5 1-0\n",
        HEADER + '1. e4 { see\n[Event "c"]\n[Site "d"]\n\n1. c4 1-0\n} e5 1-0\n',
        HEADER + '1. e4 (1. c4 1-0\n\n[Event "c"]\n) e5 1-0\n',
        HEADER + "1 e4 e5 1\u20130 { Black resigns }\nA fine game.\n",
        '[Event "a"]\n{ a note }\n[Annotator "b"]\n[Annotator "c"]\n1. e4 e5 *\n',
        "{ Game one } 1. e4 e5 1-0\n",
        "1) My games with 1. e4 :( {\n\n" + HEADER + "1. e4 e5 1-0\n",
    ],
)
def test_a_game_ends_where_the_grammar_says(first):
    assert read(first + NEXT) == ["e2e4 e7e5", "d2d4 d7d5"]


@pytest.mark.parametrize("between", [" 1-0", " * ", " 1-0\n\n{ Two } ", "\n", "\n\n{ Two }\n", " ½-½\nGame 2\n"])
def test_games_without_tags_stay_apart(between):
    assert read(f"1. e4 e5{between}1. d4 d5\n") == ["e2e4 e7e5", "d2d4 d7d5"]


@pytest.mark.parametrize(
    ("damaged", "reason"),
    [
        (HEADER + "1. e4 { oh e5 1-0\n\n", "unclosed comment"),
        (HEADER + "1. e4 (1. c4 e5 1-0\n\n", "unclosed variation"),
        (HEADER + "1. e4 (1. c4", "unclosed variation"),
        (HEADER + "1. e4 ) e5 1-0\n", "illegal move"),
        (HEADER + "1. e4 e5 1. d4 d5 1-0\n", "two games without a result between them"),
        ("2. Nf3 Nc6 1-0\n", "cut off"),
        ("Game one: 1. e4 e5 1-0\n", "illegal move"),
    ],
)
@pytest.mark.parametrize("following", [NEXT, NEXT.replace("d5", "{ so } (1. c4 *) d5")], ids=["bare", "annotated"])
def test_a_damaged_game_is_counted_and_the_rest_are_read(damaged, reason, following):
    assert read(damaged + following * 3) == [reason, *["d2d4 d7d5"] * 3]


@pytest.mark.parametrize(
    ("tag", "value"),
    [
        ('[White "the "Rock" Jr"]', 'the "Rock" Jr'),
        ('[White "c:\\"]', "c:\\"),
        ('[White "a]', "a"),
        ('[White "a"', "a"),
        ("[White “a”]", "a"),
    ],
)
@pytest.mark.parametrize("space", [" ", "\n"])
def test_a_mistyped_tag_keeps_its_value_and_its_neighbours(tag, value, space):
    (game,) = games_in(f'{tag}{space}[Black "b"]{space}1. e4 *\n')
    assert (game.tags, outcome(game)) == ({"white": value, "black": "b"}, "e2e4")


def test_a_result_in_a_comment_is_not_the_result():
    assert [game.result for game in games_in("1. e4 ; hoping for 1-0\n1. d4 0-1 {not 1-0}\n")] == ["*", "0-1"]


def test_movetext_is_kept_as_written():
    (game,) = games_in(HEADER + " 1. e4 { a\n\n b } (1. d4)\r\n% note\ne5 ; c\n1-0\n")
    assert game == RawGame({"event": "a", "result": "1-0"}, "1. e4 { a\nb } (1. d4)\ne5 ; c\n1-0")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (HEADER + "1" * 300_000 + "\n", ["illegal move"]),
        (HEADER + "1. e4 " + "(" * 50_000 + ")" * 50_000 + " e5 1-0", ["e2e4 e7e5"]),
        ('[a "' * 50_000 + "\n1. e4 *", ["e2e4"]),
        ('[Event "a"]\n\n1. e4 {\n' * 10_000, ["unclosed comment"] * 10_000),
        ('[Event "a"] 1. e4 ( ' * 10_000 + "\n", ["unclosed variation"] * 10_000),
    ],
    ids=["digits", "nesting", "broken tags", "open comments", "open variations"],
)
def test_sizes_that_quadratic_work_would_never_finish(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize("start", ["1. e4\n", "1. e4 {\n"])
def test_an_endless_game_is_refused(start):
    with pytest.raises(OneplyError, match="Is this file PGN"):
        games_in(start + ("x" * 100_000 + "\n") * 101)


@pytest.mark.parametrize("null", ["--", "Z0", "0000"])
def test_a_null_move_ends_the_usable_part(null):
    played = replay(RawGame({}, f"1. e4 e5 2.{null} Nc6"), lambda board: board.ply(), until_null_move=True)
    assert (played.observed, played.final.ply(), played.plies_left_out) == ([0, 1], 2, 2)
    assert not replay(RawGame({}, f"1. e4 (1. {null}) e5"), str, until_null_move=True).plies_left_out


@pytest.mark.parametrize(
    ("text", "rating"), [("1500", 1500), ("?", None), ("9" * 5000, None)], ids=["usual", "?", "huge"]
)
def test_a_rating_is_a_number_of_ordinary_size(text, rating):
    assert RawGame({"whiteelo": text}, "").rating("white") == rating


@pytest.mark.parametrize("result", ["0-0", "0-1/2", "1/2-0", "0-½"])
@pytest.mark.parametrize("ending", ["", "\n", " {Both were late.}\n"])
def test_an_arbiters_result_is_no_castling_and_no_win(result, ending):
    text = f'[Result "{result}"]\n\n1. e4 e5 2. Nf3 Nc6 3. Bc4 Bc5 {result}'
    assert [(game.result, played_board(game).ply()) for game in games_in(f"{text}\n\n{text}{ending}")] == [("*", 6)] * 2


def test_castling_with_zeros_is_still_a_move():
    moves = "1. e4 e5 2. Nf3 Nc6 3. Bc4 Bc5 4. 0-0"
    assert [played_board(game).ply() for game in games_in(f'{moves}\n[Result "0-0"]\n{moves} 0-0\n')] == [7, 7]


def test_scids_symbols_are_no_moves():
    (game,) = games_in("1. e4 D e5 ~ 2. Nf3 +-- Nc6 --+ 3. Bc4 N *\n")
    assert played_board(game).ply() == 5


@pytest.mark.parametrize(
    ("tag", "is_program"),
    [
        ('WhiteType "program"', True),
        ('BlackIsComp "Yes"', True),
        ('WhiteType "human"', False),
        ('WhiteIsComp "No"', False),
    ],
)
def test_a_program_is_known_by_the_standards_tag_and_by_ficss(tag, is_program):
    assert [game.has_bot for game in games_in(f"[{tag}]\n\n1. e4 *\n")] == [is_program]
