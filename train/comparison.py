"""Several runs side by side: the settings that differ, the results and the curves."""

import dataclasses
import os
import statistics
from typing import Any, get_args

import msgspec

from oneply.core.errors import OneplyError, log, unknown
from oneply.eval.plots import require_new_picture
from oneply.model.arithmetic import training_flops
from oneply.model.checkpoints import read_record, saved_steps
from oneply.model.network import count_parameters
from oneply.storage.places import Location, Locations, locate, names_of
from oneply.train.curves import Axis, draw_curves
from oneply.train.held_out import USUAL_MOVES
from oneply.train.own_code import Outputs, OwnCode, computes_the_same
from oneply.train.run import RunFile, printable, stored_run
from oneply.train.sweeps import FrontierPoint, Group, frontier, group_by_seed, mean_curve, spreads
from oneply.train.training_log import read_rows

_PLOTTED_HELD_OUT = ("action_accuracy", "regret", "mean_absolute_error", "move_matching")
_DEFINE_THE_LOSS = (
    *("own_loss", "model.target", "model.bins", "model.mate_share", "model.policy", "recipe.loss"),
    *("recipe.ranking_weight", "recipe.policy_weight", "recipe.regret_weight", "recipe.ranking_temperature"),
)


@dataclasses.dataclass(frozen=True)
class RunSummary:
    run: str
    settings: dict[str, Any]  # All of them, by dotted name.
    step: int  # Of the last row of its log.
    finished: bool
    seconds: float | None
    parameters: int | None  # None for a user's network, as are the FLOPs.
    positions: int  # Seen so far, with repeats.
    flops: float | None  # Of training's matrix products, without padding.
    losses: dict[str, float]  # `loss` and its terms, in the last row.
    held_out: dict[str, float]  # The last figures, with their `step`.


@dataclasses.dataclass(frozen=True)
class Comparison:
    differing: list[str]  # The names of the settings that are not the same in all runs.
    runs: list[RunSummary]
    groups: list[Group]
    frontier: list[dict[str, Any]]  # If the runs differ in size: each point's `flops`, its figure and its `run`.


def compare_runs(runs: Locations, *, plot: Location | None = None, against: Axis = "step") -> Comparison:
    """Puts training runs side by side, finished or not.

    Args:
        runs: The runs' folders.
        plot: A new .png, .svg or .pdf file, for their curves.
        against: The plot's horizontal axis: "step", "positions", "flops" or "seconds".

    Returns:
        The names of the `differing` settings; for each of the `runs` its `settings`, cost, `losses` and `held_out`;
        the `groups` of runs that differ only in seed, with their spread; and the compute `frontier`.

    Example:
        best = min(oneply.compare_runs(["runs/a", "runs/b"]).runs, key=lambda run: run.held_out["regret"])
    """
    if not (names := list(dict.fromkeys(names_of(runs)))):
        raise OneplyError("Name the runs to compare, as in `oneply compare runs/a runs/b`.")
    if against not in get_args(Axis):
        raise unknown("axis", against, get_args(Axis))
    if plot:
        require_new_picture(plot)
    summaries, logs, stored = dict[str, RunSummary](), dict[str, list[dict]](), list(map(_run_file, names))
    for name, run_file, own_code in zip(names, stored, _name_own_code(stored), strict=True):
        summaries[printable(name)], logs[printable(name)] = _read_run(name, run_file, own_code)
    every = list(summaries.values())
    differing = [name for name, first in every[0].settings.items() if any(e.settings[name] != first for e in every)]
    _warn_of_unlike_figures(every, differing)
    groups = [_group([summaries[run] for run in each]) for each in group_by_seed({e.run: e.settings for e in every})]
    figure = "regret" if any("regret" in each.held_out for each in every) else "log_loss"
    best = _frontier(groups, summaries, logs, figure) if len({each.parameters for each in every} - {None}) > 1 else []
    if plot:
        if not any(logs.values()):
            raise OneplyError("None of these runs has logged a step yet. Wait, or leave out --plot.")
        if against == "flops" and (uncounted := [each.run for each in every if each.flops is None]):
            raise OneplyError(f"oneply cannot count the FLOPs of {uncounted[0]}'s network. Plot against seconds.")
        losses = dict.fromkeys(name for each in every for name in each.losses)
        draw_curves(
            {_label(group): [logs[run] for run in group.runs] for group in groups},
            [*losses, *(f"held_out/{name}" for name in _PLOTTED_HELD_OUT)],
            plot,
            against=against,
            frontier=(f"held_out/{figure}", best) if best else None,
        )
    points = [{"flops": flops, figure: value, "run": run} for flops, value, run in best]
    return Comparison(differing, every, groups, points)


def _group(runs: list[RunSummary]) -> Group:
    are_level = all(each.finished for each in runs) or len({each.held_out.get("step") for each in runs}) == 1
    return Group([each.run for each in runs], spreads([each.held_out for each in runs]) if are_level else {})


def _label(group: Group) -> str:
    return group.runs[0] + (f" ({len(group.runs)} seeds)" if len(group.runs) > 1 else "")


def _frontier(
    groups: list[Group], summaries: dict[str, RunSummary], logs: dict[str, list[dict]], figure: str
) -> list[FrontierPoint]:
    points = []
    for group in groups:
        curve = mean_curve([logs[run] for run in group.runs], f"held_out/{figure}")
        runs = [summaries[run] for run in group.runs]
        if figure in group.held_out and all(each.finished and each.flops for each in runs):  # Timed seeds end apart.
            curve.append((statistics.fmean(each.flops or 0 for each in runs), group.held_out[figure].mean))
        points += [FrontierPoint(*point, group.runs[0]) for point in curve]
    return frontier(points)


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
            inputs = (model.bins, model.target, model.has_policy, model.one_move_an_example, terms)  # Of its probe.
            named["own_loss"] = versioned(run.own_loss, inputs, code.loss)
        if model.network and code.network:
            named["model.network"] = versioned(model.network, model, code.network)
        names.append(named)
    return names


def _read_run(name: str, stored: RunFile, own_code: dict[str, str]) -> tuple[RunSummary, list[dict]]:
    """Its log's rows come with their places on every axis."""
    folder = locate(name)
    model, batch, steps = stored.model, stored.recipe.batch_size, saved_steps(folder)
    record = read_record(folder, steps[-1]) if steps else None
    usual = batch * (1 if model.one_move_an_example else USUAL_MOVES)
    moves = record.action_values / steps[-1] if record else usual
    a_step = None if model.network else training_flops(model, batch, moves)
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
        None if model.network else count_parameters(model),
        step * batch,
        a_step and step * a_step,
        {key: value for key, value in trained.items() if key.startswith("loss")},
        {key.removeprefix("held_out/"): scored[key] for key in scored if key.startswith(("step", "held_out/"))},
    )
    return summary, rows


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
        **{
            f"{name}.{key}": value
            for name, part in sections.items()
            for key, value in msgspec.to_builtins(part).items()
        },
        "version": origin.version,
    }


def _warn_of_unlike_figures(runs: list[RunSummary], differing: list[str]) -> None:
    if causes := [name for name in differing if name in _DEFINE_THE_LOSS]:
        log.warning("These runs differ in %s, so their training losses are on different scales.", causes[0])
    scored = [each for each in runs if each.held_out]
    sources = {each.settings["validation"] or each.settings["data.fingerprint"] for each in scored}
    if len(sources) > 1 or len({each.held_out.get("positions") for each in scored}) > 1:
        log.warning("These runs were scored on different held-out positions. Train them with one --validation.")
