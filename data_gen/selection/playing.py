"""The stage in which workers play the student's games and the endgames. Each unit has its own seed."""

import contextlib
import dataclasses
import functools
import hashlib
import math
import random

import chess
import msgspec
import numpy as np

from oneply.board.pgn import RawGame, UnusableGameError, is_test_game, replay
from oneply.board.syzygy import Tablebase
from oneply.data_gen.chunks import load_chunk
from oneply.data_gen.extract import unlabelled
from oneply.data_gen.job import Job
from oneply.data_gen.selection.endgames import endgame_positions
from oneply.data_gen.selection.mix import marked
from oneply.data_gen.selection.own_games import own_positions
from oneply.data_gen.sorted_files import write_sorted
from oneply.data_gen.stage import Stage
from oneply.data_gen.teacher import load_described
from oneply.datasets.positions import Positions
from oneply.play.player import Player

_UNITS_IN_A_SMALL_JOB = 64
_FEWEST_POSITIONS, _MOST_POSITIONS = 1000, 20_000  # Of a unit: enough games to fill a batch, and a few minutes' worth.
_OPENING_PLIES = 16
_POSITIONS_AN_OPENING = 25


@dataclasses.dataclass
class Play(Stage):
    title = "Playing"
    subfolder = "played"

    job: Job
    chunks: list[str]  # Of people's games, from whose openings the student plays on.
    own_positions: int
    endgame_positions: int

    @property
    def units(self) -> range:
        positions = self.own_positions + self.endgame_positions
        size = min(max(positions / _UNITS_IN_A_SMALL_JOB, _FEWEST_POSITIONS), _MOST_POSITIONS)
        return range(math.ceil(positions / size))

    @property
    def needs_cpu_workers(self) -> bool:
        return bool(self.job.student)

    @functools.cached_property
    def _student(self) -> Player | None:
        return load_described(self.job.student, "student") if self.job.student else None

    def run(self, unit: int) -> None:
        rng, parts = random.Random(self._seed(unit)), []
        if self._student and (count := self._share(self.own_positions, unit)):
            starts = self._openings(unit, count // _POSITIONS_AN_OPENING + 1, rng) or [chess.Board()]
            boards = own_positions(self._student, starts, count, np.random.default_rng(rng.getrandbits(64)))
            parts.append(marked(unlabelled(boards), "own games"))
        self.stop_if_abandoned()
        with contextlib.closing(Tablebase(self.job.syzygy)) if self.job.syzygy else contextlib.nullcontext() as tables:
            boards = endgame_positions(self._student, tables, self._share(self.endgame_positions, unit), rng)
        parts.append(marked(unlabelled(boards), "endgames"))
        played = Positions.concatenate(parts)
        splits = [played.regrouped(), Positions.concatenate([])]
        write_sorted(self.folder, self.unit_name(unit), splits, {"seen": len(played)})

    def _seed(self, unit: int) -> bytes:
        """Jobs that follow each other get other games and endings."""
        weights = self.job.student and self.job.student["weights_sha256"]
        marks = sorted((key, mark.entries, mark.passes) for key, mark in self.job.start.items())
        return hashlib.sha256(msgspec.json.encode([weights, marks, unit])).digest()

    def _share(self, positions: int, unit: int) -> int:
        return (positions + unit) // len(self.units)

    def _openings(self, unit: int, count: int, rng: random.Random) -> list[chess.Board]:
        entries = load_chunk(self.folder, self.chunks[unit % len(self.chunks)]).entries if self.chunks else []
        openings = []
        for entry in rng.sample(entries, min(count, len(entries))):
            if not isinstance(entry, RawGame):
                continue
            with contextlib.suppress(UnusableGameError):
                game = replay(entry, lambda board: board.copy(stack=False), until_null_move=True)
                if game.observed and not is_test_game(game.final, entry.tags.get("fen", "")):
                    openings += game.observed[:_OPENING_PLIES]
        return rng.sample(openings, min(count, len(openings)))
