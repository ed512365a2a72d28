import contextlib
import io
import json

import chess
import chess.pgn
import hypothesis
import numpy as np
import pytest
from hypothesis import strategies

from oneply import Evaluation, OneplyError, Player, annotate_game, load_player, review_games
from oneply.board.pgn import RawGame, UnusableGameError, parse_game, played_board, replay
from oneply.cli.main import run
from oneply.eval import review
from oneply.eval.game_tree import format_tree, game_tree
from oneply.eval.judge import PlayerJudge
from tests.support import boards

SMOTHERED = "1. e4 c6 2. d4 d5 3. Nc3 dxe4 4. Nxe4 Nd7 5. Qe2 Ngf6 6. Nd6# 1-0\n"
FOOLS = "1. f3 e5 2. g4 Qh4# 0-1\n"
SCRAPS = ["e4 ", "e5 ", "d4 ", "(", ")", "(d4)", "()", "{a}", ";}\n", "1", ".", "!?", "$1 ", "+-", "--", "1-0"]
ANNOTATED = """[White "<b>\\"A\\"</b>"]
[UTCTime "10:00:00"]
[Annotator "A coach"]

{Before, and more} 1. f3!? {[%eval 9.9] [%clk 0:03:00]} ({Or} 1. e4 e5 (1... c5 $14) 2. Nf3) (1. d4 Ke3 2. c4)
1... e5 ; a } brace
2. g4 Qh4# 0-1
"""


class Blind(Player):
    """Sees a mate in one, and takes every other move for even."""

    name = "blind"

    def evaluate(self, boards):
        moves = [list(board.legal_moves) for board in boards]
        chances = [
            np.array([1.0 if board.san(move)[-1] == "#" else 0.5 for move in each])
            for board, each in zip(boards, moves, strict=True)
        ]
        return list(map(Evaluation, moves, chances, chances))

    def describe(self):
        return {"name": self.name, "weights_sha256": ""}


@pytest.fixture
def saved(tmp_path):
    def save(*games):
        (tmp_path / "games.pgn").write_text("\n".join(games))
        return tmp_path / "games.pgn"

    return save


def marks(game):
    return {move.move: move.judgement for move in game.moves if move.judgement}


def test_allowing_mate_is_a_blunder_and_the_caro_kann_is_no_mistake(saved, capsys):
    assert run(["review", str(saved(SMOTHERED, FOOLS)), "--json"]) == 0
    smothered, fools = json.loads(capsys.readouterr().out)["games"]
    judged = {move["san"]: move["judgement"] for move in smothered["moves"]}
    assert (judged["c6"], judged["d5"], judged["Ngf6"], judged["Nd6#"]) == (None, None, "blunder", None)
    assert [(move["san"], move["win_probability"]) for move in fools["moves"][2:]] == [("g4", 0), ("Qh4#", 0)]
    assert smothered["white"]["accuracy"] > smothered["black"]["accuracy"]
    assert (fools["white"]["blunders"], fools["black"]["blunders"]) == (1, 0)
    annotated = {each.move: each.kind for each in annotate_game(SMOTHERED).mistakes}
    assert annotated == {move["move"]: move["judgement"] for move in smothered["moves"] if move["judgement"]}


@pytest.mark.parametrize("player", ["default", Blind()])
def test_stockfish_sees_a_lost_queen_whatever_the_player_thinks(saved, player):
    result = review_games(saved("1. d4 Nf6 2. Nd2 e5 3. dxe5 Ng4 4. h3 Ne3 *"), player)
    h3 = result.games[0].moves[6]
    assert (h3.judgement, h3.loss > 0.3) == ("blunder", True)
    assert result.player["name"] == result.second_opinion


@pytest.mark.parametrize("depth", [0, 13], ids=["asked for", "not installed"])
def test_without_stockfish_a_move_is_judged_by_the_reply(saved, monkeypatch, caplog, depth):
    monkeypatch.setenv("STOCKFISH", "no-such-program")
    result = review_games(saved(SMOTHERED, FOOLS), Blind(), depth=depth)
    assert list(map(marks, result.games)) == [{"5... Ngf6": "blunder"}, {"2. g4": "blunder"}]
    assert (result.second_opinion, "judges alone" in caplog.text) == (None, bool(depth))


def test_black_may_move_first(saved):
    path = saved('[FEN "r5k1/8/8/8/8/8/5PPP/6K1 b - - 0 9"]\n\n9... Kg7 *')
    (game,) = review_games(path, Blind(), depth=0).games
    assert (game.white.accuracy, game.black.blunders, game.moves[0].better) == (None, 1, "Ra1#")


def test_the_written_game_keeps_what_it_had_and_a_second_review_changes_nothing(saved, tmp_path):
    review_games(saved(ANNOTATED), Blind(), to=(once := tmp_path / "once.pgn"), depth=0)
    game = chess.pgn.read_game(io.StringIO(once.read_text()))
    f3, e5, g4, mate = game.mainline()
    assert [game.headers[tag] for tag in ("White", "UTCTime", "Annotator")] == [
        '<b>"A"</b>',
        "10:00:00",
        "A coach; oneply (blind)",
    ]
    assert (game.errors, game.comments, e5.comments[0]) == ([], ["Before, and more"], "a  brace")
    assert (f3.clock(), f3.eval().white().score(), f3.nags) == (180, 0, {chess.pgn.NAG_SPECULATIVE_MOVE})
    assert (g4.nags, g4.eval().white().mate(), len(e5.variations), mate.eval()) == ({4}, -1, 2, None)
    _, e4, d4 = game.variations
    assert (e4.starting_comments, e4.variations[1].nags) == (["Or"], {14})
    assert (e4.end().san(), d4.comments) == ("Nf3", ["Ke3 c4"])
    review_games(once, Blind(), to=(twice := tmp_path / "twice.pgn"), depth=0)
    assert twice.read_text().split() == once.read_text().split()

    g4.comments[0] += " My note."
    review_games(saved(str(game)), Blind(), to=(noted := tmp_path / "noted.pgn"), depth=0)
    words, before = (" ".join(each.read_text().split()) for each in (noted, once))
    assert (words.count("was better"), "My note." in words) == (before.count("was better"), True)


def test_unusable_games_are_counted_and_a_null_move_ends_a_game(saved, tmp_path, caplog):
    games = ["1. e4 e5 2. Ke3 *\n", '[Variant "Atomic"]\n\n1. e4 *\n', '[White "a"]\n\n*\n', "1. d4 -- 2. c4 d5 *\n"]
    result = review_games(saved(*games), Blind(), to=tmp_path / "out.pgn", depth=0)
    assert result.skipped == {"illegal move": 1, "variant": 1, "no moves": 1}
    assert [(game.number, len(game.moves)) for game in result.games] == [(4, 1)]
    assert ("'Ke3' at move 2" in caplog.text, "null move" in caplog.text) == (True, True)
    assert "{ -- c4 d5 }" in (tmp_path / "out.pgn").read_text()


def test_an_interrupted_review_judges_no_game_twice(saved, tmp_path, monkeypatch):
    path, judge_game, lengths = saved(FOOLS, SMOTHERED), PlayerJudge.judge_game, []

    def fail_once(judge, final):
        lengths.append(len(final.move_stack))
        if len(lengths) == 2:
            raise MemoryError  # Unlike Ctrl-C, it gives no chance to save.
        return judge_game(judge, final)

    whole = review_games(path, Blind(), to=tmp_path / "whole.pgn", depth=0)
    monkeypatch.setattr(PlayerJudge, "judge_game", fail_once)
    with pytest.raises(MemoryError):
        review_games(path, Blind(), to=tmp_path / "out.pgn", depth=0)
    assert review_games(path, Blind(), to=tmp_path / "out.pgn", depth=0).games == whole.games
    assert (lengths, (tmp_path / "out.pgn").read_text()) == ([4, 11, 11], (tmp_path / "whole.pgn").read_text())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"player": "random"}, "no win probabilities"),
        ({"depth": 99}, "from 0 to 30"),
        ({"to": "out.pgn.zst"}, "plain PGN"),
        ({"to": "games.pgn"}, "overwrites nothing"),
        ({"max_games": None}, "over 1 games"),
    ],
)
def test_refusals(saved, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(review, "MOST_GAMES", 1)
    with pytest.raises(OneplyError, match=cause):
        review_games(saved(FOOLS, FOOLS), **{"player": Blind(), "depth": 0, "max_games": 1} | options)


def test_an_engine_judges_alone_and_a_tag_cannot_command_the_terminal(saved, capsys):
    assert run(["review", str(saved(f'[White "a\x1b[2Jb"]\n\n{FOOLS}')), "--player", "stockfish:depth=4"]) == 0
    printed = capsys.readouterr().out
    assert (r"a\x1b[2Jb" in printed, "2. g4" in printed, "by stockfish:depth=4, in" in printed) == (True, True, True)


@hypothesis.settings(max_examples=15)
@hypothesis.given(boards, strategies.randoms(use_true_random=False))
def test_a_game_with_variations_is_written_as_it_was_read(board, rng):
    game = chess.pgn.Game.from_board(board)
    nodes = [game, *game.mainline()][:12]
    for _ in range(10):
        parent = rng.choice(nodes)
        if moves := list(parent.board().legal_moves):
            before = "first (or not)" if parent.variations else ""
            nodes.append(parent.add_variation(rng.choice(moves), comment="1-0; e4", starting_comment=before, nags=[2]))
    raw = parse_game(format_tree(game).encode())
    assert format_tree(game_tree(raw, played_board(raw), {})) == format_tree(game)


@hypothesis.settings(max_examples=300)
@hypothesis.given(strategies.lists(strategies.sampled_from(SCRAPS), max_size=12), strategies.sampled_from([" ", ""]))
@hypothesis.example(["1", "{a}", ".", "e4"], " ")
def test_any_text_that_can_be_played_gives_a_tree_with_that_main_line(scraps, gap):
    raw = RawGame({}, gap.join(scraps))
    with contextlib.suppress(UnusableGameError):
        final = replay(raw, lambda _: None, until_null_move=True).final
        written = chess.pgn.read_game(io.StringIO(format_tree(game_tree(raw, final, {}))))
        assert (list(written.mainline_moves()), written.errors) == (final.move_stack, [])


@pytest.mark.real_data
def test_lichess_games_keep_their_tags_and_clocks(real_data, tmp_path):
    source = real_data / "odd/evals-and-clocks.pgn"
    with load_player("stockfish:depth=1") as player:
        review_games(source, player, to=tmp_path / "out.pgn", max_games=1)
    before, after = (chess.pgn.read_game(io.StringIO(path.read_text())) for path in (source, tmp_path / "out.pgn"))
    assert dict(before.headers).items() < dict(after.headers).items()
    assert [node.clock() for node in after.mainline()] == [node.clock() for node in before.mainline()]
