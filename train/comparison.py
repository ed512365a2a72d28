"""Several runs side by side: the settings that differ, the results and the curves."""

import dataclasses
import os
import statistics
from typing import Any, get_args

from oneply.core.errors import OneplyError, log, unknown
from oneply.eval.plots import require_new_picture
from oneply.model.checkpoints import RUN_FILE
from oneply.storage.places import Location, Locations, locate, names_of
from oneply.train.curves import Axis, draw_curves
from oneply.train.law_of_runs import points_of_law, require_new_law, save_law
from oneply.train.run import stored_run
from oneply.train.run_summary import RunSummary, are_scored_alike, read_runs
from oneply.train.scaling_law import Law, fit_law
from oneply.train.seeds_and_sizes import FrontierPoint, Group, frontier, group_by_seed, mean_curve, spreads

_PLOTTED_HELD_OUT = ("action_accuracy", "regret", "mean_absolute_error", "move_matching")
_DEFINE_THE_LOSS = (
    *("own_loss", "model.target", "model.bins", "model.mate_share", "model.policy", "recipe.loss"),
    *("recipe.ranking_weight", "recipe.policy_weight", "recipe.regret_weight", "recipe.ranking_temperature"),
)


@dataclasses.dataclass(frozen=True)
class Comparison:
    differing: list[str]  # The names of the settings that are not the same in all runs.
    runs: list[RunSummary]
    groups: list[Group]
    frontier: list[dict[str, Any]]  # If the runs differ in size: each point's `flops`, its figure and its `run`.
    law: Law | None = None


def compare_runs(
    runs: Locations, *, plot: Location | None = None, against: Axis = "step", law: Location | None = None
) -> Comparison:
    """Puts training runs side by side, finished or not.

    Args:
        runs: The runs' folders, or a sweep's.
        plot: A new .png, .svg or .pdf file, for their curves.
        against: The plot's horizontal axis: "step", "positions", "flops" or "seconds".
        law: A new JSON file, for a scaling law of their held-out regret. Its picture goes beside it, as a .png file.

    Returns:
        The names of the `differing` settings; for each of the `runs` its `settings`, cost, `losses` and `held_out`;
        the `groups` of runs that differ only in seed, with their spread; the compute `frontier`; and any `law`.

    Example:
        best = min(oneply.compare_runs(["runs/a", "runs/b"]).runs, key=lambda run: run.held_out["regret"])
    """
    if not (names := list(dict.fromkeys(run for name in names_of(runs) for run in _runs_in(name)))):
        raise OneplyError("Name the runs to compare, as in `oneply compare runs/a runs/b`.")
    if against not in get_args(Axis):
        raise unknown("axis", against, get_args(Axis))
    if plot:
        require_new_picture(plot)
    if law:
        require_new_law(law)
    summaries, logs = read_runs(names)
    every = list(summaries.values())
    settings = dict.fromkeys(name for each in every for name in each.settings)  # Only some may have a user's own.
    differing = [name for name in settings if any(e.settings.get(name) != every[0].settings.get(name) for e in every)]
    _warn_of_unlike_figures(every, differing)
    groups = [_group([summaries[run] for run in each]) for each in group_by_seed({e.run: e.settings for e in every})]
    figure = "regret" if any("regret" in each.held_out for each in every) else "log_loss"
    best = _frontier(groups, summaries, logs, figure) if len({each.parameters for each in every} - {None}) > 1 else []
    fitted = fit_law(points_of_law(groups, summaries)) if law else None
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
    if law and fitted:
        save_law(fitted, law)
    return Comparison(differing, every, groups, points, fitted)


def _runs_in(name: str) -> list[str]:
    if os.path.isfile(name) or stored_run(name):
        return [name]
    inside = sorted(path.parent.name for path in locate(name).glob(f"*/{RUN_FILE}"))
    return [f"{name.rstrip('/')}/{each}" for each in inside] or [name]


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


def _warn_of_unlike_figures(runs: list[RunSummary], differing: list[str]) -> None:
    if causes := [name for name in differing if name in _DEFINE_THE_LOSS]:
        log.warning("These runs differ in %s, so their training losses are on different scales.", causes[0])
    if not are_scored_alike(runs):
        log.warning("These runs were scored on different held-out positions. Train them with one --validation.")
