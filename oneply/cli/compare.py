"""`sweep` and `compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from typing import TYPE_CHECKING, Literal

import oneply
from oneply.cli.data import Jobs, Partition, TimeLimit, slurm_jobs
from oneply.cli.output import Json, print_json, print_table, say
from oneply.cli.train import Exclude, Overrides, training_settings
from oneply.core import defaults
from oneply.train.combinations import combinations, parse_varied

if TYPE_CHECKING:
    from oneply.train.comparison import Comparison
    from oneply.train.scaling_law import Law

_MOST_COLUMNS = 6
_HELD_OUT = ("regret", "mean_absolute_error", "move_matching")
_MAIN_FIGURES = {"finished", "parameters", "positions", "loss", *_HELD_OUT, *(f"held_out/{each}" for each in _HELD_OUT)}


def sweep(
    *data: str,
    vary: list[str],
    out: str,
    preset: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    batch_size: int | None = None,
    config: str | None = None,
    overrides: Overrides = None,
    init_from: str | None = None,
    exclude: Exclude = None,
    validation: str | None = None,
    slurm: bool = False,
    partition: Partition = None,
    jobs: Jobs = defaults.SLURM_JOBS,
    time_limit: TimeLimit = defaults.SLURM_TIME_LIMIT,
    workers: int | None = None,
    gpus: int | None = None,
    json: Json = False,
) -> None:
    """Train every combination of some settings, and compare the runs.

    Args:
        data: Datasets, or ChessBench .bag files or shard sets.
        vary: NAME=A,B,C, for any setting, preset or positions. May be repeated. NAME:NAME=A:B,C:D changes two together.
        out: The folder for the runs. The same command continues, and adds any new combinations.
        preset: For all the runs, as in train.
        steps: Train each for this many steps.
        minutes: Train each for this long instead.
        batch_size: In place of the preset's.
        config: A TOML file that overrides the preset.
        overrides: One setting for all the runs, such as model.layers=4. May be repeated.
        init_from: Start each from this model's network and weights.
        validation: Score the runs on these positions. By default the first dataset's test split.
        slurm: Train each run in a Slurm job, and wait for them here.
        workers: The cores of each job. By default four.
        gpus: The GPUs of each job.
    """
    varied = parse_varied(vary)
    combinations(varied)  # A typo fails before JAX is imported.
    result = oneply.sweep_runs(
        data,
        out,
        vary=varied,
        preset=preset,
        settings=training_settings(config, overrides, steps=steps, minutes=minutes, batch_size=batch_size),
        init_from=init_from,
        exclude=exclude or (),
        validation=validation,
        slurm=slurm_jobs(slurm, partition, jobs, time_limit),
        workers=workers,
        gpus=gpus,
    )
    (print_json if json else _print_comparison)(result)


def compare(
    *runs: str,
    plot: str | None = None,
    against: Literal["step", "positions", "flops", "seconds"] = "step",
    law: str | None = None,
    json: Json = False,
) -> None:
    """Show the settings in which training runs differ, and their results side by side.

    Args:
        runs: The folders that `train` or `sweep` wrote. They may still be training.
        plot: Draw their curves over each other, in this .png, .svg or .pdf file.
        against: The plot's horizontal axis.
        law: Fit a scaling law to their held-out regret, save it in this JSON file, and draw it beside that.
    """
    result = oneply.compare_runs(runs, plot=plot, against=against, law=law)
    (print_json if json else _print_comparison)(result)


def _print_comparison(result: "Comparison") -> None:
    found = result.runs
    rows = [
        *_rows([{name: _exact(each.settings.get(name)) for name in result.differing} for each in found]),
        *_rows([{"step": each.step, "finished": each.finished, "seconds": each.seconds} for each in found]),
        *_rows([{"parameters": e.parameters, "positions": e.positions, "flops": _short(e.flops)} for e in found]),
        *_rows([each.losses for each in found]),
        *_rows([{f"held_out/{name}": value for name, value in each.held_out.items()} for each in found]),
    ]
    _print_side_by_side("", [each.run for each in found], rows)
    if len(result.groups) < len(found):
        print()
        titles = [f"{each.runs[0]} ({len(each.runs)})" for each in result.groups]
        cells = [
            {name: _with_spread(*astuple(each)) for name, each in group.held_out.items()} for group in result.groups
        ]
        _print_side_by_side("Over seeds: mean ± standard deviation", titles, _rows(cells))
    if result.frontier:
        print()
        (figure,) = result.frontier[0].keys() - {"flops", "run"}
        points = [(each["run"], _short(each["flops"]), each[figure]) for each in result.frontier]
        print_table(["Compute frontier", "FLOPs", f"held_out/{figure}"], points)
    if result.law:
        _print_law(result.law)


def _print_side_by_side(corner: str, titles: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Too many for a column each get a row each, with the main figures."""
    if len(titles) <= _MOST_COLUMNS:
        print_table([corner, *titles], rows)
        return
    main = [row for row in rows if row[0] in _MAIN_FIGURES]
    print_table([corner, *(str(row[0]) for row in main)], zip(titles, *(row[1:] for row in main), strict=True))


def _print_law(law: "Law") -> None:
    say("\nregret = floor + a / parameters^alpha + b / positions^beta, with both counts in millions\n")
    rows = [(name, value, "{:.3g} to {:.3g}".format(*law.intervals[name])) for name, value in law.coefficients.items()]
    print_table(["", "Fitted", "95% interval"], rows)
    print()
    checks = [
        (each.run, each.regret, each.predicted, f"{each.predicted / each.regret - 1:+.1%}") for each in law.checks
    ]
    print_table(["Fitted without these", "Regret", "Predicted", "Error"], checks)


def _short(flops: float | None) -> str | None:
    return None if flops is None else f"{flops:.2e}"


def _with_spread(mean: float, deviation: float | None) -> str:
    return (f"{mean:,.0f}" if mean >= 1000 else f"{mean:.4g}") + (f" ± {deviation:.2g}" if deviation else "")


def _exact(setting: object) -> object:
    """Rounding could make two settings look the same."""
    return str(setting) if isinstance(setting, float) else setting


def _rows(columns: Sequence[Mapping[str, object]]) -> list[list[object]]:
    names = dict.fromkeys(name for column in columns for name in column)
    return [[name, *(column.get(name) for column in columns)] for name in names]
