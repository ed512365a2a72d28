"""Compares the judgements of `oneply review` with those of Stockfish at depth 12, on games that no dataset trains on.

python scripts/review_accuracy.py games.pgn --cache reference.jsonl
"""

import argparse
import itertools
import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import chess
import numpy as np

import oneply
from oneply.board.pgn import UnusableGameError, format_game, is_test_game, played_board
from oneply.board.values import win_probability
from oneply.cli.main import main as run_script
from oneply.core.defaults import REVIEW_DEPTH
from oneply.core.progress import progress
from oneply.datasets.game_files import read_games
from oneply.engines.engine import Engine, best_move
from oneply.engines.stockfish import find_stockfish, read_scores
from oneply.eval.mistakes import INACCURACY, MARKS

DEPTH = 12
BLUNDER = MARKS[0]


def held_out_games(path: str) -> Iterator[chess.Board]:
    for game in read_games(path):
        try:
            final = played_board(game)
        except UnusableGameError:
            continue
        if final.move_stack and "fen" not in game.tags and is_test_game(final):
            yield final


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


def reference_losses(games: list[chess.Board], cache: Path) -> np.ndarray:
    """What each move gives away: the best move's value, less that of the position that the move leads to."""
    cache.touch()
    known, losses = dict(map(json.loads, cache.read_text().splitlines())), []
    with Engine([find_stockfish()]) as engine, cache.open("a") as file, progress("Stockfish", len(games)) as bar:
        for game in games:
            moves = [move.uci() for move in game.move_stack]
            if (key := " ".join(moves)) not in known:
                known[key] = search_game(engine, moves)
                print(json.dumps([key, known[key]]), file=file, flush=True)
            for move, ((best, before), (_, after)) in zip(moves, itertools.pairwise(known[key]), strict=True):
                losses.append(0 if move == best else before - (1 - after))
            bar.advance()
    return np.array(losses)


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games")
    parser.add_argument("--cache", type=Path, required=True, help="keeps Stockfish's searches for the next run")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--player", default="default")
    parser.add_argument("--depth", type=int, default=REVIEW_DEPTH)
    options = parser.parse_args(arguments)
    games = list(itertools.islice(held_out_games(options.games), options.skip, options.skip + options.count))
    truth = reference_losses(games, options.cache)
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "games.pgn")).write_text("".join(format_game(game, {}) for game in games))
        review = oneply.review_games(file, options.player, depth=options.depth)
    ours = np.array([move.loss for game in review.games for move in game.moves])
    blunders, our_blunders = truth >= BLUNDER.loss, ours >= BLUNDER.loss
    figures = {
        "games": len(games),
        "moves": len(truth),
        "second_opinion": review.second_opinion,
        "reference_blunders": int(blunders.sum()),
        "flagged": np.mean(ours[blunders] >= INACCURACY.loss),
        "flagged_as_blunders": np.mean(our_blunders[blunders]),
        "own_blunders": int(our_blunders.sum()),
        "own_blunders_that_lose_under_5_points": np.mean(truth[our_blunders] < INACCURACY.loss),
        "seconds_a_game": review.seconds / len(games),
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    run_script(main)
