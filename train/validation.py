"""The positions of `train --validation`, which are the same for every run."""

import dataclasses
import hashlib
import os

import msgspec

from oneply.core.errors import OneplyError
from oneply.datasets.positions import Positions
from oneply.eval.metrics import read_test_positions, with_all_moves
from oneply.storage.places import Location
from oneply.train.config import TrainConfig
from oneply.train.held_out import MOST_POSITIONS


class ValidationRecord(msgspec.Struct, frozen=True):
    """Names the positions by their content, so that the file may move."""

    positions: int
    fingerprint: str


@dataclasses.dataclass(frozen=True)
class Validation:
    positions: Positions

    @property
    def record(self) -> ValidationRecord:
        content = b"".join(column.tobytes() for column in self.positions.columns().values())
        return ValidationRecord(len(self.positions), hashlib.sha256(content).hexdigest()[:16])


def read_validation(location: Location, config: TrainConfig) -> Validation:
    """The first of the positions that `metrics` would score."""
    if config.model.rated:
        raise OneplyError("--validation holds action values, which a model of people does not predict. Leave it out.")
    wanted, pieces = config.logging.held_out_positions or MOST_POSITIONS, list[Positions]()
    for block in read_test_positions(os.fspath(location)).blocks:
        for start in range(0, len(block), MOST_POSITIONS):
            pieces.append(with_all_moves(block.between(start, start + MOST_POSITIONS)))
            if sum(map(len, pieces)) >= wanted:
                return Validation(Positions.concatenate(pieces).between(0, wanted))
    if not len(positions := Positions.concatenate(pieces)):
        raise OneplyError(f"No position of {location} has a label for every legal move. Name a test set.")
    return Validation(positions)
