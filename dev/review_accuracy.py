"""Compares the judgements of `oneply review` with those of Stockfish at depth 12, on held-out games."""

import itertools
from pathlib import Path

import chess
import numpy as np

import oneply
from oneply.board.pgn import UnusableGameError, format_game, is_test_game, played_board
from oneply.board.values import win_probability
from oneply.core.progress import progress
from oneply.datasets.game_files import read_games
from oneply.engines.engine import Engine, best_move
from oneply.engines.stockfish import find_stockfish, read_scores
from oneply.eval.mistakes import INACCURACY, MARKS

DEPTH = 12
BLUNDER = MARKS[0]


def held_out_games(path: Path, count: int) -> list[chess.Board]:
    games = []
    for game in read_games(path):
        try:
            final = played_board(game)
        except UnusableGameError:
            continue
        if final.move_stack and "fen" not in game.tags and is_test_game(final):
            games.append(final)
        if len(games) == count:
            break
    return games


def search_game(engine: Engine, moves: list[str]) -> list[tuple[str, float]]:
    """The best move and its win probability before each move and after the last, each from an empty hash table."""
    board, found = chess.Board(), []
    for ply in range(len(moves) + 1):
        if any(board.legal_moves):
            engine.new_game()
            output = engine.search(" ".join(["startpos moves", *moves[:ply]]), f"depth {DEPTH}", 600)
            best = best_move(output)
            found.append((best, float(win_probability(np.array(read_scores(output)[best])))))
        else:
            found.append(("", 0.0 if board.is_check() else 0.5))
        if ply < len(moves):
            board.push_uci(moves[ply])
    return found


def reference_losses(games: list[chess.Board]) -> np.ndarray:
    """What each move gives away: the best move's value, less that of the position that the move leads to."""
    losses = []
    with Engine([find_stockfish()]) as engine, progress("Stockfish", len(games)) as bar:
        for game in games:
            moves = [move.uci() for move in game.move_stack]
            searches = itertools.pairwise(search_game(engine, moves))
            for move, ((best, before), (_, after)) in zip(moves, searches, strict=True):
                losses.append(0 if move == best else before - (1 - after))
            bar.advance()
    return np.array(losses)


def agreement(games: list[chess.Board], reference: np.ndarray, depth: int, work: Path) -> list[float]:
    """The reference's blunders that get any mark, and that are called blunders; and the review's that are sound."""
    (work / "games.pgn").write_text("".join(format_game(game, {}) for game in games))
    review = oneply.review_games(work / "games.pgn", "default", depth=depth)
    ours = np.array([move.loss for game in review.games for move in game.moves])
    blunders, our_blunders = reference >= BLUNDER.loss, ours >= BLUNDER.loss
    shares = (ours[blunders] >= INACCURACY.loss, our_blunders[blunders], reference[our_blunders] < INACCURACY.loss)
    return [float(each.mean()) for each in shares]
