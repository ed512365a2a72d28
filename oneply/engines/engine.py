"""A UCI engine in a process of its own, read line by line with a deadline on every wait."""

import contextlib
import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from oneply.board.values import centipawn_score, mate_score, to_scores
from oneply.core.errors import OneplyError

_START_SECONDS = 60
_OPTION = re.compile(r"^option name (.+?) type (\w+)(?:.* min (-?\d+) max (-?\d+))?", re.MULTILINE)
_SCORE = re.compile(r"^info (?!string).*?\bscore (cp|mate) (-?\d{1,9})\b")
_OTHER_LINE = re.compile(r"\bmultipv (?![01]\b)")
_OUTCOMES = re.compile(r"\bwdl (\d{1,4}) (\d{1,4}) (\d{1,4})\b")
_FAULT = re.compile(rb"\nerror (.*)\n")  # Leela prints that and keeps running, but will give no answer.
_FARTHEST_MATE = 500


class EngineError(OneplyError):
    """The engine died, hung or gave an unusable answer. Its process is gone."""


class Engine:
    """Engines quit when their input closes, so one does not outlive even a killed owner."""

    def __init__(self, command: Sequence[str], options: Mapping[str, object] | None = None) -> None:
        self.name = command[0]
        try:
            # In a session of its own, so that Ctrl-C reaches only the owner and is not taken for a crash.
            self._process = subprocess.Popen(
                command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            raise EngineError(f"Cannot start the engine {command[0]}: {error.strerror}. Check its path.") from None
        assert self._process.stdin
        assert self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self._readable = select.poll()
        self._readable.register(self._output, select.POLLIN)
        greeting = self.ask("uci", "uciok", _START_SECONDS)
        if match := re.search(r"^id name (.+)", greeting, re.MULTILINE):
            self.name = match[1].strip()
        self.option_ranges = {
            name.lower(): range(int(low), int(high) + 1) if low else None
            for name, _, low, high in _OPTION.findall(greeting)
        }
        self.configure(options or {})

    def configure(self, options: Mapping[str, object]) -> None:
        lines = [f"setoption name {name} value {value}" for name, value in options.items()]
        self.ask("\n".join([*lines, "isready"]), "readyok", _START_SECONDS)

    def new_game(self) -> None:
        """Forgets earlier searches, on which results otherwise depend."""
        self.ask("ucinewgame\nisready", "readyok", _START_SECONDS)

    def search(self, position: str, limits: str, timeout: float, lines: int | None = None) -> str:
        """All that the engine prints, through its `bestmove` line. `lines` sets MultiPV, for later searches too."""
        setting = f"setoption name MultiPV value {lines}\n" if lines else ""
        return self.ask(f"{setting}position {position}\ngo {limits}", "bestmove", timeout)

    def ask(self, commands: str, last_word: str, timeout: float) -> str:
        """Sends `commands` and returns the output up to a whole line that starts with `last_word`."""
        deadline, marker, output = time.monotonic() + timeout, b"\n" + last_word.encode(), bytearray(b"\n")
        try:
            self._input.write(f"{commands}\n".encode())
            searched = 0
            while (found := output.find(marker, searched)) < 0 or output.find(b"\n", found + 1) < 0:
                searched = max(output.rfind(b"\n"), 0)
                remaining = deadline - time.monotonic()
                if remaining <= 0 or not self._readable.poll(1000 * remaining):
                    raise EngineError(f"{self.name} gave no `{last_word}` in {timeout:g} s. Is it a UCI engine?")
                if not (content := os.read(self._output.fileno(), 1 << 16)):
                    raise BrokenPipeError
                output += content
                if fault := _FAULT.search(output, searched):
                    raise EngineError(
                        f"{self.name} reports an error: {fault[1].decode(errors='replace').strip()[:300]}"
                    )
        except BaseException as error:
            self.close()
            if isinstance(error, BrokenPipeError | ValueError):
                raise EngineError(f"{self.name} exited before `{last_word}`. Is it a working UCI engine?") from None
            raise
        return output.decode(errors="replace")

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._input.close()
        if self._process.returncode is None:
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)  # The whole group, as the command may be a wrapper.
        self._process.wait()
        self._output.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def final_score(output: str) -> int | None:
    """The last score of the best line in the output of `Engine.search`, if there is one. An exact one comes first.

    Engines' centipawns are on scales of their own. So where one also reports wins, draws and losses, their mean counts.
    """
    lines = [line for line in output.split("\n") if _SCORE.search(line) and not _OTHER_LINE.search(line)]
    if not lines:
        return None
    line = next((line for line in reversed(lines) if "bound" not in line), lines[-1])
    kind, amount = _SCORE.findall(line)[0]
    if kind == "mate":
        return mate_score(max(-_FARTHEST_MATE, min(int(amount), _FARTHEST_MATE)))
    if outcomes := _OUTCOMES.search(line):
        wins, draws, losses = map(int, outcomes.groups())
        expected = (wins + draws / 2 + 0.5) / (wins + draws + losses + 1)  # Certainty would read as a mate.
        return int(to_scores(np.array(expected)))
    return centipawn_score(int(amount))


def best_move(output: str) -> str:
    """The move named by the `bestmove` line of `Engine.search`."""
    words = output[output.rindex("\nbestmove") :].split()
    return words[1] if len(words) > 1 else "(none)"
