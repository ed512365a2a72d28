"""`plan`."""

import textwrap

from oneply.cli.output import Json, report
from oneply.cli.train import Overrides, training_settings
from oneply.core import defaults
from oneply.core.cores import leave_accelerators_alone
from oneply.data_gen.job import LabelPreset


def plan(
    *,
    preset: str,
    devices: str,
    games: int = defaults.PLAN_GAMES,
    labels: LabelPreset = defaults.LABELS,
    cores: int | None = None,
    days: float | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    config: str | None = None,
    overrides: Overrides = None,
    compile: bool = False,
    hlo: str | None = None,
    json: Json = False,
) -> None:
    """Estimate what labelling and training would cost. It needs no data and no device.

    Args:
        preset: As for train, such as 270M or 9M-shared.
        devices: Such as 8xH100. Known: A100, A100-40GB, H100, H200, B200, L4, L40S, RTX4090, v4, v5e, v5p and v6e.
        games: How many to label.
        labels: How hard Stockfish looks.
        cores: How many label the games.
        days: Also say what would fit into this time.
        steps: In place of the preset's.
        batch_size: In place of the preset's.
        config: A TOML file that overrides the preset.
        overrides: One setting, such as hardware.layout=sharded. May be repeated.
        compile: Take memory and step time from the program that XLA compiles for that GPU. Needs the cuda extra.
        hlo: With --compile, a new file for that program's text.
    """
    leave_accelerators_alone()
    from oneply.planning.plan import plan_run

    settings = training_settings(config, overrides, steps=steps, batch_size=batch_size)
    figures = plan_run(
        preset,
        devices,
        games=games,
        labels=labels,
        cores=cores,
        days=days,
        settings=settings,
        compiled=compile,
        hlo=hlo,
    )
    report(figures, json, hide=["compiled", "modelled"])
    if not json:
        source = "the compiled step" if compile else "a formula"
        caution = (
            f"Memory and training time are modelled from {source}, and not measured. Expect a real run to be slower. "
            "Labelling is extrapolated from measurements on one core."
        )
        print(f"\n{textwrap.fill(caution, 100)}")
