"""`sweep`: a run for each combination of some settings, here or in Slurm jobs."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

from oneply.core.errors import DivergedError, OneplyError, UnfinishedError, log, require_positive
from oneply.core.progress import console
from oneply.data_gen.runners.slurm import Jobs, Slurm, require_slurm
from oneply.datasets.dataset import open_data
from oneply.model.checkpoints import read_record, saved_steps
from oneply.storage.claims import claim_folder
from oneply.storage.places import Location, Locations, Place, names_of, writing
from oneply.train.combinations import Combination, Varied, combinations
from oneply.train.comparison import Comparison, compare_runs
from oneply.train.config import merged, read_overrides, require_checkpoint_path
from oneply.train.losses import OwnLoss
from oneply.train.optimizer import OwnOptimizer
from oneply.train.start import resolve_start
from oneply.train.training import train_model

_DIVERGED = "diverged.txt"
_ATTEMPTS = 3  # In a row, of Slurm jobs that end with no new checkpoint.
_SLURM_CORES = 4


@dataclasses.dataclass(frozen=True)
class _Run:
    data: Sequence[str]
    out: Place
    options: dict[str, Any]  # Of `train_model`.

    @property
    def saved_step(self) -> int:
        return max(saved_steps(self.out), default=0)

    @property
    def has_ended(self) -> bool:
        step = self.saved_step
        return (self.out / _DIVERGED).exists() or bool(step and read_record(self.out, step).finished)

    def train(self) -> bool:
        """False if a signal stopped it. A rate that is too high is a result, and no reason to stop the others."""
        try:
            return not train_model(self.data, self.out, **self.options).interrupted
        except DivergedError as error:
            with writing(self.out / _DIVERGED) as file:
                file.write(f"{error}\n".encode())
            return True


def sweep_runs(
    data: Locations,
    out: Location,
    *,
    vary: Varied,
    preset: str | None = None,
    config: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    init_from: Location | None = None,
    exclude: Locations = (),
    validation: Location | None = None,
    network: type | None = None,
    loss: OwnLoss | None = None,
    optimizer: OwnOptimizer | None = None,
    slurm: Slurm | None = None,
    workers: int | None = None,
    gpus: int | None = None,
) -> Comparison:
    """Trains every combination of some settings. Calling it again continues, and adds any new combinations.

    Args:
        data: As for `train_model`.
        out: The folder for the runs.
        vary: The values of each setting, of `preset`, or of `positions`, which is how many a run trains on.
        preset: For all the runs, as in `train_model`.
        config: The same.
        settings: The same. What is varied overrides them.
        init_from: The same.
        exclude: The same.
        validation: What every run is scored on. By default the first dataset's test split.
        network: Your own class, as in `train_model`.
        loss: Your own function, as in `train_model`.
        optimizer: Your own, as in `train_model`.
        slurm: Train each run in a Slurm job, and wait for them.
        workers: The cores of each Slurm job. By default four.
        gpus: The GPUs of each Slurm job.

    Returns:
        What `compare_runs` gives for the runs.

    Example:
        oneply.sweep_runs("data/fast", "runs/widths", preset="tiny", vary={"model.width": [32, 64], "seed": [0, 1]})
    """
    require_positive(workers=workers, gpus=gpus)
    require_checkpoint_path(out)
    if slurm:
        require_slurm()
    elif workers or gpus:
        raise OneplyError("--workers and --gpus describe Slurm jobs. Add --slurm.")
    wanted, names = combinations(vary), names_of(data)
    shared: dict[str, Any] = {"preset": preset, "settings": read_overrides(config, settings), "init_from": init_from}
    shared |= {
        "exclude": exclude,
        "validation": validation or _first_test_split(names),
        "network": network,
        "loss": loss,
        "optimizer": optimizer,
    }
    with claim_folder(out) as claim:
        runs = [_planned(names, claim.folder / each.name, each, shared) for each in wanted]
        if slurm:
            with Jobs(slurm, cores=workers or _SLURM_CORES, gpus=gpus) as jobs:
                _train_on_slurm(runs, jobs, slurm.jobs)
        # After Slurm this only checks that each finished run has the settings that were asked for.
        for number, run in enumerate(runs, 1):
            console.print(f"Run {number} of {len(runs)}: {run.out.name}")
            if not (run.out / _DIVERGED).exists() and not run.train():
                raise UnfinishedError
            if (run.out / _DIVERGED).exists():
                log.warning("%s diverged: its loss or its weights stopped being finite.", run.out.name)
    return compare_runs([f"{str(out).rstrip('/')}/{run.out.name}" for run in runs])


def _first_test_split(data: Sequence[str]) -> str | None:
    """Or else each run would be scored on as many positions as it could afford."""
    if not data:
        raise OneplyError("Name the data to train on.")
    first = open_data(data[0])
    return data[0] if first.manifest and first.kind == "action_values" and first.count("test") else None


def _planned(data: Sequence[str], out: Place, combination: Combination, shared: dict[str, Any]) -> _Run:
    """Resolves its settings, so that a bad combination is refused before any run is trained."""
    preset, settings = combination.preset or shared["preset"], merged(shared["settings"], combination.settings)
    try:
        start = resolve_start(parent=shared["init_from"], preset=preset, overrides=settings, network=shared["network"])
    except OneplyError as error:
        raise OneplyError(f"{combination.name}: {error}") from None
    if combination.positions:
        settings = merged(settings, {"recipe.steps": math.ceil(combination.positions / start.config.recipe.batch_size)})
    return _Run(data, out, shared | {"preset": preset, "settings": settings})


def _train_on_slurm(runs: Sequence[_Run], jobs: Jobs, most_at_once: int) -> None:
    """A job that is cancelled, or reaches its time limit, is followed by one that continues its run."""
    console.print(f"Training in up to {most_at_once} Slurm jobs. Logs are in {jobs.folder}")
    waiting = [index for index, run in enumerate(runs) if not run.has_ended]
    running: dict[int, str] = {}
    tried_from: dict[int, list[int]] = {index: [] for index in waiting}  # The steps at which its jobs began.
    while waiting or running:
        for index in jobs.ended(running, jobs.queued()):
            job, run = running.pop(index), runs[index]
            if run.has_ended:
                console.print(f"{run.out.name} has ended. {len(waiting) + len(running)} runs are left.")
            elif tried_from[index].count(run.saved_step) >= _ATTEMPTS:
                raise jobs.failure(job)
            else:
                waiting.insert(0, index)
        while waiting and len(running) < most_at_once:
            index = waiting.pop(0)
            tried_from[index].append(runs[index].saved_step)
            running[index] = jobs.submit(runs[index].train)
        jobs.pause()
