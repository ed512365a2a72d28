"""Lines of play from a Polyglot opening book, which holds only the hashes of positions and weighted moves."""

import functools
import random
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

import chess
import chess.polyglot

from oneply.board.pgn import RawGame
from oneply.core.errors import OneplyError

_WALKS, _MOST_PLIES = 4000, 16


def lines_of_book(file: IO[bytes], where: str) -> Iterator[RawGame]:
    """The distinct lines among seeded walks from the starting position, with moves drawn by their weights."""
    with tempfile.NamedTemporaryFile() as copy:  # python-chess maps a local file into memory.
        shutil.copyfileobj(file, copy)
        copy.flush()
        if copy.tell() % chess.polyglot.ENTRY_STRUCT.size:
            raise OneplyError(f"{where} is cut off, or is not a Polyglot book. Is it the right file?")
        with chess.polyglot.open_reader(copy.name) as book:
            lines = _walks(book)
    if lines == [()]:
        raise OneplyError(f"{where} has no move for the starting position. Is it a Polyglot book?")
    return (RawGame({}, " ".join(move.uci() for move in line)) for line in lines)


def _walks(book: chess.polyglot.MemoryMappedReader) -> list[tuple[chess.Move, ...]]:
    board, rng, lines = chess.Board(), random.Random(0), []

    @functools.cache
    def entries(_: tuple[chess.Move, ...]) -> list[chess.polyglot.Entry]:
        return list(book.find_all(board))

    for _ in range(_WALKS):
        board.reset()
        while board.ply() < _MOST_PLIES and (found := entries(tuple(board.move_stack))):
            board.push(rng.choices(found, [each.weight for each in found])[0].move)
        lines.append(tuple(board.move_stack))
    return list(dict.fromkeys(lines))
