"""`oneply plan`: labelling and training, from a preset and a description of the machines."""

import dataclasses
import time
from collections.abc import Mapping
from typing import Any

from oneply.board.pgn import TEST_SHARE
from oneply.core.errors import OneplyError, require_positive
from oneply.core.progress import console
from oneply.data_gen.cost import JobCost, typical_cost
from oneply.data_gen.job import LABEL_PRESETS, MEAN_MOVES, LabelPreset
from oneply.planning.accelerators import MOST_DEVICES, Accelerator, parse_devices
from oneply.planning.compiler import compile_step, peak_bytes, stepper_on
from oneply.planning.roofline import Program
from oneply.planning.training import DAY, TrainingCost, Workload
from oneply.storage.files import require_new
from oneply.storage.places import Location, writing
from oneply.train.config import RECIPES, TrainConfig, preset_named, resolve_config
from oneply.train.sizing import Machine

_MODELLED = ("bytes_a_device", "fits", "step_seconds", "utilisation", "training_days")
_EXTRAPOLATED = ("positions", "epochs", "label_core_hours", "label_days", "dataset_bytes")


def plan_run(
    preset: str,
    devices: str,
    *,
    games: int,
    labels: LabelPreset,
    cores: int | None = None,
    days: float | None = None,
    settings: Mapping[str, Any] | None = None,
    compiled: bool = False,
    hlo: Location | None = None,
) -> dict[str, object]:
    require_positive(games=games, cores=cores, days=days)
    if hlo and not compiled:
        raise OneplyError("--hlo saves the compiled program. Add --compile.")
    if hlo:
        require_new(hlo)
    count, kind = parse_devices(devices)
    labelling = typical_cost(games, LABEL_PRESETS[labels])
    workload = _workload(resolve_config(preset, settings=settings), count, kind, labelling)
    training, of_program = _compiled(workload, kind, hlo) if compiled else (workload.estimated(), {})
    figures = {
        "preset": preset_named(preset),
        "device": kind.name,
        **dataclasses.asdict(training),
        "usable_bytes_a_device": kind.usable_bytes,
        **of_program,
        "games": games,
        "labels": labels,
        "positions": labelling.positions,
        "label_core_hours": labelling.cpu_hours,
        "label_days": labelling.cpu_hours / cores / 24 if cores else None,
        "dataset_bytes": labelling.bytes,
    }
    if days:
        figures["within_days"] = _within(days, workload, training, cores, labels)
    return figures | {"compiled": compiled, "modelled": [*_MODELLED, *_EXTRAPOLATED]}


def _workload(config: TrainConfig, count: int, kind: Accelerator, labelling: JobCost) -> Workload:
    positions = round(labelling.positions * (1 - TEST_SHARE))
    return Workload(config, Machine(kind.platform, count, kind.usable_bytes), kind, positions, MEAN_MOVES)


def _compiled(workload: Workload, kind: Accelerator, hlo: Location | None) -> tuple[TrainingCost, dict[str, float]]:
    devices = workload.machine.devices
    stepper = stepper_on(workload.config, devices, kind)
    console.print(f"Compiling the step for {devices} x {kind.name}, which may take a minute or two.")
    started = time.process_time()
    step = compile_step(stepper)
    seconds, text = time.process_time() - started, step.as_text() or ""
    if hlo:
        with writing(hlo, replace=False) as file:
            file.write(text.encode())
    cost = Program(text).cost(kind, devices, workload.width_shares())
    return workload.given(peak_bytes(step), cost), {"kernels": round(cost.kernels), "compile_cpu_seconds": seconds}


def _within(
    days: float, workload: Workload, training: TrainingCost, cores: int | None, labels: LabelPreset
) -> dict[str, object]:
    """What the devices could train in that time, and what the cores could label in as long."""
    assert training.step_seconds is not None and training.steps is not None
    steps = int(days * DAY / training.step_seconds)
    on_these = {name: dataclasses.replace(workload, config=resolve_config(name)) for name in RECIPES}
    return {
        "days": days,
        "steps": steps,
        "share_of_run": steps / training.steps,
        "devices_needed": _devices_needed(workload, days),
        "presets": [name for name, each in on_these.items() if name[0].isdigit() and _finishes(each, days)],
        "games": _games_labelled(24 * days * cores, labels) if cores else None,
    }


def _finishes(workload: Workload, days: float) -> bool:
    if workload.config.recipe.batch_size % workload.machine.devices:
        return False
    cost = workload.estimated()
    return bool(cost.fits and cost.training_days and cost.training_days <= days)


def _devices_needed(workload: Workload, days: float) -> int | None:
    """The least power of two. There may be none, since a fixed batch leaves many devices little to do."""
    for count in (2**power for power in range(MOST_DEVICES.bit_length())):
        if _finishes(dataclasses.replace(workload, machine=workload.machine._replace(devices=count)), days):
            return count
    return None


def _games_labelled(core_hours: float, labels: LabelPreset) -> int:
    games = 1
    for _ in range(5):  # A game's cost falls only slowly with their number, so this soon settles.
        games = max(int(games * core_hours / typical_cost(games, LABEL_PRESETS[labels]).cpu_hours), 1)
    return games
