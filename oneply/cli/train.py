"""`train` and `export`."""

from typing import Annotated

from cyclopts import Parameter

import oneply
from oneply.cli.output import Json, plain, report
from oneply.core.errors import OneplyError, log
from oneply.core.files import require_new
from oneply.play.network_player import NetworkPlayer
from oneply.play.spec import parse_model_spec
from oneply.train.config import resolve_config


def train(
    *data: str,
    preset: str = "small",
    out: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    config: str | None = None,
    overrides: Annotated[list[str] | None, Parameter(name="--set")] = None,
    init_from: str | None = None,
    distributed: bool = False,
    dry_run: bool = False,
    json: Json = False,
) -> None:
    """Train a model, or continue a run.

    Args:
        data: Datasets, or ChessBench .bag files or shard sets.
        preset: tiny, small, 9M, 136M, 270M, 9M-shared, 136M-shared or 270M-shared.
        out: The run's folder. The same command continues it.
        steps: Train for this many steps.
        minutes: Train for this long instead.
        batch_size: Over all devices: positions in the shared form, action values in the full form.
        seed: For the initial weights and the order of the data.
        config: A TOML file that overrides the preset.
        overrides: One setting, such as model.width=128. May be repeated.
        init_from: Start from this model's weights.
        distributed: Join the other hosts of a cluster.
        dry_run: Print the run's size and cost, and allocate nothing.
    """
    flags = {"steps": steps, "minutes": minutes, "batch_size": batch_size, "seed": seed}
    settings: dict[str, object] = {f"recipe.{name}": value for name, value in flags.items() if value is not None}
    for override in overrides or ():
        name, _, value = override.partition("=")
        settings[name.strip()] = value.strip()
    resolved = resolve_config(preset, config, settings)
    if dry_run:
        from oneply.train.estimate import estimate_run

        report(estimate_run(data, resolved) | {"settings": plain(resolved)}, json, hide=["settings"])
        return
    if not out:
        raise OneplyError("Name the run's folder with --out.")
    result = oneply.train_model(
        data, out, preset=preset, config=config, settings=settings, init_from=init_from, distributed=distributed
    )
    if result.host == 0:
        report(plain(result), json, hide=["host"])
        if not result.finished:
            log.warning("Stopped at step %d. Repeat the command to continue.", result.step)


def export(source: str, /, *, to: str, json: Json = False) -> None:
    """Write one portable model file.

    Args:
        source: A run, a model file or a DeepMind checkpoint, with :step=N or :weights=raw if wanted.
        to: The file to write, by convention NAME.oneply.
    """
    require_new(to)
    model = NetworkPlayer.load(source, *parse_model_spec(source)).model
    oneply.save_model(model, to)
    report({"file": to, "weights_sha256": model.sha256, "model": plain(model.config)}, json)
