"""Many labelled positions, each with all its moves, as a few flat arrays."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np
from jaxtyping import Int16, UInt8

from oneply.board.tokens import BOARD_TOKENS, Boards, identities, identity_hashes, scramble

_BY_MOVE = ("actions", "scores", "visits", "depths")


@dataclasses.dataclass(frozen=True)
class Positions:
    """Position i owns the next `counts[i]` entries of `actions`, `scores`, `visits` and `depths`."""

    boards: Boards
    counts: UInt8[np.ndarray, " positions"]
    actions: Int16[np.ndarray, " action_values"]
    scores: Int16[np.ndarray, " action_values"]
    context: Int16[np.ndarray, "positions fields"] | None = None  # Of people's moves: see `oneply.board.context`.
    visits: Int16[np.ndarray, " action_values"] | None = None  # Of the search that chose a move in self-play.
    origins: UInt8[np.ndarray, " positions"] | None = None  # Until they are labelled: see `oneply.data_gen.selection`.
    depths: Int16[np.ndarray, " action_values"] | None = None  # Until then too, of the scores that the input had.

    @classmethod
    def from_columns(cls, columns: Mapping[str, np.ndarray]) -> Self:
        return cls(**{field.name: columns[field.name] for field in dataclasses.fields(cls) if field.name in columns})

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if not (columns := [part.columns() for part in parts if len(part)]):
            return cls(np.empty((0, BOARD_TOKENS), np.uint8), np.empty(0, np.uint8), *np.empty((2, 0), np.int16))
        return cls.from_columns({name: np.concatenate([each[name] for each in columns]) for name in columns[0]})

    def columns(self) -> dict[str, np.ndarray]:
        every = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {name: column for name, column in every.items() if column is not None}

    def __len__(self) -> int:
        return len(self.boards)

    @functools.cached_property
    def offsets(self) -> np.ndarray:
        """Where each position's moves start, and then where the last one's end."""
        return np.concatenate([[0], np.cumsum(self.counts, dtype=np.int64)])

    def moves_of(self, position: int) -> slice:
        return slice(self.offsets[position], self.offsets[position + 1])

    def between(self, start: int, stop: int) -> Self:
        stop = min(stop, len(self))
        return self._select(slice(start, stop), slice(self.offsets[start], self.offsets[stop]))

    def take(self, indices: np.ndarray) -> Self:
        counts = self.counts[indices].astype(np.int64)
        moves = np.repeat(self.offsets[indices] - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
        return self._select(indices, moves)

    def _select(self, rows: slice | np.ndarray, moves: slice | np.ndarray) -> Self:
        return self.from_columns(
            {name: column[moves if name in _BY_MOVE else rows] for name, column in self.columns().items()}
        )

    def hashes(self) -> np.ndarray:
        """What orders and mixes stored positions. The context counts, so that the visits to an opening spread out."""
        hashes = identity_hashes(self.boards)
        for word in () if self.context is None else np.ascontiguousarray(self.context).view("<u8").T:
            hashes = scramble(hashes ^ word)
        return hashes

    def regrouped(self) -> Self:
        """In hash order: each position once, with the first clocks and each move's deepest or else first score.

        People's moves all stay, as how often a move is played is what they teach.
        """
        if self.context is not None:
            return self.take(np.argsort(self.hashes(), kind="stable"))
        _, first, group = np.unique(identities(self.boards), return_index=True, return_inverse=True)
        return self._merged(first, group)

    def joined(self) -> Self:
        """As `regrouped`, but in order of first appearance, and positions whose clocks differ stay apart."""
        keys = np.ascontiguousarray(self.boards).view(f"V{BOARD_TOKENS}").ravel()
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        return self._merged(first, group).take(np.argsort(first))

    def _merged(self, first: np.ndarray, group: np.ndarray) -> Self:
        owners = np.repeat(group, self.counts)
        keys = owners << 16 | self.actions
        if self.depths is None:
            _, kept = np.unique(keys, return_index=True)
        else:
            deepest_first = np.argsort(-self.depths, kind="stable")
            kept = deepest_first[np.unique(keys[deepest_first], return_index=True)[1]]
        counts = np.bincount(owners[kept], minlength=len(first)).astype(np.uint8)
        return dataclasses.replace(self._select(first, kept), counts=counts, context=None, visits=None)


def in_blocks(parts: Iterable[Positions], size: int) -> Iterator[Positions]:
    """The same positions in the same order, `size` at a time. Only the last block may be shorter."""
    rest = Positions.concatenate([])
    for part in parts:
        pending = Positions.concatenate([rest, part])
        whole = len(pending) - len(pending) % size
        yield from (pending.between(start, start + size) for start in range(0, whole, size))
        rest = pending.between(whole, len(pending))
    if len(rest):
        yield rest


def pad_rows(flat: np.ndarray, counts: np.ndarray, width: int) -> np.ndarray:
    """One row of `width` for each position: its entries of `flat`, then zeros."""
    rows = np.zeros((len(counts), width), flat.dtype)
    rows[np.arange(width) < counts[:, None]] = flat
    return rows
