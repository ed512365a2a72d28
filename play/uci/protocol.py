"""The UCI protocol. Commands are handled on one thread and moves are found on another, so it always answers."""

import queue
import threading
from collections.abc import Callable, Iterable
from importlib import metadata

import chess

from oneply.board.fen import parse_fen
from oneply.core.errors import OneplyError
from oneply.play.uci.limits import Limits
from oneply.play.uci.options import OPTIONS, Options
from oneply.play.uci.worker import Worker, info_string

_COMMANDS = {"uci", "isready", "setoption", "ucinewgame", "position", "go", "stop", "ponderhit", "quit", "debug"}


def serve(commands: Iterable[str], write_line: Callable[[str], None], player: str = "default") -> None:
    """Answers `commands` until `quit` or their end. `player` is the spec of the model to start with.

    Raises OneplyError if `isready` or `go` needs a model that cannot be loaded.
    """
    # Commands come through a queue so that a failure can end the wait for the next one.
    inbox: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    threading.Thread(target=_forward, args=(commands, inbox), daemon=True).start()
    worker = Worker(write_line, give_up=lambda: inbox.put("quit"))
    session = _Session(worker, Options(player))
    try:
        for line in iter(inbox.get, None):
            words = line.split()
            # The protocol asks that words before a known command be skipped.
            start = next((index for index, word in enumerate(words) if word in _COMMANDS), None)
            if start is None:
                if words:
                    worker.say(info_string(f"Unknown command: {line[:80]}"))
            elif words[start] == "quit":
                worker.stop()
                break
            else:
                session.handle(words[start], words[start + 1 :], line)
    except KeyboardInterrupt:
        worker.stop()
        raise
    finally:
        worker.close()


def _forward(commands: Iterable[str], inbox: queue.SimpleQueue[str | None]) -> None:
    try:
        for line in commands:
            inbox.put(line)
    finally:
        inbox.put(None)


class _Session:
    """The options and the position that the host has set."""

    def __init__(self, worker: Worker, options: Options) -> None:
        self._worker, self._options = worker, options
        self._board: chess.Board | None = chess.Board()
        worker.preload(options)

    def handle(self, command: str, words: list[str], line: str) -> None:
        worker = self._worker
        try:
            if command == "uci":
                identity = f"id name oneply {metadata.version('oneply')}", "id author the oneply authors"
                worker.say(*identity, *map(self._options.declaration, OPTIONS), "uciok")
            elif command == "isready":
                worker.answer_isready(self._options)
            elif command == "setoption":
                self._options = self._options.after(line)
                worker.preload(self._options)
            elif command == "ucinewgame":
                self._board = chess.Board()
            elif command == "position":
                self._board = None  # So that a bad position is never answered from the one before it.
                self._board = _parse_position(words)
            elif command == "go":
                turn = self._board.turn if self._board else chess.WHITE
                worker.go(self._board, Limits(words, turn, int(self._options["Move Overhead"])), self._options)
            elif command == "stop":
                worker.stop()
            elif command == "ponderhit":
                worker.ponder_hit()
        except OneplyError as error:
            worker.say(info_string(error))


def _parse_position(words: list[str]) -> chess.Board:
    split = words.index("moves") if "moves" in words else len(words)
    if words[:split] == ["startpos"]:
        board = chess.Board()
    elif words[:1] == ["fen"]:
        board = parse_fen(" ".join(words[1:split]), extra_material=True)
    else:
        raise OneplyError("A position starts with `startpos` or `fen`.")
    for word in words[split + 1 :]:
        try:
            move = board.push_uci(word.lower())
        except ValueError:
            raise OneplyError(f"The position has the illegal move {word[:10]!r}.") from None
        if not move:
            if board.was_into_check():
                raise OneplyError("The position has a null move by a side that is in check.")
            board.clear_stack()  # No repetition spans a null move, and it is no last move for a model to see.
    return board
