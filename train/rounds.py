"""The loop of rounds that `distil`, `human train`, `human personalise` and `selfplay` share.

Each of them is a `Method`, which supplies the data for a round and the scores of its result.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

import msgspec

from oneply.core.allocator import keep_freed_memory
from oneply.core.errors import OneplyError, UnfinishedError
from oneply.core.settings import Settings, convert_stored
from oneply.datasets.exclusions import Exclusions
from oneply.model.kept_out import guarded_by, require_still_excluded
from oneply.model.loading import SHIPPED, load_model
from oneply.model.model import Model
from oneply.model.model_file import write_model_file
from oneply.model.spec import model_of
from oneply.storage.claims import Claim, claim_folder, occupied
from oneply.storage.places import Location, Place, remove, writing
from oneply.train.config import MAY_CHANGE, Recipe, TrainConfig, merged, require_checkpoint_path, settings_of
from oneply.train.loop import Feed, Request
from oneply.train.run import printable
from oneply.train.start import resolve_start
from oneply.train.training import TrainResult, run_training

MODEL = "model.oneply"
_PLANNED = ("steps", "minutes", "seed", "decay_share")  # Anew for each round.
_MOST_OF_THE_START = 0.25


@dataclasses.dataclass(frozen=True)
class Round:
    data: Sequence[Location]
    config: TrainConfig
    run: Place
    model: Place  # Where the result goes.
    exclusions: Exclusions
    spent: Sequence[Place] = ()  # Removed once the result is there.
    feed: Feed | None = None
    meanwhile: Callable[[], AbstractContextManager] = nullcontext  # Is entered while the round trains.


class Method(Protocol):
    def start(self, model: Model | None) -> Model:
        """Takes up the work from `model`, or from nothing, and returns the model to train."""

    def next_round(self, model: Model) -> Round | None:
        """Makes the data, or finds what an interrupted call made. Returns None when the work is done."""

    def score(self, trained: Model, result: TrainResult) -> dict[str, Any]:
        """Scores the round's model, and returns the provenance for its file."""


class Folder(Protocol):
    @property
    def place(self) -> Place: ...

    @property
    def overrides(self) -> Mapping[str, Any]:
        """The user's."""

    def start_or_continue(self, claim: Claim) -> tuple[Model | None, object]:
        """The model to go on from, and its name. Refuses a folder that holds other work."""

    def note_begun(self) -> None:
        """Is called once the method has accepted its settings."""

    def recorded(self, provenance: dict[str, Any]) -> dict[str, Any]:
        """`provenance`, with what the folder needs to recognise a model as its own."""


def run_rounds(folder: Folder, method: Method, exclusions: Exclusions) -> None:
    keep_freed_memory()
    require_checkpoint_path(folder.place)
    with claim_folder(folder.place) as claim:
        start, name = folder.start_or_continue(claim)
        if start:
            require_still_excluded(guarded_by(start), exclusions.records, name)
        model = method.start(start)
        folder.note_begun()

        while planned := method.next_round(model):
            # If the round has begun, its stored settings win over the new plan, but for those that may change.
            changes = {name: each for name, each in folder.overrides.items() if name.startswith(MAY_CHANGE)}
            resolved = resolve_start(planned.run, parent=model, overrides=changes, usual=settings_of(planned.config))
            config, request = resolved.config, Request(feed=planned.feed, exclusions=planned.exclusions)
            with planned.meanwhile():
                result = run_training(planned.data, planned.run, dataclasses.replace(resolved, preset=None), request)
            if result.interrupted:
                raise UnfinishedError

            model = load_model(planned.run, averaged=_prefers_average(config.recipe, result.step))
            model.provenance = folder.recorded(method.score(model, result))
            write_model_file(model, planned.model)
            for place in planned.spent:
                remove(place)


def _prefers_average(recipe: Recipe, steps: int) -> bool:
    """The moving average stands in for a decay of the learning rate, unless it still holds much of the round's start.

    >>> constant = Recipe(steps=2000, batch_size=64, learning_rate=0.01, average_decay=0.997)
    >>> _prefers_average(constant, 100), _prefers_average(constant, 2000)
    (False, True)
    """
    share_of_start = recipe.average_decay**steps
    return bool(recipe.average_decay) and not recipe.decay_share and share_of_start < _MOST_OF_THE_START


class _Begun(msgspec.Struct):
    """What a `ModelFolder` adds to its method's record."""

    started_from: str | None = None
    preset: str | None = None
    overrides: dict[str, Any] = {}


@dataclasses.dataclass
class ModelFolder:
    """Its `model.oneply` is replaced after each round, and is all that continuing needs."""

    place: Place
    key: str  # Of the method's record in the model's provenance.
    own_paths: Sequence[str]  # What those of its other files start with. The first is for unfinished work.
    init_from: Location | None
    preset: str | None  # Once the work is continued, these two include what earlier calls chose.
    overrides: Mapping[str, Any]
    last_recipe: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # As overrides, if it is to go on.
    _started_from: str | None = None

    def start_or_continue(self, claim: Claim) -> tuple[Model | None, object]:
        path = self.place / MODEL
        if not path.exists():
            claim.require_unused(MODEL, *self.own_paths)
            if self._first_call.exists():
                begun, init_from = msgspec.json.decode(self._first_call.read_bytes(), type=tuple[_Begun, str | None])
                self.init_from = self.init_from or init_from
                self._adopt_earlier_settings(begun)
            first = model_of(self.init_from) if self.init_from else None
            self._started_from = first.sha256 if first else None
            return first, self.init_from
        model = load_model(path)
        record = model.provenance.get(self.key)
        if not isinstance(record, dict):
            raise occupied(self.place)
        begun = convert_stored(record, _Begun, where=path)
        if self.preset in (None, begun.preset):
            recipe = convert_stored(model.provenance.get("recipe", {}), dict, where=path)
            self.last_recipe = {f"recipe.{name}": each for name, each in recipe.items() if name not in _PLANNED}
        self._adopt_earlier_settings(begun)
        # A shipped model changes between releases, so its name is not checked.
        named = self.init_from if self.init_from not in SHIPPED else None
        if named and model_of(named).sha256 not in (model.sha256, self._started_from):
            raise OneplyError(f"{self.place} was not started from {named}. Leave out --init-from, or write elsewhere.")
        return model, path

    @property
    def _first_call(self) -> Place:
        """Holds what was asked for, until there is a model to record it."""
        return self.place / f"{self.own_paths[0]}settings.json"

    def note_begun(self) -> None:
        if not (self.place / MODEL).exists():
            init_from = printable(self.init_from) if self.init_from else None
            with writing(self._first_call) as file:
                file.write(msgspec.json.encode([_Begun(None, self.preset, dict(self.overrides)), init_from]))

    def _adopt_earlier_settings(self, begun: _Begun) -> None:
        has_new_network = self.preset not in (None, begun.preset)
        kept = {
            key: each for key, each in begun.overrides.items() if not (has_new_network and key.startswith("model."))
        }
        self._started_from, self.preset = begun.started_from, self.preset or begun.preset
        self.overrides = merged(kept, self.overrides)

    def recorded(self, provenance: dict[str, Any]) -> dict[str, Any]:
        begun = _Begun(self._started_from, self.preset, dict(self.overrides))
        return provenance | {self.key: provenance[self.key] | msgspec.to_builtins(begun)}


@dataclasses.dataclass(frozen=True)
class SettingsFolder:
    """Its `settings.json` says what was asked for, and it keeps a copy of the first model."""

    place: Place
    work: str
    settings: Settings
    first: Model
    latest: Place  # The model to go on from. In a new folder, this is where the first is kept.
    overrides: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def start_or_continue(self, claim: Claim) -> tuple[Model | None, object]:
        claim.store_or_check_work(self.work, self.settings)
        if not self.latest.exists():
            write_model_file(self.first, self.latest)
        return load_model(self.latest), self.latest

    def note_begun(self) -> None:
        """Its settings are stored already."""

    def recorded(self, provenance: dict[str, Any]) -> dict[str, Any]:
        return provenance


def first_model(init_from: Location, kept: Place, exclusions: Exclusions) -> Model:
    """For a `SettingsFolder`. A shipped model changes between releases, so the copy that was `kept` comes first."""
    model = model_of(kept if init_from in SHIPPED and kept.exists() else init_from)
    require_still_excluded(guarded_by(model), exclusions.records, init_from)
    return model
