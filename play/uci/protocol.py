"""The UCI protocol. Commands are read on one thread and moves are found on another, so it always answers."""

import concurrent.futures
import threading
from collections.abc import Callable, Iterable
from importlib import metadata

import chess

from oneply.board.fen import parse_fen
from oneply.core.errors import OneplyError
from oneply.play.uci.limits import Limits
from oneply.play.uci.options import OPTIONS, Options
from oneply.play.uci.thinker import Thinker

_COMMANDS = {"uci", "isready", "setoption", "ucinewgame", "position", "go", "stop", "ponderhit", "quit", "debug"}


def serve(commands: Iterable[str], write_line: Callable[[str], None], player: str = "default") -> None:
    """Answers `commands` until `quit` or their end. `player` is the spec of the model to start with."""
    session = _Session(write_line, Options(player))
    try:
        for line in commands:
            words = line.split()
            # The protocol asks that words before a known command be skipped.
            start = next((index for index, word in enumerate(words) if word in _COMMANDS), None)
            if start is None:
                session.say_text(f"Unknown command: {line[:80]}" if words else "")
            elif words[start] == "quit":
                session.handle("stop", [], line)
                break
            else:
                session.handle(words[start], words[start + 1 :], line)
    except KeyboardInterrupt:
        session.handle("stop", [], "")
        raise
    finally:
        session.close()


class _Session:
    def __init__(self, write_line: Callable[[str], None], options: Options) -> None:
        self._write_line, self._options, self._lock = write_line, options, threading.Lock()
        self._worker = concurrent.futures.ThreadPoolExecutor(1)
        self._thinker = Thinker()  # Only the worker touches it.
        self._board: chess.Board | None = chess.Board()
        self._limits = Limits([], chess.WHITE, 0)
        self._search: concurrent.futures.Future[None] | None = None

    def say(self, *lines: str) -> None:
        with self._lock:
            for line in lines:
                self._write_line(line)

    def say_text(self, text: str) -> None:
        if text:
            self.say(f"info string {' '.join(text.split())}")

    def handle(self, command: str, words: list[str], line: str) -> None:
        try:
            if command == "uci":
                self.say(f"id name oneply {metadata.version('oneply')}")
                self.say("id author the oneply authors")
                for name in OPTIONS:
                    self.say(self._options.declaration(name))
                self.say("uciok")
            elif command == "isready":
                self._answer_isready()
            elif command == "setoption":
                self._options = self._options.after(line)
            elif command == "ucinewgame":
                self._board = chess.Board()
            elif command == "position":
                self._board = None  # So that a bad position is never answered from the one before it.
                self._board = _parse_position(words)
            elif command == "go":
                self._go(words)
            elif command == "stop":
                self._limits.stop()
            elif command == "ponderhit":
                self._limits.ponder_hit()
        except OneplyError as error:
            self.say_text(str(error))

    def _answer_isready(self) -> None:
        if self._search and not self._search.done():
            self.say("readyok")
            return
        options = self._options

        def get_ready() -> None:
            self._reporting_failure(lambda: self._thinker.prepare(options))
            self.say("readyok")

        self._worker.submit(get_ready)

    def _go(self, words: list[str]) -> None:
        self._limits.stop()  # A host that starts a search on top of another has given up waiting for that one.
        board, options = self._board, self._options
        limits = self._limits = Limits(words, board.turn if board else chess.WHITE, int(options["Move Overhead"]))

        def search() -> None:
            info: list[str] = []
            answer = self._reporting_failure(lambda: self._thinker.think(board, limits, options, info.append))
            if limits.holds_answer:
                self.say(*info)
                limits.may_answer.wait()
            self.say(*info)  # Again after pondering, as hosts drop what came before `ponderhit`.
            self.say(f"bestmove {answer or '(none)'}")

        self._search = self._worker.submit(search)

    def _reporting_failure(self, work: Callable[[], object]) -> object:
        try:
            return work()
        except Exception as error:  # Whatever went wrong, the host is still waiting for its answer.
            self.say_text(str(error) or type(error).__name__)
            return None

    def close(self) -> None:
        if self._limits.holds_answer:
            self._limits.stop()
        self._worker.shutdown()


def _parse_position(words: list[str]) -> chess.Board:
    split = words.index("moves") if "moves" in words else len(words)
    if words[:split] == ["startpos"]:
        board = chess.Board()
    elif words[:1] == ["fen"]:
        board = parse_fen(" ".join(words[1:split]))
    else:
        raise OneplyError("A position starts with `startpos` or `fen`.")
    for word in words[split + 1 :]:
        try:
            if not board.push_uci(word.lower()):
                raise ValueError
        except ValueError:
            raise OneplyError(f"The position has the illegal move {word[:10]!r}.") from None
    return board
