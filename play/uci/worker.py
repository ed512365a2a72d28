"""The UCI engine's slow work, loading and searching, done in order on a thread of its own."""

import concurrent.futures
import contextlib
import dataclasses
import threading
from collections.abc import Callable

import chess

from oneply.core.errors import OneplyError
from oneply.play.uci.limits import Limits
from oneply.play.uci.options import Options
from oneply.play.uci.thinker import Decision, Thinker


def info_string(text: object) -> str:
    """The line that shows `text` to the host's user."""
    return f"info string {' '.join((str(text) or type(text).__name__).split())}"


@dataclasses.dataclass
class _Search:
    limits: Limits
    options: Options
    is_answered: bool = False


class Worker:
    """Its methods are for the one thread that reads commands. `give_up` is called if a model that is needed fails."""

    def __init__(self, write_line: Callable[[str], None], give_up: Callable[[], None]) -> None:
        self._write_line, self._give_up, self._lock = write_line, give_up, threading.Lock()
        self._executor, self._thinker = concurrent.futures.ThreadPoolExecutor(1), Thinker()
        self._search: _Search | None = None
        self._latest: Options | None = None
        self._last_answer: concurrent.futures.Future[None] | None = None
        self._failure: Exception | None = None

    def say(self, *lines: str) -> None:
        """Writes whole lines, from any thread."""
        with self._lock:
            for line in lines:
                self._write_line(line)

    def preload(self, options: Options) -> None:
        """Starts to load a model before it is needed, as a host may not wait for that until the clock runs."""
        self._latest = options

        def load() -> None:
            if options is self._latest and not self._failure:
                with contextlib.suppress(Exception):  # It is told once the model is needed, unless it is replaced.
                    self._thinker.prepare(options)

        self._executor.submit(load)

    def answer_isready(self, options: Options) -> None:
        """At once during a search, as the protocol asks, and otherwise when the model is loaded."""
        search = self._search
        if search and not search.is_answered:
            waits_for_host = search.limits.holds_answer and not search.limits.may_answer.is_set()
            if waits_for_host or search.options.player() == options.player():
                self.say("readyok")
                return
        self._once_loaded(options, lambda: self.say("readyok"))

    def go(self, board: chess.Board | None, limits: Limits, options: Options) -> None:
        """Starts a search, which ends in `bestmove`."""
        self.stop()  # A host that starts a search on top of another has given up waiting for that one.
        search = self._search = _Search(limits, options)

        def answer() -> None:
            try:
                info, best = self._thinker.think(board, limits, options, self.say)
            except Exception as error:  # Whatever went wrong, the host is still waiting for its answer.
                info, best = Decision([info_string(error)])
            if limits.holds_answer:
                self.say(*info)
                limits.may_answer.wait()
            search.is_answered = True  # Before the host can see it, and send its next command.
            self.say(*info, f"bestmove {best}")  # Again after pondering, as hosts drop what came before `ponderhit`.

        self._once_loaded(options, answer)

    def stop(self) -> None:
        """Ends the search, if there is one."""
        if self._search:
            self._search.limits.stop()

    def ponder_hit(self) -> None:
        """Turns pondering into a search on the clock."""
        if self._search:
            self._search.limits.ponder_hit()

    def close(self) -> None:
        """Waits for the answers that are owed, but not for a preload. Raises OneplyError if it gave up."""
        if self._search and self._search.limits.holds_answer:
            self.stop()
        if self._last_answer:
            concurrent.futures.wait([self._last_answer])
        self._executor.shutdown(wait=False, cancel_futures=True)
        if self._failure:
            raise OneplyError(str(self._failure) or type(self._failure).__name__) from self._failure

    def _once_loaded(self, options: Options, answer: Callable[[], None]) -> None:
        def load_and_answer() -> None:
            if self._failure:
                return
            try:
                self._thinker.prepare(options)
            except Exception as error:  # Hosts notice an engine that exits, but wait for one that has no move.
                self._failure = error
                self._give_up()
                self.say(info_string(error))
            else:
                answer()

        self._last_answer = self._executor.submit(load_and_answer)
