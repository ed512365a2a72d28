"""Positions that are kept out of training, and the record of them that datasets, runs and models carry."""

import dataclasses
import hashlib
from collections.abc import Iterable, Mapping
from typing import Self

import msgspec
import numpy as np

from oneply.board.tokens import Boards, identity_hashes
from oneply.core.errors import OneplyError
from oneply.core.settings import convert_stored

PROVENANCE_KEY = "excluded"


class Exclusion(msgspec.Struct, frozen=True):
    """One `--exclude`. It is known by its positions, so the file may move, be renamed or change its format."""

    name: str  # Without its folder.
    positions: int
    fingerprint: str


@dataclasses.dataclass(frozen=True)
class Exclusions:
    records: tuple[Exclusion, ...] = ()
    hashes: np.ndarray = dataclasses.field(default_factory=lambda: np.empty(0, np.uint64))  # Distinct, and sorted.

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.hashes.astype("<u8").tobytes()).hexdigest()[:16]

    def including(self, hashes: Iterable[np.ndarray]) -> Self:
        """With further positions, which get no record."""
        return dataclasses.replace(self, hashes=np.unique(np.concatenate([self.hashes, *hashes])))

    def holds(self, boards: Boards) -> np.ndarray:
        if not len(self.hashes):
            return np.zeros(len(boards), bool)
        hashes = identity_hashes(boards)
        return self.hashes.take(np.searchsorted(self.hashes, hashes), mode="clip") == hashes


def missing_from(present: Iterable[Exclusion], wanted: Iterable[Exclusion]) -> list[Exclusion]:
    known = {each.fingerprint for each in present}
    return [each for each in wanted if each.fingerprint not in known]


def describe(exclusions: Iterable[Exclusion]) -> str:
    return " and ".join(f"{each.name} ({each.positions:,} positions)" for each in exclusions) or "nothing"


def require_still_excluded(provenance: Mapping[str, object], kept_out: Iterable[Exclusion], name: object) -> None:
    """Refuses to train a model further, unless all that was kept out of it stays out."""
    recorded = convert_stored(provenance.get(PROVENANCE_KEY, []), list[Exclusion], where=name)
    if missing := missing_from(kept_out, recorded):
        raise OneplyError(
            f"{name} was trained without {describe(missing)}. Keep it unseen: name it with --exclude again.\n"
            "Or, to give up testing on it, start from a copy made by `oneply export --forget-exclusions`."
        )
