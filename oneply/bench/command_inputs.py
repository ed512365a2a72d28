"""The files on which `bench commands` runs every command."""

import itertools
import random
from collections.abc import Iterator
from pathlib import Path

import chess

import oneply
from oneply.board.pgn import UnusableGameError, format_game, played_board
from oneply.datasets.game_files import read_games

_PLIES, _PUZZLE_PLIES, _PUZZLES_A_GAME = 64, 4, 10


def write_inputs(folder: Path, games: int, source: str | None) -> dict[str, int]:
    """`games.pgn`, `puzzles.csv`, `suite.epd` and the dataset `data`. Returns how much each holds."""
    folder.mkdir()
    finals = list(itertools.islice(_real_games(source) if source else _random_games(), games))
    with (folder / "games.pgn").open("w") as file:
        for number, final in enumerate(finals):
            names = ("ann", "bo") if number % 2 else ("bo", "ann")
            tags = {"White": names[0], "Black": names[1], "Result": "1-0" if number % 3 else "0-1"}
            file.write(format_game(final, tags | {"WhiteElo": "1510", "BlackElo": "1590", "TimeControl": "300+3"}))

    # Any line will do as a puzzle, since what the player answers does not matter here.
    lines = [line for final in finals for line in itertools.islice(_lines_of(final), _PUZZLES_A_GAME)]
    puzzles = [f"{board.fen()},{' '.join(map(str, moves))}" for board, moves in lines]
    (folder / "puzzles.csv").write_text("\n".join(["FEN,Moves", *puzzles]))
    (folder / "suite.epd").write_text("\n".join(board.epd({"bm": moves[0]}) for board, moves in lines))
    labelled = oneply.generate(folder / "games.pgn", folder / "data", labels="fast").positions
    oneply.export_data(folder / "data", folder / "labels.bag")
    plies = sum(len(final.move_stack) for final in finals)
    return {"games": len(finals), "plies": plies, "puzzles": len(lines), "labelled": labelled}


def _random_games() -> Iterator[chess.Board]:
    rng = random.Random(0)
    while True:
        board = chess.Board()
        while board.ply() < _PLIES and (moves := list(board.legal_moves)):
            board.push(rng.choice(moves))
        yield board


def _real_games(source: str) -> Iterator[chess.Board]:
    for game in read_games(source):
        try:
            final = played_board(game)
        except UnusableGameError:
            continue
        if len(final.move_stack) > _PUZZLE_PLIES:
            yield final


def _lines_of(final: chess.Board) -> Iterator[tuple[chess.Board, list[chess.Move]]]:
    """From the end of the game backwards."""
    board = final.copy()
    while len(board.move_stack) >= _PUZZLE_PLIES:
        moves = [board.pop() for _ in range(_PUZZLE_PLIES)]
        yield board.copy(stack=False), moves[::-1]
