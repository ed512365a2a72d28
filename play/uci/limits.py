"""What a `go` command allows: which moves, how long, and when the answer may be given."""

import itertools
import math
import re
import threading
import time

import chess

from oneply.board.context import UNKNOWN

_MOVES_TO_COME = 30
_SAFETY_SECONDS = 0.03  # One batch of leaves, and the way back to the host.
_NUMBER = re.compile(r"-?[0-9]{1,20}")  # A longer one is as good as no limit.


class Limits:
    """`stop` and `ponder_hit` come from another thread than the search."""

    def __init__(self, words: list[str], turn: chess.Color, overhead_ms: int) -> None:
        numbers = {name: int(text) for name, text in itertools.pairwise(words) if _NUMBER.fullmatch(text)}
        self.moves = words[words.index("searchmoves") + 1 :] if "searchmoves" in words else []
        self.nodes = numbers.get("nodes", math.inf)
        self.depth = numbers.get("depth")
        self.holds_answer = "infinite" in words or "ponder" in words
        self.may_answer = threading.Event()
        allowed = float(numbers.get("movetime", math.inf))
        side = "w" if turn == chess.WHITE else "b"
        left = numbers.get(f"{side}time")
        self.clock = UNKNOWN if left is None else max(left, 0) // 1000
        if left is not None:
            share = left / max(numbers.get("movestogo", _MOVES_TO_COME), 1) + 0.7 * numbers.get(f"{side}inc", 0)
            allowed = min(allowed, share, left / 2)
        self._seconds = (allowed - overhead_ms) / 1000 - _SAFETY_SECONDS
        self._deadline = math.inf if self.holds_answer else time.monotonic() + self._seconds

    def is_over(self) -> bool:
        """Whether the time is up, or `stop` has come."""
        return time.monotonic() >= self._deadline

    def ponder_hit(self) -> None:
        """The expected move was played, so the clock starts."""
        self._deadline = min(self._deadline, time.monotonic() + self._seconds)
        self.may_answer.set()

    def stop(self) -> None:
        """Ends the search, and lets it answer."""
        self._deadline = -math.inf
        self.may_answer.set()
