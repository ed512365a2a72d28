"""A run's folder: its settings, and Orbax checkpoints of the whole training state."""

from collections.abc import Sequence

import jax
import msgspec
import orbax.checkpoint as ocp

from oneply.core.settings import decode_stored, encode_stored, require_unchanged
from oneply.model.checkpoints import (
    CHECKPOINTS,
    FORMAT_VERSION,
    RUN_FILE,
    Record,
    damaged_checkpoint,
    read_record,
    saved_steps,
)
from oneply.model.config import ModelConfig
from oneply.storage.claims import require_unused
from oneply.storage.files import Location, locate, writing
from oneply.train.config import Hardware, Recipe, TrainConfig
from oneply.train.devices import wait_for_hosts
from oneply.train.step import State


class DataUsed(msgspec.Struct):
    """Names data by its content and not its path, so that a run can move with its data."""

    engine: str
    examples: int
    fingerprint: str


class RunFile(msgspec.Struct):
    format_version: int
    model: ModelConfig
    recipe: Recipe
    data: list[DataUsed]
    initial_weights: str | None  # Their hash, if the run did not start from random ones.
    hardware: Hardware  # As at the start. It may change.


class Run:
    def __init__(
        self, out: Location, config: TrainConfig, data: Sequence[DataUsed], initial_weights: str | None
    ) -> None:
        self.folder = locate(out)
        self._claim(RunFile(FORMAT_VERSION, config.model, config.recipe, list(data), initial_weights, config.hardware))
        options = ocp.CheckpointManagerOptions(max_to_keep=config.saving.keep, cleanup_tmp_directories=True)
        self._manager = ocp.CheckpointManager(self.folder / CHECKPOINTS, options=options)
        self.saved_step: int | None = self._manager.latest_step()

    def _claim(self, wanted: RunFile) -> None:
        path = self.folder / RUN_FILE
        # Until there is a checkpoint nothing can be lost, so a failed start may be corrected in place.
        is_new = not path.exists() or not saved_steps(self.folder)
        if path.exists():
            stored = decode_stored(path.read_bytes(), RunFile, version=FORMAT_VERSION, where=path)
            if not is_new:
                require_unchanged(msgspec.structs.replace(stored, hardware=wanted.hardware), wanted, where=self.folder)
        else:
            require_unused(self.folder, RUN_FILE)
        wait_for_hosts("checked")
        if is_new and jax.process_index() == 0:
            with writing(path) as file:
                file.write(encode_stored(wanted))
        wait_for_hosts("claimed")

    def record(self) -> Record | None:
        return None if self.saved_step is None else read_record(self.folder, self.saved_step)

    def restore(self, abstract_state: State) -> State:
        """The last checkpoint, laid out as `abstract_state` is, whatever devices wrote it."""
        items = {name: ocp.args.StandardRestore(part) for name, part in abstract_state.items()}
        try:
            return dict(self._manager.restore(self.saved_step, args=ocp.args.Composite(**items)))
        except Exception as error:  # Orbax and TensorStore raise plain Exception among others.
            raise damaged_checkpoint(self.folder / CHECKPOINTS / str(self.saved_step), error) from None

    def save(self, step: int, state: State, record: Record) -> None:
        """Returns once the state is copied. Writing goes on in the background."""
        items = {name: ocp.args.StandardSave(part) for name, part in state.items()}
        self._manager.save(
            step, args=ocp.args.Composite(record=ocp.args.JsonSave(msgspec.to_builtins(record)), **items), force=True
        )
        self.saved_step = step

    def wait(self) -> None:
        self._manager.wait_until_finished()

    def close(self) -> None:
        self._manager.close()
