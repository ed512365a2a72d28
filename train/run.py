"""A run's folder: its settings, and Orbax checkpoints of the whole training state."""

import concurrent.futures
import contextlib
import logging
import os
from collections.abc import Iterator

import msgspec
import orbax.checkpoint as ocp

from oneply.core.errors import OneplyError, is_disk_full
from oneply.core.settings import decode_stored, encode_stored
from oneply.datasets.exclusions import SETS_FILE, Exclusion, Sets, encode_sets
from oneply.model.checkpoint_hashes import last_whole_step, write_hashes
from oneply.model.checkpoints import (
    CHECKPOINTS,
    FORMAT_VERSION,
    RUN_FILE,
    CheckpointRecord,
    damaged_checkpoint,
    forget_listings,
    read_record,
    saved_steps,
)
from oneply.model.config import ModelConfig
from oneply.model.own_cost import NetworkCost
from oneply.storage.claims import Claim
from oneply.storage.places import Location, exists, locate, remove, writing
from oneply.train.config import MAY_CHANGE, Hardware, Logging, Recipe, Saving
from oneply.train.devices import wait_for_hosts
from oneply.train.own_code import OwnCode, computes_the_same
from oneply.train.step import State
from oneply.train.validation import ValidationRecord


def _is_news(record: logging.LogRecord) -> bool:
    """Each of Orbax's threads logs a traceback when the disk is full. `Run` says it once."""
    error = record.exc_info and record.exc_info[1]
    return not (error and is_disk_full(error))


class DataUsed(msgspec.Struct):
    """Names data by its content and not its path, so that a run can move with its data."""

    engine: str
    examples: int
    fingerprint: str


class Origin(msgspec.Struct):
    """How a run was begun, in the user's words. Runs of the first release do not say."""

    preset: str | None = None
    data: list[str] = []
    init_from: str | None = None
    version: str | None = None  # Of oneply.
    credit: str | None = None  # That the licence of the initial weights asks for.
    labels: list[str] = []  # The presets that the data was labelled with.


def printable(name: Location) -> str:
    """A path need not be UTF-8, and JSON must."""
    return os.fsencode(name).decode(errors="replace")


class RunFile(msgspec.Struct):
    format_version: int
    model: ModelConfig
    recipe: Recipe
    data: list[DataUsed]
    initial_weights: str | None  # Their hash, if the run did not start from random ones.
    hardware: Hardware  # As last used, like `saving` and `logging`.
    own_loss: str | None = None  # The name of a user's function.
    origin: Origin = msgspec.field(default_factory=Origin)
    excluded: list[Exclusion] | None = None  # None in the runs of releases that kept no record.
    validation: ValidationRecord | None = None
    saving: Saving | None = None  # These three are None where a release did not store them.
    logging: Logging | None = None
    own_code: OwnCode | None = None
    own_cost: NetworkCost | None = None  # Of a user's network, which `compare` cannot build.


def stored_run(out: Location) -> RunFile | None:
    path = locate(out) / RUN_FILE
    return decode_stored(path.read_bytes(), RunFile, version=FORMAT_VERSION, where=path) if exists(path) else None


def _require_same_validation(stored: RunFile, wanted: RunFile, where: Location) -> None:
    if stored.validation != wanted.validation:
        raise OneplyError(
            f"{where} was started with other validation positions, which it never trains on.\n"
            "Repeat the first command's --validation, if it had one, or write somewhere else."
        )


def _require_same_length(stored: Recipe, wanted: Recipe, where: Location) -> None:
    """Someone who changes only the steps or minutes wants to train further, and is told how."""
    with_wanted_length = msgspec.structs.replace(stored, steps=wanted.steps, minutes=wanted.minutes)
    if stored != wanted and with_wanted_length == wanted:
        limits = {"steps": stored.steps, "minutes": stored.minutes}
        length = " ".join(f"--{name} {value}" for name, value in limits.items() if value is not None)
        raise OneplyError(
            f"{where} was started with {length}, and the schedule of its learning rate depends on its length.\n"
            f"Repeat the first command to continue it. To train further, use --init-from {where} and another --out."
        )


def _require_same_code(stored: OwnCode | None, wanted: OwnCode | None, where: Location) -> None:
    for part in OwnCode.__struct_fields__ if stored and wanted else ():
        if not computes_the_same(getattr(stored, part), getattr(wanted, part)):
            raise OneplyError(
                f"{where} was started with a {part.replace('_', ' ')} that computes something else.\n"
                "Use the code that began it, or write somewhere else."
            )


class Run:
    def __init__(self, claim: Claim, settings: RunFile, excluded: Sets) -> None:
        self.folder, self._is_writer, self._settings = claim.folder, claim.is_writer, settings
        steps = saved_steps(self.folder)
        self._stored = stored_run(self.folder) if steps else None
        if self._stored:
            _require_same_validation(self._stored, settings, self.folder)
            _require_same_length(self._stored.recipe, settings.recipe, self.folder)
        is_new = claim.store_or_check_settings(
            RUN_FILE,
            settings,
            has_begun=bool(steps),
            may_change=[*MAY_CHANGE, "origin", "excluded", "own_code", "own_cost"],
            before_writing=lambda: wait_for_hosts("checked"),
        )
        if self._stored:
            _require_same_code(self._stored.own_code, settings.own_code, self.folder)
        if is_new and excluded and claim.is_writer:
            with writing(self.folder / SETS_FILE) as file:
                file.write(encode_sets(excluded))
        if steps and claim.is_writer:
            whole = last_whole_step(self.folder / CHECKPOINTS, steps)
            for step in steps[steps.index(whole) + 1 :]:  # They are about to be made again.
                remove(self.folder / CHECKPOINTS / str(step))
        wait_for_hosts("claimed")
        forget_listings(self.folder)
        self._hasher = concurrent.futures.ThreadPoolExecutor(1) if claim.is_writer else None
        logging.getLogger("absl").addFilter(_is_news)
        assert settings.saving
        options = ocp.CheckpointManagerOptions(max_to_keep=settings.saving.keep, cleanup_tmp_directories=True)
        self._manager = ocp.CheckpointManager(str(self.folder / CHECKPOINTS), options=options)
        self.saved_step: int | None = self._manager.latest_step()

    def store_changed_settings(self) -> None:
        """So that the next call need not repeat them."""
        if not self._stored or not self._is_writer:
            return
        changed = msgspec.structs.replace(self._stored, **{name: getattr(self._settings, name) for name in MAY_CHANGE})
        if changed != self._stored:
            with writing(self.folder / RUN_FILE) as file:
                file.write(encode_stored(changed))

    def record(self) -> CheckpointRecord | None:
        return None if self.saved_step is None else read_record(self.folder, self.saved_step)

    def restore(self, abstract_state: State) -> State:
        """The last checkpoint, laid out as `abstract_state` is, whatever devices wrote it."""
        items = {name: ocp.args.StandardRestore(part) for name, part in abstract_state.items()}
        try:
            return dict(self._manager.restore(self.saved_step, args=ocp.args.Composite(**items)))
        except Exception as error:  # Orbax and TensorStore raise plain Exception among others.
            raise damaged_checkpoint(self.folder / CHECKPOINTS / str(self.saved_step), error) from None

    def save(self, step: int, state: State, record: CheckpointRecord) -> None:
        """Returns once the state is copied. Writing goes on in the background."""
        items = {name: ocp.args.StandardSave(part) for name, part in state.items()}
        with self._naming_a_full_disk():
            self._manager.save(
                step,
                args=ocp.args.Composite(record=ocp.args.JsonSave(msgspec.to_builtins(record)), **items),
                force=True,
            )
        self.saved_step = step
        if self._hasher:
            self._hasher.submit(self._add_hashes, step)

    def _add_hashes(self, step: int) -> None:
        """Its errors go unseen: `wait` reports a failed save, and a checkpoint without hashes is still of use."""
        self._manager.wait_until_finished()
        write_hashes(self.folder / CHECKPOINTS / str(step))

    def wait(self) -> None:
        with self._naming_a_full_disk():
            self._manager.wait_until_finished()

    def close(self) -> None:
        if self._hasher:
            self._hasher.shutdown()
        with self._naming_a_full_disk():
            self._manager.close()

    @contextlib.contextmanager
    def _naming_a_full_disk(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not is_disk_full(error):
                raise
            raise OneplyError(
                f"Cannot save a checkpoint in {self.folder}: the disk is full. Free some space, and repeat the command."
            ) from None
