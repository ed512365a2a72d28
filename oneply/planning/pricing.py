"""`oneply plan --preset`: what labelling and training would cost, for a run that the user describes."""

import dataclasses
import time
from collections.abc import Mapping
from typing import Any

from oneply.core.errors import OneplyError, log, require_positive
from oneply.core.progress import console
from oneply.data_gen.cost import games_labelled, typical_cost
from oneply.data_gen.job import LABEL_PRESETS, LabelPreset
from oneply.planning.accelerators import MOST_DEVICES
from oneply.planning.budget import Budget
from oneply.planning.compiler import compile_step, peak_bytes, stepper_on
from oneply.planning.roofline import Program
from oneply.planning.training import DAY, TrainingCost, Workload
from oneply.storage.files import require_new
from oneply.storage.places import Location, writing
from oneply.train.config import RECIPES, preset_named, resolve_config
from oneply.train.scaling_law import MOST_EPOCHS

_MODELLED = ("bytes_a_device", "fits", "step_seconds", "utilisation", "training_days")
_EXTRAPOLATED = ("positions", "epochs", "label_core_hours", "label_days", "dataset_bytes")


def price_run(
    preset: str,
    budget: Budget,
    *,
    games: int,
    labels: LabelPreset,
    settings: Mapping[str, Any] | None = None,
    compiled: bool = False,
    hlo: Location | None = None,
) -> dict[str, Any]:
    require_positive(games=games)
    if hlo and not compiled:
        raise OneplyError("--hlo saves the compiled program. Add --compile.")
    if hlo:
        require_new(hlo)
    labelling = typical_cost(games, LABEL_PRESETS[labels])
    label_days = labelling.cpu_hours / budget.cores / 24 if budget.cores else None
    workload = budget.workload(resolve_config(preset, settings=settings), labelling.positions)
    training, of_program = _compiled(workload, hlo) if compiled else (workload.estimated(), {})
    if training.epochs and training.epochs > MOST_EPOCHS:
        log.warning(
            "This run would go through its data %s times. After about %d, a model mostly learns it by heart. "
            "Label more --games, or take fewer --steps.",
            f"{training.epochs:,.1f}",
            MOST_EPOCHS,
        )
    figures = {
        "preset": preset_named(preset),
        **budget.described(),
        **dataclasses.asdict(training),
        "usable_bytes_a_device": budget.accelerator and budget.accelerator.usable_bytes,
        **of_program,
        "games": games,
        "labels": labels,
        "positions": labelling.positions,
        "label_core_hours": labelling.cpu_hours,
        "label_days": label_days,
        "dataset_bytes": labelling.bytes,
    }
    if budget.days:
        figures["within_days"] = _within_days(budget, workload, training, labels, label_days or 0)
    return figures | {"compiled": compiled, "modelled": [*_MODELLED, *_EXTRAPOLATED]}


def _compiled(workload: Workload, hlo: Location | None) -> tuple[TrainingCost, dict[str, float]]:
    devices, kind = workload.machine.devices, workload.kind
    if not kind:
        raise OneplyError("--compile builds the step for an NVIDIA GPU. Leave it out with --devices cpu.")
    stepper = stepper_on(workload.config, devices, kind)
    console.print(f"Compiling the step for {devices} x {kind.name}, which may take a minute or two.")
    started = time.process_time()
    step = compile_step(stepper)
    seconds, text = time.process_time() - started, step.as_text() or ""
    if hlo:
        with writing(hlo, replace=False) as file:
            file.write(text.encode())
    cost = Program(text).cost(kind, devices, workload.width_shares())
    training = workload.given(peak_bytes(step), cost.seconds)
    return training, {"kernels": round(cost.kernels), "compile_cpu_seconds": seconds}


def _within_days(
    budget: Budget, workload: Workload, training: TrainingCost, labels: LabelPreset, label_days: float
) -> dict[str, object]:
    """Labelling and training share the days, so each gets what the other, as planned, leaves."""
    assert budget.days and training.step_seconds and training.steps and training.training_days
    for_training = max(budget.days - label_days, 0)
    for_labelling = max(budget.days - training.training_days, 0)
    steps = int(for_training * DAY / training.step_seconds)
    large = {name: dataclasses.replace(workload, config=resolve_config(name)) for name in RECIPES if name[0].isdigit()}
    return {
        "days": budget.days,
        "steps": steps,
        "share_of_run": steps / training.steps,
        "devices_needed": _devices_needed(workload, for_training) if budget.accelerator else None,
        "presets": [name for name, each in large.items() if _finishes(each, for_training)],
        "games": budget.cores and games_labelled(24 * for_labelling * budget.cores, LABEL_PRESETS[labels]),
    }


def _finishes(workload: Workload, days: float) -> bool:
    if workload.config.recipe.batch_size % workload.machine.devices:
        return False
    cost = workload.estimated()
    return bool(cost.fits is not False and cost.training_days and cost.training_days <= days)


def _devices_needed(workload: Workload, days: float) -> int | None:
    """The least power of two. There may be none, since a fixed batch leaves many devices little to do."""
    for count in (2**power for power in range(MOST_DEVICES.bit_length())):
        if _finishes(dataclasses.replace(workload, machine=workload.machine._replace(devices=count)), days):
            return count
    return None
