"""The mix of positions for a round, and those that no round may see."""

import collections
import itertools
import random
from collections import Counter
from collections.abc import Iterator, Sequence

import chess

from oneply.board.pgn import UnusableGameError
from oneply.core.errors import OneplyError
from oneply.core.wording import list_reasons
from oneply.data_gen.job import LABELLED, Source
from oneply.data_gen.sources import PuzzleRow
from oneply.distil.inputs import Bookmarks, Reader
from oneply.distil.lessons import STRIDE, Kind, Lesson, endgames, lessons_in, own_games
from oneply.play.player import Player

# The model has far more to learn from puzzles, but in them every tactic works. Mostly puzzles never won more games.
SHARES: dict[Kind, float] = {"endgames": 0.05, "games": 0.2, "own games": 0.57, "puzzles": 0.18}
OPENING_PLIES = 16
_RECENT_OPENINGS = 4096
_HELD_OUT_STRIDE = 3


class Syllabus:
    def __init__(self, sources: Sequence[Source], bookmarks: Bookmarks, tables: Sequence[str]) -> None:
        self.bookmarks, self.skipped = bookmarks, Counter[str]()
        self._tables = tables
        self._openings = collections.deque([chess.Board()], _RECENT_OPENINGS)
        self._streams = {
            kind: self._stream(Reader(files, bookmarks, self.skipped), files)
            for kind, files in by_kind(sources).items()
        }

    def begin_round(self, student: Player, seed: str) -> None:
        self._rng = random.Random(seed)
        self._streams["own games"] = own_games(student, self._openings, self._rng)

    def choose(self, count: int) -> Iterator[Lesson]:
        """About `count` lessons. The share of an input that was not given goes to the others."""
        each = count / sum(SHARES[kind] for kind in (*self._streams, "endgames"))
        yield from endgames(self._rng, self._tables, round(each * SHARES["endgames"]))
        for kind, stream in self._streams.items():
            yield from itertools.islice(stream, round(each * SHARES[kind]))

    def _stream(self, reader: Reader, files: Sequence[Source]) -> Iterator[Lesson]:
        last_used = None
        for entry, passes in reader:
            last_used = passes if last_used is None else last_used
            if passes > last_used + STRIDE:
                break
            try:
                lessons, held_out = lessons_in(entry, passes, self.skipped)
            except UnusableGameError as reason:
                self.skipped[str(reason)] += 1
                continue
            if lessons and not held_out:
                last_used = passes
                if isinstance(entry, PuzzleRow):  # Another puzzle teaches more than the rest of this one.
                    lessons = [lessons[0], self._rng.choice([lessons[1], *lessons[1:]])]
                self._openings += [each.board for each in lessons if each.board.ply() < OPENING_PLIES]
                yield from lessons
        raise OneplyError(
            f"Found nothing to train on in {files[0].location} ({list_reasons(self.skipped)}). Is it the right file?"
        )


def by_kind(sources: Sequence[Source]) -> dict[Kind, list[Source]]:
    files: dict[Kind, list[Source]] = {}
    for source in sources:
        if source.kind in (*LABELLED, "evaluations"):
            raise OneplyError(
                f"{source.location} is labelled already. Give it to `oneply generate`, and train on that."
            )
        files.setdefault("puzzles" if source.kind == "puzzles" else "games", []).append(source)
    return files


def held_out_lessons(sources: Sequence[Source], count: int) -> dict[Kind, list[Lesson]]:
    """Up to `count` of each kind, from the first held-out games and puzzles. Openings stay free for training."""

    def first_pass(files: Sequence[Source]) -> Iterator[Lesson]:
        for entry, _ in Reader(files, {}, Counter()).passes(1):
            try:
                lessons, held_out = lessons_in(entry, 0, Counter(), _HELD_OUT_STRIDE)
            except UnusableGameError:
                continue
            if held_out:
                yield from (
                    each
                    for each in lessons
                    if each.is_solution or (each.kind == "games" and each.board.ply() >= OPENING_PLIES)
                )

    return {kind: list(itertools.islice(first_pass(files), count)) for kind, files in by_kind(sources).items()}
