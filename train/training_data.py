"""The data that a run trains on."""

from collections.abc import Iterator, Sequence

import numpy as np

from oneply.board.tokens import identity_hashes
from oneply.core.errors import OneplyError, log
from oneply.core.progress import progress
from oneply.datasets.dataset import Data, Part, open_data
from oneply.datasets.exclusions import Exclusions, missing_from
from oneply.datasets.positions import Positions
from oneply.eval.labelled_positions import with_all_moves
from oneply.storage.hub import is_on_hub
from oneply.storage.places import Location, is_local
from oneply.train.config import TrainConfig
from oneply.train.run import DataUsed
from oneply.train.validation import Validation

_SAMPLE = 1024


class TrainingData:
    def __init__(
        self, locations: Sequence[Location], config: TrainConfig, validation: Validation | None = None
    ) -> None:
        self.validation = validation
        model, self._all = config.model, [open_data(location) for location in locations]
        for data in self._all:
            _require_fit(data, config)
        self.parts: list[Part] = [part for data in self._all for part in data.parts("train") if len(part)]
        self.datasets = len(self._all)
        self.examples = sum(map(len, self.parts))
        if not self.examples:
            raise OneplyError("There are no positions to train on. Name a dataset or a .bag file that has some.")
        self.is_remote = not all(is_local(data.location) or is_on_hub(data.location) for data in self._all)
        # Self-play and `personalise` make datasets without settings, and score the result themselves.
        self.is_from_user = any(not data.manifest or data.manifest.settings for data in self._all)
        self.moves_each = float(self.parts[0].read(0, _SAMPLE).counts.mean())
        if self.moves_each < 2 and not model.one_move_an_example:
            log.warning(
                "This data gives one move a position, so the shared form gains nothing. "
                "`oneply generate` regroups a whole set of .bag shards by position."
            )
        if len(engines := {used.engine for used in self.used()}) > 1:
            log.warning("These labels come from %s, whose scores differ in scale.", " and ".join(sorted(engines)))

    def used(self) -> list[DataUsed]:
        return [
            DataUsed(data.manifest.engine if data.manifest else "unknown", data.count("train"), data.fingerprint())
            for data in self._all
        ]

    def label_presets(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (data.label_preset() for data in self._all))))

    def made_without(self) -> Exclusions:
        """The test sets that `generate` kept out of every dataset."""
        each = [data.made_without() for data in self._all]
        common = [record for record in each[0].records if not any(missing_from(o.records, [record]) for o in each)]
        return Exclusions.of(common, Exclusions.union(each).sets)

    def training_blocks(self) -> Iterator[Positions]:
        return (block for data in self._all for block in data.blocks("train"))

    def test_hashes(self) -> Iterator[np.ndarray]:
        """`generate` keeps one dataset's splits apart. People's moves are held out by the game, openings and all."""
        if self.validation:
            yield self.validation.exclusions.hashes
        distinct = list({data.fingerprint(): data for data in self._all}.values())
        if len(distinct) == 1 and distinct[0].manifest and distinct[0].manifest.settings:
            return
        split = [data for data in distinct if data.manifest and data.kind == "action_values"]
        with progress("Reading the test splits", sum(data.count("test") for data in split)) as bar:
            for block in (block for data in split for block in data.blocks("test")):
                yield identity_hashes(block.boards)
                bar.advance(len(block))

    def held_out(self, count: int) -> Positions:
        """The validation set, or else the start of the first test split that has any. A `.bag` has none."""
        if self.validation:
            return self.validation.positions
        splits = (data.parts("test") for data in self._all if data.manifest)
        pieces = []
        for part in next(filter(None, splits), []):
            if count > 0 and len(part):
                pieces.append(part.read(0, count))
                count -= len(pieces[-1])
        return with_all_moves(Positions.concatenate(pieces))


def _require_fit(data: Data, config: TrainConfig) -> None:
    """Action values of ours serve every target. Other data serves only its own."""
    model = config.model
    if model.rated != (data.kind == "human_moves"):
        raise OneplyError(
            f"{data.location} holds {data.kind.replace('_', ' ')}. "
            "--preset human takes the data of `oneply human prepare`, and nothing else does."
        )
    if config.recipe.from_visits != (data.kind == "self_play"):
        raise OneplyError(
            f"{data.location} holds {data.kind.replace('_', ' ')}. "
            "--set recipe.from_visits=true takes the data of `oneply selfplay`, and nothing else does."
        )
    if data.manifest is None and data.target != model.target:
        raise OneplyError(
            f"{data.location} holds {data.target} records, but the model's target is {model.target}. "
            f"Add --set model.target={data.target}."
        )
