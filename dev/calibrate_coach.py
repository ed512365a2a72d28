"""Fits the coach's corrections, and checks them on other held-out games: python -m dev.calibrate_coach GAMES..."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import chess
import numpy as np
from scipy import optimize, special

import oneply
from oneply.board.context import Situation
from oneply.board.pgn import UnusableGameError, is_test_game, played_board
from oneply.board.situations import situations
from oneply.board.values import win_probability
from oneply.core.progress import progress
from oneply.datasets.game_files import read_games
from oneply.engines.engine import Engine, best_move
from oneply.engines.stockfish import find_stockfish, read_scores
from oneply.eval.coach import Correction
from oneply.eval.mistakes import INACCURACY
from oneply.eval.statistics import wilson_interval
from oneply.human.played_moves import ratings_of
from oneply.play.network_player import NetworkPlayer

DEPTH = 9
GAMES_A_FILE, PLY_STEP = 190, 3
LEAST_PROBABILITY = 0.04  # Rarer moves are not searched.
BANDS = {"10%": (0.07, 0.13), "30%": (0.22, 0.38), "50%": (0.40, 0.60)}


class Candidate(NamedTuple):
    is_best: bool  # Or else it is a mistake.
    probability: float  # That the model gives it.
    was_played: bool
    is_for_fitting: bool  # Games take turns.


def held_out_games(path: Path) -> Iterator[tuple[chess.Board, list[Situation]]]:
    for game in read_games(path):
        try:
            ratings, final = ratings_of(game), played_board(game)
        except UnusableGameError:
            continue
        if "fen" not in game.tags and not game.has_bot and is_test_game(final):
            yield final, situations(game, final, ratings)


def search(engine: Engine, board: chess.Board, only: chess.Move | None = None) -> tuple[chess.Move, float]:
    limits = f"depth {DEPTH}" + (f" searchmoves {only}" if only else "")
    output = engine.search(f"fen {board.fen()}", limits, 600)
    best = best_move(output)
    return chess.Move.from_uci(best), float(win_probability(np.array(read_scores(output)[best])))


def judge_likely_moves(engine: Engine, board: chess.Board, likely: Sequence[chess.Move]) -> list[chess.Move]:
    """The best move and then the mistakes among `likely`; or nothing, if there is no mistake."""
    best, chance = search(engine, board)
    mistakes = [move for move in likely if move != best and chance - search(engine, board, move)[1] >= INACCURACY.loss]
    return [best, *mistakes] if mistakes else []


def candidates(paths: Sequence[Path]) -> list[Candidate]:
    """Moves are chosen without regard to what was played, or the shares would be biased."""
    people, found = cast(NetworkPlayer, oneply.load_player("human")), []
    games = [game for path in paths for _, game in zip(range(GAMES_A_FILE), held_out_games(path), strict=False)]
    with Engine([find_stockfish()]) as engine, progress("Stockfish", len(games)) as bar:
        for number, (final, played_in) in enumerate(games):
            board, boards = final.root(), []
            for move in final.move_stack:
                boards.append(board.copy(stack=2))
                board.push(move)
            sampled = slice(number % PLY_STEP, None, PLY_STEP)
            evaluations = people.evaluate_in(boards[sampled], played_in[sampled], distributions=False)
            for before, played, evaluation in zip(boards[sampled], final.move_stack[sampled], evaluations, strict=True):
                assert evaluation.move_probabilities is not None
                of_move = dict(zip(evaluation.moves, evaluation.move_probabilities.tolist(), strict=True))
                judged = judge_likely_moves(engine, before, [m for m in of_move if of_move[m] >= LEAST_PROBABILITY])
                found += [Candidate(m == judged[0], of_move[m], m == played, number % 2 == 0) for m in judged]
            bar.advance()
    return found


def fit(moves: Sequence[Candidate]) -> Correction:
    odds = special.logit(np.clip([move.probability for move in moves], 1e-6, 1 - 1e-6))
    signs = np.array([1 if move.was_played else -1 for move in moves])
    line = optimize.minimize(lambda line: -special.log_expit(signs * (line[0] * odds + line[1])).sum(), [1, 0]).x
    return Correction(*line.round(2).tolist())


def checked(moves: Sequence[Candidate], correction: Correction) -> list[list[object]]:
    """For each band: its moves, the model's mean, the corrected mean, and the share that people played."""
    rows: list[list[object]] = []
    for name, (low, high) in BANDS.items():
        band = [move for move in moves if not move.is_for_fitting and low <= move.probability < high]
        played = sum(move.was_played for move in band)
        least, most = wilson_interval(played, len(band))
        raw, shown = (np.mean([each(move.probability) for move in band]) for each in (float, correction.applied))
        rows.append(
            [name, len(band), f"{raw:.0%}", f"{shown:.0%}", f"{played / len(band):.0%} ({least:.0%} to {most:.0%})"]
        )
    return rows


def main(paths: Sequence[str]) -> None:
    found = candidates(list(map(Path, paths)))
    for title, is_best in (("Mistakes", False), ("Best moves", True)):
        moves = [move for move in found if move.is_best == is_best]
        print(title, correction := fit([move for move in moves if move.is_for_fitting]))
        print(*checked(moves, correction), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
