"""The fixed features on a CPU, as programs of their own that every model and run shares.

Optimising one takes some twenty seconds. So a first answer comes from a program that compiles in three, and runs
several times as slowly. Both give the same numbers to the bit, but for the rounding of a rated model's context.
"""

import concurrent.futures
import functools
import threading

import jax
import jax.numpy as jnp
import numpy as np

from oneply.board.context import CONTEXT_FIELDS
from oneply.board.tokens import BOARD_TOKENS, Boards
from oneply.model.features.records import BoardFeatures, Features, FeatureSet, MoveFeatures
from oneply.model.programs import Program
from oneply.model.runtime import FULL_COMPILE, LIGHT_COMPILE, QUICK_COMPILE, CompilerOptions

ROW_MOVES = 48  # Nineteen positions in twenty fit. The others take several rows.
BATCH_ROWS = 8  # So few stay within the processor's cache.
_PATIENCE = 400  # Rows that are answered slowly before optimising is thought to pay.
# On one row, the full optimiser gains nothing.
_OPTIONS: dict[int, CompilerOptions] = {1: LIGHT_COMPILE, BATCH_ROWS: FULL_COMPILE}


class FeaturePrograms:
    """For one set of features: an optimised program for one row and another for a batch, and a quick one for a row."""

    def __init__(self, wanted: FeatureSet, is_rated: bool) -> None:
        self._wanted, self._is_rated = wanted, is_rated
        self._lock, self._compiler = threading.Lock(), concurrent.futures.ThreadPoolExecutor(1)
        self._optimised: dict[int, concurrent.futures.Future[Program]] = {}
        self._not_cached: set[int] = set()
        self._quick: Program | None = None
        self._slow_rows = {1: 0, BATCH_ROWS: 0}

    def __call__(self, boards: Boards, actions: np.ndarray, context: np.ndarray | None) -> list:
        """A tile for `joined`, from any thread. Any number of rows but `BATCH_ROWS` goes one at a time."""
        context = None if context is None else context.astype(np.int16)
        inputs, rows = (boards.astype(np.uint8), actions.astype(np.int16), context), len(boards)
        program = self._ready(rows) if rows in _OPTIONS else None
        if program:
            return program(*inputs)
        for_one = self._ready(1, counts=False) if rows > 1 else None
        if not for_one and rows < BATCH_ROWS and self._is_built(BATCH_ROWS):  # Padding costs less than compiling.
            padded = jax.tree.map(lambda each: np.resize(each, (BATCH_ROWS, *each.shape[1:])), inputs)
            return jax.tree.map(lambda each: np.asarray(each)[:rows], self(*padded))
        for_one = for_one or self._quick_program()
        by_row = [for_one(*jax.tree.map(lambda each, row=row: each[row : row + 1], inputs)) for row in range(rows)]
        return jax.tree.map(lambda *each: np.concatenate(each), *by_row)

    def optimise(self, rows: int) -> "concurrent.futures.Future[Program]":
        """Begins at once, for a caller who knows that it will pay."""
        with self._lock:
            return self._optimising(rows)

    def _optimising(self, rows: int) -> "concurrent.futures.Future[Program]":
        if rows not in self._optimised:
            self._optimised[rows] = self._compiler.submit(self._program, rows, _OPTIONS[rows])
        return self._optimised[rows]

    def _ready(self, rows: int, *, counts: bool = True) -> Program | None:
        """A batch waits for its program once that is due. A single row never does, as a clock may be running."""
        with self._lock:
            if rows not in self._optimised and rows not in self._not_cached:
                self._load_optimised(rows)
            self._slow_rows[rows] += rows * counts
            if self._slow_rows[rows] > _PATIENCE:
                self._optimising(rows)
            future = self._optimised.get(rows)
        return future.result() if future and (rows > 1 or future.done()) else None

    def _is_built(self, rows: int) -> bool:
        return rows in self._optimised and self._optimised[rows].done()

    def _load_optimised(self, rows: int) -> None:
        program = Program.load(self._identity(rows, _OPTIONS[rows]))
        if program:
            self._optimised[rows] = concurrent.futures.Future()
            self._optimised[rows].set_result(program)
        else:
            self._not_cached.add(rows)

    def _quick_program(self) -> Program:
        with self._lock:
            self._quick = self._quick or self._program(1, QUICK_COMPILE)
            return self._quick

    def _identity(self, rows: int, options: CompilerOptions) -> object:
        return self._wanted, self._is_rated, rows, options

    def _program(self, rows: int, options: CompilerOptions) -> Program:
        def compute(*inputs: jax.Array) -> Features:
            from oneply.model.features.inputs import compute_features  # A cached program needs none of that code.

            return compute_features(self._wanted, *inputs)

        identity, moves = self._identity(rows, options), ROW_MOVES if self._wanted.moves else 1
        context = np.zeros((rows, CONTEXT_FIELDS), np.int16) if self._is_rated else None
        inputs = (np.zeros((rows, BOARD_TOKENS), np.uint8), np.zeros((rows, moves), np.int16), context)
        return Program.load(identity) or Program.compile(identity, compute, inputs, options)


feature_programs = functools.cache(FeaturePrograms)


def joined(tiles: list[list[list]], rows: int, moves: int) -> Features:
    """The first `rows` and `moves` of some tiles, which lie in rows and columns. JAX can trace it."""

    def across(*parts: jax.Array) -> jax.Array:
        return jnp.concatenate(parts, axis=1)[:, :moves]

    bands = [[band[0][0], jax.tree.map(across, *(of_moves for _, of_moves in band))] for band in tiles]
    board, of_moves = jax.tree.map(lambda *parts: jnp.concatenate(parts)[:rows], *bands)
    return Features(BoardFeatures(*board), MoveFeatures(*of_moves) if of_moves else None)
