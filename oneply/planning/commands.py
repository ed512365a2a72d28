"""The command lines that carry out a recommendation, and those that would check its law."""

import dataclasses
import math
import shlex
from collections.abc import Iterable, Mapping, Sequence

from oneply.planning.accelerators import GPUS_A_HOST
from oneply.planning.budget import Budget
from oneply.planning.candidates import BEST_FEATURES, NETWORKS, START_SECONDS, Candidate, step_cost
from oneply.planning.cpu import MOST_CORES
from oneply.train.scaling_law import MOST_EPOCHS

_DATA, _RUN, _MODEL, _SWEEP, _LAW = "data/plan", "runs/plan", "plan.oneply", "runs/law", "law.json"
_CORES_A_JOB, _CORES_A_GPU = 16, 8
_CHECK_SECONDS, _CHECK_SIZES, _CHECK_WARMUP_STEPS = 3600, 3, 20
_CHECK_LENGTHS = (1 / 9, 1 / 3, 1)  # As shares of the longest run.
_FEWEST_CHECK_STEPS = 1000  # Of the longest run, so that the shortest still learns.


def commands_to_run(chosen: Candidate, budget: Budget, inputs: Sequence[str]) -> list[str]:
    generate = ["oneply", "generate", *inputs, "--out", _DATA, "--labels", chosen.labels, "--max-games", chosen.games]
    # Minutes keep to the days, whatever the real speed. The steps only keep faster devices from too many epochs.
    minutes = chosen.most_training_minutes
    most_steps = min(int(chosen.steps * MOST_EPOCHS / chosen.epochs), 2**31 - 1)
    train = [_DATA, "--out", _RUN, "--preset", chosen.preset, "--batch-size", chosen.batch_size]
    train += ["--minutes", round(minutes) if minutes >= 10 else round(minutes, 1), "--steps", most_steps]
    return [
        _line([*generate, *_label_workers(budget)]),
        _line([*_train_launcher(budget), *train, *_set_flags(chosen.settings)]),
        _line(["oneply", "export", _RUN, "--to", _MODEL]),
    ]


def commands_to_check(chosen: Candidate, budget: Budget) -> list[str]:
    """A sweep of about an hour on one host, over the chosen network and those below it, and the law from it."""
    largest = max(NETWORKS.index(chosen.preset), _CHECK_SIZES - 1)
    presets = NETWORKS[largest + 1 - _CHECK_SIZES : largest + 1]
    host = dataclasses.replace(budget, devices=min(budget.devices, GPUS_A_HOST))
    seconds = _CHECK_SECONDS - _CHECK_SIZES * START_SECONDS

    batch_size = math.ceil(chosen.batch_size / host.devices) * host.devices
    while True:
        step_seconds = sum(step_cost(preset, batch_size, host).step_seconds or 0 for preset in presets)
        steps = seconds / step_seconds / sum(_CHECK_LENGTHS)
        if steps >= _FEWEST_CHECK_STEPS or batch_size % (2 * host.devices):
            break
        batch_size //= 2
    longest = min(steps * batch_size, chosen.samples)
    positions = ",".join(f"{float(f'{longest * share:.2g}'):.0f}" for share in _CHECK_LENGTHS)

    settings = {f"model.{name}": value for name, value in BEST_FEATURES.items()}
    sweep = ["oneply", "sweep", _DATA, "--out", _SWEEP, "--batch-size", batch_size]
    sweep += ["--vary", f"preset={','.join(presets)}", "--vary", f"positions={positions}"]
    sweep += _set_flags(settings | {"recipe.warmup_steps": _CHECK_WARMUP_STEPS})
    return [_line(sweep), _line(["oneply", "compare", _SWEEP, "--law", _LAW])]


def _label_workers(budget: Budget) -> list[object]:
    assert budget.cores
    if budget.cores <= MOST_CORES:
        return ["--workers", budget.cores]
    return ["--slurm", "--jobs", budget.cores // _CORES_A_JOB, "--workers", _CORES_A_JOB]


def _train_launcher(budget: Budget) -> list[object]:
    if not budget.accelerator or budget.devices <= GPUS_A_HOST:
        return ["oneply", "train"]
    if budget.accelerator.platform == "tpu":
        return ["oneply", "train", "--distributed"]
    nodes = [f"--nodes={budget.devices // GPUS_A_HOST}", f"--ntasks-per-node={GPUS_A_HOST}"]
    return ["sbatch", *nodes, f"--gpus-per-node={GPUS_A_HOST}", f"--cpus-per-task={_CORES_A_GPU}", "slurm/train.sbatch"]


def _set_flags(settings: Mapping[str, object]) -> list[str]:
    return [word for name, value in settings.items() for word in ("--set", f"{name}={str(value).lower()}")]


def _line(words: Iterable[object]) -> str:
    return shlex.join(map(str, words))
