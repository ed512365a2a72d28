"""Several runs side by side: the settings that differ, the results and the curves."""

import dataclasses
import os
from typing import Any

import msgspec

from oneply.core.errors import OneplyError, log
from oneply.eval.plots import require_new_picture
from oneply.model.checkpoints import read_record, saved_steps
from oneply.storage.places import Location, Locations, locate, names_of
from oneply.train.curves import draw_curves
from oneply.train.run import RunFile, printable, stored_run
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
    losses: dict[str, float]  # `loss` and its terms, in the last row.
    held_out: dict[str, float]  # The last figures, with their `step`.


@dataclasses.dataclass(frozen=True)
class Comparison:
    differing: list[str]  # The names of the settings that are not the same in all runs.
    runs: list[RunSummary]


def compare_runs(runs: Locations, *, plot: Location | None = None) -> Comparison:
    """Puts training runs side by side, finished or not.

    Args:
        runs: The runs' folders.
        plot: A new .png, .svg or .pdf file, for their curves.

    Returns:
        The names of the `differing` settings, and for each of the `runs` its `settings`, `losses` and `held_out`.

    Example:
        best = min(oneply.compare_runs(["runs/a", "runs/b"]).runs, key=lambda run: run.held_out["regret"])
    """
    if not (names := list(dict.fromkeys(names_of(runs)))):
        raise OneplyError("Name the runs to compare, as in `oneply compare runs/a runs/b`.")
    if plot:
        require_new_picture(plot)
    stored = [_run_file(name) for name in names]
    logs = [read_rows(locate(name)) for name in names]
    summaries = list(map(_summary, names, stored, logs))
    first = summaries[0].settings
    differing = [name for name in first if any(each.settings[name] != first[name] for each in summaries)]
    _warn_of_unlike_figures(summaries, differing)
    if plot:
        if not any(logs):
            raise OneplyError("None of these runs has logged a step yet. Wait, or leave out --plot.")
        losses = dict.fromkeys(name for each in summaries for name in each.losses)
        panels = [*losses, *(f"held_out/{name}" for name in _PLOTTED_HELD_OUT)]
        draw_curves({each.run: rows for each, rows in zip(summaries, logs, strict=True)}, panels, plot)
    return Comparison(differing, summaries)


def _run_file(name: str) -> RunFile:
    if os.path.isfile(name) or not (stored := stored_run(name)):
        raise OneplyError(f"{name} is not a run. Name folders that `oneply train --out` wrote.")
    return stored


def _summary(name: str, stored: RunFile, rows: list[dict]) -> RunSummary:
    trained, scored = _last_row(rows, "loss"), _last_row(rows, "held_out/")
    steps = saved_steps(locate(name))
    return RunSummary(
        printable(name),
        _settings(stored),
        trained.get("step", 0),
        bool(steps) and read_record(locate(name), steps[-1]).finished,
        trained.get("seconds"),
        {key: value for key, value in trained.items() if key.startswith("loss")},
        {key.removeprefix("held_out/"): value for key, value in scored.items()},
    )


def _last_row(rows: list[dict], prefix: str) -> dict:
    return next((row for row in reversed(rows) if any(key.startswith(prefix) for key in row)), {})


def _settings(stored: RunFile) -> dict[str, Any]:
    origin, sections = stored.origin, {"model": stored.model, "recipe": stored.recipe, "hardware": stored.hardware}
    return {
        "preset": origin.preset,
        "data": " + ".join(origin.data) or None,
        "data.positions": sum(each.examples for each in stored.data),
        "data.fingerprint": " + ".join(each.fingerprint for each in stored.data),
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
    tests = {(each.settings["data.fingerprint"], each.held_out.get("positions")) for each in runs if each.held_out}
    if len(tests) > 1:
        log.warning("These runs were scored on different held-out positions. `oneply metrics` scores them on one set.")
