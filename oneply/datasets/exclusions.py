"""Positions that are kept out of training, and the record of them that datasets, runs and models carry."""

import dataclasses
import hashlib
from collections.abc import Iterable, Mapping
from typing import Self

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from oneply.board.tokens import Boards, identity_hashes
from oneply.core.errors import OneplyError
from oneply.storage.hub import for_many_reads
from oneply.storage.places import Place, exists, open_stored

SETS_FILE = "excluded.safetensors"  # In a dataset or a run.

Sets = Mapping[str, np.ndarray]  # The sorted `identity_hashes` of each exclusion's positions, by its fingerprint.


class Exclusion(msgspec.Struct, frozen=True, omit_defaults=True):
    """One test set. It is known by its positions, so the file may move, be renamed or change its format."""

    name: str  # Without its folder.
    positions: int
    fingerprint: str
    always: bool | None = None  # In a run or a model: whether it has been kept out ever since the weights were random.
    after_opening: bool = False  # Whether it is kept out only after a game's first moves: see `oneply.train.guarding`.


@dataclasses.dataclass(frozen=True)
class Exclusions:
    records: tuple[Exclusion, ...] = ()
    hashes: np.ndarray = dataclasses.field(default_factory=lambda: np.empty(0, np.uint64))  # Distinct, and sorted.
    sets: Sets = dataclasses.field(default_factory=dict)  # Of the records whose positions are known.

    @classmethod
    def of(cls, records: Iterable[Exclusion], sets: Sets) -> Self:
        """Of two records of one set, the first counts."""
        distinct: dict[str, Exclusion] = {}
        for record in records:
            distinct.setdefault(record.fingerprint, record)
        known = {fingerprint: sets[fingerprint] for fingerprint in distinct if fingerprint in sets}
        return cls(tuple(distinct.values()), sets=known).including(known.values())

    @classmethod
    def named(cls, name: str, hashes: Iterable[np.ndarray]) -> Self:
        found = cls().including(hashes)
        record = Exclusion(name, len(found.hashes), found.fingerprint)
        return cls((record,), found.hashes, {record.fingerprint: found.hashes})

    @classmethod
    def union(cls, parts: Iterable["Exclusions"]) -> Self:
        parts = list(parts)
        sets = {fingerprint: hashes for part in parts for fingerprint, hashes in part.sets.items()}
        return cls.of((record for part in parts for record in part.records), sets).including(p.hashes for p in parts)

    @property
    def fingerprint(self) -> str:
        return _fingerprint(self.hashes)

    @property
    def without_positions(self) -> list[Exclusion]:
        return [record for record in self.records if record.fingerprint not in self.sets]

    def including(self, hashes: Iterable[np.ndarray]) -> Self:
        """With further positions, which get no record."""
        return dataclasses.replace(self, hashes=np.unique(np.concatenate([self.hashes, *hashes])))

    def holds(self, boards: Boards) -> np.ndarray:
        return self.holds_hashes(identity_hashes(boards)) if len(self.hashes) else np.zeros(len(boards), bool)

    def holds_hashes(self, hashes: np.ndarray) -> np.ndarray:
        if not len(self.hashes):
            return np.zeros(len(hashes), bool)
        return self.hashes.take(np.searchsorted(self.hashes, hashes), mode="clip") == hashes


def missing_from(present: Iterable[Exclusion], wanted: Iterable[Exclusion]) -> list[Exclusion]:
    known = {each.fingerprint for each in present}
    return [each for each in wanted if each.fingerprint not in known]


def describe(exclusions: Iterable[Exclusion]) -> str:
    return " and ".join(f"{each.name} ({each.positions:,} positions)" for each in exclusions) or "nothing"


def encode_sets(sets: Sets) -> bytes:
    return safetensors.numpy.save(dict(sets))


def decode_sets(content: bytes, where: object) -> Sets:
    try:
        return checked_sets(safetensors.numpy.load(content), where)
    except safetensors.SafetensorError:
        raise _damaged(where) from None


def checked_sets(sets: Sets, where: object) -> Sets:
    if any(_fingerprint(hashes) != fingerprint for fingerprint, hashes in sets.items()):
        raise _damaged(where)
    return sets


def read_sets(folder: Place) -> Sets:
    """Those of a dataset or a run."""
    if not exists(folder / SETS_FILE):
        return {}
    with open_stored(for_many_reads(folder / SETS_FILE), stream=True) as file:
        return decode_sets(file.read(), folder / SETS_FILE)


def _fingerprint(hashes: np.ndarray) -> str:
    return hashlib.sha256(hashes.astype("<u8").tobytes()).hexdigest()[:16]


def _damaged(where: object) -> OneplyError:
    return OneplyError(f"{where} is damaged: its excluded positions do not match their hash. Copy it again.")
