"""Which test sets a run keeps out, and which of them its model can claim never to have seen."""

import dataclasses

import msgspec
import numpy as np

from oneply.board.tokens import COUNTER_TOKENS, MOVE_NUMBER, Boards
from oneply.core.errors import OneplyError
from oneply.datasets.exclusions import Exclusion, Exclusions, describe, missing_from, read_sets
from oneply.model.kept_out import guarded_by, never_seen_by, require_still_excluded
from oneply.storage.places import Location, locate
from oneply.train.start import Start
from oneply.train.training_data import TrainingData

OPENING_MOVES = 5


def kept_out_of_run(out: Location, start: Start, data: TrainingData, named: Exclusions) -> Exclusions:
    """Those that are `named`, the validation set, any that every dataset was made without, and the parent's."""
    own = Exclusions.union([named, *([data.validation.exclusions] if data.validation else []), data.made_without()])
    if start.begun:
        return _as_begun(out, start.begun.excluded, named, own)
    parent = None if not start.parent or start.parent.is_untrained else start.parent
    inherited = guarded_by(parent) if parent else Exclusions()
    require_still_excluded(inherited, own.records, start.parent_name or "The model")
    # A test set may hold the position after 1. e4, which a model of people must learn to answer.
    is_rated = start.config.model.rated
    passed_on = [msgspec.structs.replace(each, after_opening=is_rated) for each in inherited.records]
    every = Exclusions.of([*own.records, *passed_on], {**inherited.sets, **own.sets})
    unseen = never_seen_by(parent) if parent else None

    def is_always_out(record: Exclusion) -> bool:
        hashes = every.sets.get(record.fingerprint)
        if record.after_opening or (hashes is None and start.config.recipe.mirror):  # Mirroring may then make one.
            return False
        if unseen is None or not missing_from(unseen.records, [record]):
            return True
        return hashes is not None and bool(unseen.holds_hashes(hashes).all())

    records = tuple(msgspec.structs.replace(each, always=is_always_out(each)) for each in every.records)
    return dataclasses.replace(every, records=records)


def _as_begun(out: Location, recorded: list[Exclusion] | None, named: Exclusions, own: Exclusions) -> Exclusions:
    if recorded is None:
        return named
    if added := missing_from(recorded, named.records):
        raise OneplyError(
            f"{out} was started without excluding {describe(added)}.\n"
            "Leave out that --exclude to continue it, or write somewhere else."
        )
    stored = Exclusions.of(recorded, {**own.sets, **read_sets(locate(out))})
    if missing := missing_from(own.records, stored.without_positions):
        raise OneplyError(f"{out} was started with {describe(missing)} excluded. Repeat that --exclude to continue it.")
    return stored


def to_pass_over(kept_out: Exclusions, data: TrainingData, named: Exclusions) -> Exclusions:
    """What the pipeline must pass over: those sets, all that is `named`, and the datasets' test splits."""
    wholly = Exclusions.of((each for each in kept_out.records if not each.after_opening), kept_out.sets)
    later = Exclusions.of((each for each in kept_out.records if each.after_opening), kept_out.sets)
    hashes = wholly.including([named.hashes, *data.test_hashes()]).hashes
    exclusions = _SparingOpenings(hashes=hashes, later=later) if later.records else Exclusions(hashes=hashes)
    if all(exclusions.holds(block.boards).all() for block in data.training_blocks()):
        raise OneplyError("Every position to train on is excluded or held out. Name other data.")
    return exclusions


@dataclasses.dataclass(frozen=True)
class _SparingOpenings(Exclusions):
    later: Exclusions = dataclasses.field(default_factory=Exclusions)  # They are kept out only after the opening.

    def holds(self, boards: Boards) -> np.ndarray:
        is_opening = (boards[:, None, MOVE_NUMBER] == COUNTER_TOKENS[: OPENING_MOVES + 1]).all(axis=2).any(axis=1)
        return super().holds(boards) | (self.later.holds(boards) & ~is_opening)
