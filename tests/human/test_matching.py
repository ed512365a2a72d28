import json

import chess
import numpy as np
import pytest

from oneply import Evaluation, OneplyError, Player, load_player, match_moves
from oneply.board.pgn import split_games
from oneply.datasets.positions import Positions
from oneply.eval.guesses import guess_moves
from oneply.human.matching import match_players, plot_matching
from oneply.human.played_moves import read_human_game
from oneply.human.protocol import Protocol
from oneply.storage.files import read_lines
from tests.support import write_rated_games

MOVES = ["Nf3", "Nf6", "Ng1", "Ng8", "Nc3", "Nc6", "Nb1", "Nb8", "h3", "h6", "a3", "a6", "b3", "b6"]


class FirstByName(Player):
    name = "first $by name"

    def evaluate(self, boards):
        return [Evaluation(m := sorted(board.legal_moves, key=str), -np.arange(len(m))) for board in boards]

    def describe(self):
        return {"name": self.name}


def game(clocks=None, **changes):
    tags = {"WhiteElo": 1510, "BlackElo": 1590, "TimeControl": "300+0"} | changes
    moves = [f"{san} {{[%clk 0:00:{clock:02}]}}" for san, clock in zip(MOVES, clocks or (), strict=False)] or MOVES
    return "".join(f'[{k} "{v}"]\n' for k, v in tags.items() if v is not None) + f"\n{' '.join(moves)} 1-0\n\n"


def test_maias_protocol_accounts_for_every_game_and_move(tmp_path):
    games = [
        game(),
        game([59] * 10 + [29, 30, 1, 1], TimeControl=None),
        game(TimeControl="60+0"),
        game(TimeControl=None, Event="Rated Bullet game"),
        game(BlackElo=1600),
        game(WhiteElo="?"),
        game(WhiteTitle="BOT"),
        game(Variant="Atomic"),
    ]
    (tmp_path / "games.pgn").write_text("".join(games))
    report = match_moves(FirstByName(), tmp_path)
    assert (report.games, report.overall.positions, report.overall.accuracy) == (2, 7, 2 / 7)  # Only a3, in each.
    assert report.skipped == {"bullet": 2, "ratings in two bands": 1, "no rating": 1, "bot": 1, "variant": 1}
    assert report.moves_left_out == {"opening": 20, "hurried": 1}
    assert report.unfiltered == {"no clock": 1, "no time control": 1}
    lifted = match_moves(FirstByName(), tmp_path, all_moves=True)
    assert {band: each.positions for band, each in lifted.by_rating.items()} == {1500: 63, 1600: 7}
    with pytest.raises(OneplyError, match="rating: 6"):
        match_moves(FirstByName(), tmp_path, min_rating=2000)


def test_a_judge_groups_moves_by_quality(tmp_path):
    (tmp_path / "games.pgn").write_text('[WhiteElo "900"]\n[BlackElo "900"]\n\n1. f3 e5 2. g4 Qh4# 0-1\n')
    with load_player("stockfish:depth=6") as judge:
        report = match_moves(judge, tmp_path, judge=judge, all_moves=True)
    assert (report.by_quality["blunder"].accuracy, report.by_quality["best"].accuracy > 0) == (0, True)
    plot_matching([report], tmp_path / "plot.svg")
    assert "blunder" in (tmp_path / "plot.svg").read_text()


def test_several_players_share_one_judgement_of_each_position(tmp_path):
    class Judge(FirstByName):
        asked = 0

        def evaluate(self, boards):
            self.asked += len(boards)
            return [Evaluation(e.moves, e.preferences, 0.5 + e.preferences / 100) for e in super().evaluate(boards)]

    (tmp_path / "games.pgn").write_text(game())
    protocol = Protocol.between(None, None, split=None, all_moves=True)
    both = match_players([FirstByName(), "random"], tmp_path, judge := Judge(), protocol, None)
    assert judge.asked == len(MOVES)
    assert both[0] == match_moves(FirstByName(), tmp_path, judge=judge, all_moves=True)
    assert both[1] == match_moves("random", tmp_path, judge=judge, all_moves=True)


def test_a_model_is_told_in_play_what_it_is_told_in_training(rated_file, tmp_path):
    games = write_rated_games(tmp_path / "games.pgn", 1, lambda moves: moves[-1])
    read, player = read_human_game(next(split_games(read_lines(games)))), load_player(str(rated_file))
    board, logs = chess.Board(), []
    for move, context in zip(read.final.move_stack, read.positions.context.tolist(), strict=True):
        (evaluation,) = player.evaluate_in([board], [context[:4]])
        logs.append(np.log(evaluation.move_probabilities[evaluation.moves.index(move)]))
        board.push(move)
    guesses = guess_moves(player.model, Positions.concatenate([read.positions]))
    np.testing.assert_allclose(logs, guesses.log_probabilities, atol=1e-4)
    assert match_moves(player, games, all_moves=True).overall.accuracy == guesses.matched.mean()


def test_the_shipped_human_varies_its_openings_by_rating():
    def first_moves(elo):
        (evaluation,) = load_player(f"human:elo={elo}").evaluate([chess.Board()])
        return dict(zip(map(str, evaluation.moves), evaluation.move_probabilities, strict=True))

    weak, strong = first_moves(1000), first_moves(2300)
    assert max(weak, key=weak.get) == "e2e4"
    assert strong["d2d4"] > weak["d2d4"]
    assert len(set(load_player("human").play([chess.Board()] * 30))) > 2


def test_one_missing_clock_leaves_the_others_in_force(tmp_path):
    (tmp_path / "games.pgn").write_text(game([59] * 10 + [29, 30, 1, 1]).replace(" {[%clk 0:00:59]}", "", 1))
    report = match_moves(FirstByName(), tmp_path)
    assert (report.moves_left_out["hurried"], json.dumps(report.unfiltered)) == (1, '{"no clock": 1}')
