"""The positions of `train --validation`, which are the same for every run."""

import dataclasses
import hashlib

import msgspec

from oneply.board.tokens import identity_hashes
from oneply.core.errors import OneplyError
from oneply.core.progress import progress
from oneply.datasets.exclusions import Exclusions
from oneply.datasets.positions import Positions
from oneply.eval.labelled_positions import read_test_positions, with_all_moves
from oneply.storage.files import file_name
from oneply.storage.places import Location
from oneply.train.config import TrainConfig
from oneply.train.held_out import MOST_POSITIONS


class ValidationRecord(msgspec.Struct, frozen=True):
    """Names the positions by their content, so that the file may move."""

    positions: int
    fingerprint: str


@dataclasses.dataclass(frozen=True)
class Validation:
    positions: Positions  # Those that are scored.
    exclusions: Exclusions  # Of all in the file, so that `metrics` on it stays fair too.

    @property
    def record(self) -> ValidationRecord:
        content = b"".join(column.tobytes() for column in self.positions.columns().values())
        return ValidationRecord(len(self.positions), hashlib.sha256(content).hexdigest()[:16])


def read_validation(location: Location, config: TrainConfig, begun: ValidationRecord | None = None) -> Validation:
    """A run that has `begun` keeps its number of positions."""
    if config.model.rated:
        raise OneplyError("--validation holds action values, which a model of people does not predict. Leave it out.")
    wanted = begun.positions if begun else config.logging.held_out_positions
    if wanted == 0:
        raise OneplyError("With logging.held_out_positions=0 nothing is scored. Leave out that, or --validation.")
    wanted, pieces, hashes = wanted or MOST_POSITIONS, list[Positions](), []
    total, read_blocks, _ = read_test_positions(location)
    with progress("Reading the validation set", total) as bar:
        for block in read_blocks():
            hashes.append(identity_hashes(block.boards))
            for start in range(0, len(block), MOST_POSITIONS):
                if sum(map(len, pieces)) < wanted:
                    pieces.append(with_all_moves(block.between(start, start + MOST_POSITIONS)))
            bar.advance(len(block))
    if not len(positions := Positions.concatenate(pieces)):
        raise OneplyError(f"No position of {location} has a label for every legal move. Name a test set.")
    return Validation(positions.between(0, wanted), Exclusions.named(file_name(location), hashes))
