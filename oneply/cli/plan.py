"""`plan`."""

from typing import Annotated

from cyclopts import Parameter

from oneply.cli.output import Json, print_json
from oneply.cli.train import Overrides, training_settings
from oneply.core import defaults
from oneply.core.cores import leave_accelerators_alone
from oneply.core.errors import OneplyError
from oneply.data_gen.job import LabelPreset


def plan(
    *,
    devices: str,
    cores: int | None = None,
    days: float | None = None,
    games: int | None = None,
    labels: LabelPreset | None = None,
    law: str | None = None,
    inputs: Annotated[list[str] | None, Parameter(name="--input")] = None,
    preset: str | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    config: str | None = None,
    overrides: Overrides = None,
    compile: bool = False,
    hlo: str | None = None,
    json: Json = False,
) -> None:
    """Recommend what to label and train within a budget, or price a preset. It needs no data and no device.

    Args:
        devices: cpu, or a count and a kind, such as 8xH100. The kinds are A100, A100-40GB, H100, H200, B200, L4, L40S,
            RTX4090, v4, v5e, v5p and v6e.
        cores: How many label the games. With --devices cpu they also train, and by default are this machine's.
        days: The time for labelling and training together.
        games: The most that you have. With --preset, how many to label: by default ten million.
        labels: How hard Stockfish looks. By default it is chosen for you, or with --preset is standard.
        law: Choose by your own scaling law, from `compare --law`.
        inputs: The games to name in the printed commands. By default games/. May be repeated.
        preset: Price this network and its recipe, in place of a recommendation.
        steps: In place of the preset's.
        batch_size: In place of the preset's.
        config: A TOML file that overrides the preset.
        overrides: One setting of the preset, such as hardware.layout=sharded. May be repeated.
        compile: Take the preset's memory and step time from the program that XLA compiles. Needs the cuda extra.
        hlo: With --compile, a new file for that program's text.
    """
    leave_accelerators_alone()
    from oneply.cli.plan_report import print_price, print_recommendation
    from oneply.planning.budget import Budget
    from oneply.planning.pricing import price_run
    from oneply.planning.recommendation import recommend_run

    budget = Budget.parse(devices, cores, days)
    settings = training_settings(config, overrides, steps=steps, batch_size=batch_size)
    if preset:
        if law or inputs:
            raise OneplyError("--law and --input are for a recommendation. Leave out --preset.")
        games = defaults.PLAN_GAMES if games is None else games
        labels = labels or defaults.LABELS
        figures = price_run(preset, budget, games=games, labels=labels, settings=settings, compiled=compile, hlo=hlo)
        print_for_people = print_price
    else:
        if settings or compile or hlo:
            raise OneplyError("Training settings and --compile describe a run of your own. Name its --preset.")
        figures = recommend_run(budget, inputs=inputs or ["games/"], games=games, labels=labels, law_file=law)
        print_for_people = print_recommendation
    (print_json if json else print_for_people)(figures)
