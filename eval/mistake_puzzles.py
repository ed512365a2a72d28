"""Mistakes that had one clear answer, as puzzles in PGN."""

import functools
from collections.abc import Sequence

import chess

from oneply.board.pgn import format_game
from oneply.core.progress import progress
from oneply.eval.game_review import ReviewedGame
from oneply.eval.judge import Judge
from oneply.eval.practice import mistakes_of
from oneply.eval.resumption import remembered


def puzzles_of(name: str | None, games: Sequence[ReviewedGame], judge: Judge) -> list[str]:
    """Each is one move, in a position that comes once. Without a name, they are from both sides."""
    by_number, mistakes = {game.number: game for game in games}, list(mistakes_of(name, games))
    puzzles: dict[str, str] = {}
    with progress("Looking for puzzles", len(mistakes)) as bar:
        for number, move in mistakes:
            assert move.fen and move.better and move.phase and move.tactics
            board, game = chess.Board(move.fen), by_number[number]
            position, better = board.epd(), board.parse_san(move.better)
            answer = remembered([judge], ["answer", move.fen], functools.partial(judge.clear_answer, board))
            if answer == better.uci():
                board.push(better)
                tags = {
                    "Event": f"Game {number}, in place of {move.move}",
                    "White": game.white.name,
                    "Black": game.black.name,
                    "Result": "*",
                    "PuzzleId": f"{number}-{board.ply()}",
                    "Themes": " ".join([move.phase, *(theme.replace(" ", "_") for theme in move.tactics.missed)]),
                }
                puzzles.setdefault(position, format_game(board, tags))
            bar.advance()
    return list(puzzles.values())
