"""A run as `compare` sees it: its settings, its cost and its last figures."""

import dataclasses
import os
from typing import Any

import msgspec

from oneply.core.errors import OneplyError
from oneply.model.arithmetic import training_flops
from oneply.model.checkpoints import read_record, saved_steps
from oneply.model.network import count_parameters
from oneply.storage.places import locate
from oneply.train.config import flattened
from oneply.train.held_out import USUAL_MOVES
from oneply.train.own_code import Outputs, OwnCode, computes_the_same
from oneply.train.run import RunFile, printable, stored_run
from oneply.train.training_log import read_rows


@dataclasses.dataclass(frozen=True)
class RunSummary:
    run: str
    settings: dict[str, Any]  # All of them, by dotted name.
    step: int  # Of the last row of its log.
    finished: bool
    seconds: float | None
    parameters: int | None  # None for a user's network whose run did not count them, as are the FLOPs.
    positions: int  # Seen so far, with repeats.
    flops: float | None  # Of training's matrix products, without padding.
    losses: dict[str, float]  # `loss` and its terms, in the last row.
    held_out: dict[str, float]  # The last figures, with their `step`.


def read_runs(names: list[str]) -> tuple[dict[str, RunSummary], dict[str, list[dict]]]:
    """Each one's summary, and its log."""
    summaries, logs, stored = dict[str, RunSummary](), dict[str, list[dict]](), list(map(_run_file, names))
    for name, run_file, own_code in zip(names, stored, _name_own_code(stored), strict=True):
        summaries[printable(name)], logs[printable(name)] = _read_run(name, run_file, own_code)
    return summaries, logs


def are_scored_alike(runs: list[RunSummary]) -> bool:
    scored = [each for each in runs if each.held_out]
    sources = {each.settings["validation"] or each.settings["data.fingerprint"] for each in scored}
    return len(sources) <= 1 and len({each.held_out.get("positions") for each in scored}) <= 1


def _run_file(name: str) -> RunFile:
    if os.path.isfile(name) or not (stored := stored_run(name)):
        raise OneplyError(f"{name} is not a run. Name folders that `oneply train --out` wrote.")
    return stored


def _name_own_code(runs: list[RunFile]) -> list[dict[str, str]]:
    """A user's loss or network that computes something else than an earlier one of its name becomes `NAME (2)`."""
    versions: dict[object, list[Outputs]] = {}

    def versioned(name: str, inputs: object, outputs: Outputs) -> str:
        known = versions.setdefault((name, inputs), [])
        if not any(computes_the_same(each, outputs) for each in known):
            known.append(outputs)
        number = next(number for number, each in enumerate(known, 1) if computes_the_same(each, outputs))
        return name if number == 1 else f"{name} ({number})"

    names = []
    for run in runs:
        model, code, named = run.model, run.own_code or OwnCode(), {}
        if run.own_loss and code.loss:
            recipe = run.recipe
            terms = tuple(
                map(bool, (recipe.ranking_weight, recipe.policy_weight, recipe.regret_weight, recipe.from_visits))
            )
            inputs = (
                model.bins,
                model.target,
                model.has_policy,
                model.one_move_an_example,
                terms,
                repr(sorted(model.extra.items())),
            )
            named["own_loss"] = versioned(run.own_loss, inputs, code.loss)
        if model.network and code.network:
            named["model.network"] = versioned(model.network, model, code.network)
        if code.gradient_transformation:
            named["recipe.optimizer"] = versioned("own", model, code.gradient_transformation)
        names.append(named)
    return names


def _read_run(name: str, stored: RunFile, own_code: dict[str, str]) -> tuple[RunSummary, list[dict]]:
    """Its log's rows come with their places on every axis."""
    folder = locate(name)
    model, batch, steps = stored.model, stored.recipe.batch_size, saved_steps(folder)
    record = read_record(folder, steps[-1]) if steps else None
    usual = batch * (1 if model.one_move_an_example else USUAL_MOVES)
    moves = record.action_values / steps[-1] if record else usual
    parameters, a_step = _size_and_flops(stored, batch, moves)
    rows, seconds = [], 0.0
    for row in read_rows(folder):
        seconds = row.get("seconds", seconds)  # A row of held-out figures follows one that has the time.
        cost = {"positions": row["step"] * batch} | ({"flops": row["step"] * a_step} if a_step else {})
        rows.append(row | cost | {"seconds": seconds})
    trained, scored = _last_row(rows, "loss"), _last_row(rows, "held_out/")
    step = trained.get("step", 0)
    summary = RunSummary(
        printable(name),
        _settings(stored) | own_code,
        step,
        bool(record and record.finished),
        trained.get("seconds"),
        parameters,
        step * batch,
        a_step and step * a_step,
        {key: value for key, value in trained.items() if key.startswith("loss")},
        {key.removeprefix("held_out/"): scored[key] for key in scored if key.startswith(("step", "held_out/"))},
    )
    return summary, rows


def _size_and_flops(stored: RunFile, positions: int, moves: float) -> tuple[int | None, float | None]:
    if not stored.model.network:
        return count_parameters(stored.model), training_flops(stored.model, positions, moves)
    cost = stored.own_cost
    return (cost.parameters, cost.training_flops(positions, moves)) if cost else (None, None)


def _last_row(rows: list[dict], prefix: str) -> dict:
    return next((row for row in reversed(rows) if any(key.startswith(prefix) for key in row)), {})


def _settings(stored: RunFile) -> dict[str, Any]:
    origin, sections = stored.origin, {"model": stored.model, "recipe": stored.recipe, "hardware": stored.hardware}
    return {
        "preset": origin.preset,
        "data": " + ".join(origin.data) or None,
        "data.positions": sum(each.examples for each in stored.data),
        "data.fingerprint": " + ".join(each.fingerprint for each in stored.data),
        "validation": stored.validation and stored.validation.fingerprint,
        "excluded": " + ".join(sorted(each.fingerprint for each in stored.excluded or ())) or None,
        "init_from": origin.init_from,
        "initial_weights": stored.initial_weights and stored.initial_weights[:16],
        "own_loss": stored.own_loss,
        **flattened(msgspec.to_builtins(sections)),
        "version": origin.version,
    }
