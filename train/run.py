"""A run's folder: its settings, and Orbax checkpoints of the whole training state."""

from collections.abc import Sequence

import msgspec
import orbax.checkpoint as ocp

from oneply.model.checkpoints import (
    CHECKPOINTS,
    FORMAT_VERSION,
    RUN_FILE,
    CheckpointRecord,
    damaged_checkpoint,
    read_record,
    saved_steps,
)
from oneply.model.config import ModelConfig
from oneply.storage.claims import Claim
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
        self, claim: Claim, config: TrainConfig, data: Sequence[DataUsed], initial_weights: str | None
    ) -> None:
        self.folder = claim.folder
        claim.keep_to(
            RUN_FILE,
            RunFile(FORMAT_VERSION, config.model, config.recipe, list(data), initial_weights, config.hardware),
            has_begun=bool(saved_steps(self.folder)),
            may_change=["hardware"],
            before_writing=lambda: wait_for_hosts("checked"),
        )
        wait_for_hosts("claimed")
        options = ocp.CheckpointManagerOptions(max_to_keep=config.saving.keep, cleanup_tmp_directories=True)
        self._manager = ocp.CheckpointManager(str(self.folder / CHECKPOINTS), options=options)
        self.saved_step: int | None = self._manager.latest_step()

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
        self._manager.save(
            step, args=ocp.args.Composite(record=ocp.args.JsonSave(msgspec.to_builtins(record)), **items), force=True
        )
        self.saved_step = step

    def wait(self) -> None:
        self._manager.wait_until_finished()

    def close(self) -> None:
        self._manager.close()
