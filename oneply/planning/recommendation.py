"""`oneply plan` without a preset: the run that a scaling law expects to be strongest within a budget."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from oneply.core.errors import OneplyError, require_positive
from oneply.data_gen.job import LabelPreset
from oneply.planning.accelerators import GPUS_A_HOST
from oneply.planning.budget import Budget
from oneply.planning.candidates import NETWORKS, Candidate, candidate
from oneply.planning.commands import commands_to_check, commands_to_run
from oneply.storage.places import Location
from oneply.train.law_of_runs import load_law
from oneply.train.scaling_law import Law

OUR_LAW = Path(__file__).with_name("law.json")  # From dev/measure_law.sh.
TRUSTED_FACTOR = 10  # How far beyond its runs a law's regret is given.
_LICHESS_GAMES = 5_000_000_000  # It has published more than this.
_MOST_HOSTS = 128


class PaperResult(NamedTuple):
    preset: str
    puzzles: float
    elo: int


# Ruoss et al. 2024, from 530 million positions. docs/paper.md says how to rerun them.
PAPER_RESULTS = (PaperResult("9M", 0.889, 2025), PaperResult("136M", 0.945, 2259), PaperResult("270M", 0.954, 2299))


def recommend_run(
    budget: Budget,
    *,
    inputs: Sequence[str],
    games: int | None = None,
    labels: LabelPreset | None = None,
    law_file: Location | None = None,
) -> dict[str, Any]:
    """`games` is the most that there are to label."""
    require_positive(games=games)
    _require_plannable(budget)
    law = load_law(law_file or OUR_LAW)
    candidates = [each for preset in NETWORKS if (each := candidate(preset, budget, labels, games or _LICHESS_GAMES))]
    if not candidates:
        raise OneplyError("That is too little to train even `tiny` on. Give more --days, or more --games.")
    chosen = min(candidates, key=lambda each: float(law.predict(each.parameters, each.samples)[0]))

    beyond = _extrapolation(law, chosen)
    is_trusted = max(beyond.values()) <= TRUSTED_FACTOR and not _is_far_below(law, chosen)
    regret, low, high = map(float, law.predict(chosen.parameters, chosen.samples))
    recommended = {
        **dataclasses.asdict(chosen),
        "settings": chosen.settings,
        "expected_regret": regret if is_trusted else None,
        "regret_interval": [low, high] if is_trusted else None,
        "commands": commands_to_run(chosen, budget, inputs),
    }
    return {
        **budget.described(),
        "recommended": recommended,
        "law": str(law_file) if law_file else None,
        "extrapolation": beyond,
        "check": None if is_trusted else commands_to_check(chosen, budget),
        "paper": None if is_trusted else [each._asdict() for each in PAPER_RESULTS],
    }


def _require_plannable(budget: Budget) -> None:
    if not budget.days or not budget.cores:
        raise OneplyError("To get a recommendation, give --days and --cores. To price a run, give its --preset.")
    # Across hosts, Slurm starts a process for each GPU, and `train` needs a power of two of them.
    spans_hosts = budget.accelerator and budget.accelerator.platform == "gpu" and budget.devices > GPUS_A_HOST
    if spans_hosts and (budget.devices.bit_count() > 1 or budget.devices > _MOST_HOSTS):
        raise OneplyError(f"Beyond one host, plan for a power of two of GPUs, up to {_MOST_HOSTS}.")


def _extrapolation(law: Law, chosen: Candidate) -> dict[str, float]:
    """As multiples of the most that the law was measured on."""
    return {
        "parameters": chosen.parameters / max(point.parameters for point in law.points),
        "positions": chosen.samples / max(point.positions for point in law.points),
    }


def _is_far_below(law: Law, chosen: Candidate) -> bool:
    fewest_parameters = min(point.parameters for point in law.points)
    fewest_positions = min(point.positions for point in law.points)
    return max(fewest_parameters / chosen.parameters, fewest_positions / chosen.samples) > TRUSTED_FACTOR
