"""One way to open a model, wherever it comes from."""

from importlib import resources

from oneply.core.errors import OneplyError, log
from oneply.model.model import Model
from oneply.model.model_file import read_model_file
from oneply.storage import hub
from oneply.storage.places import Location, locate

SHIPPED = ("default", "human")


def load_model(
    source: Location = "default", *, step: int | None = None, averaged: bool | None = None, network: type | None = None
) -> Model:
    """Opens a model.

    Args:
        source: `default`, `human`, a model file, a run, `hf://USER/REPO`, a DeepMind checkpoint, or their `9M`,
            `136M` or `270M`.
        step: Which checkpoint of a run. By default the last.
        averaged: Whether to take the moving average of the weights. By default a run's, if it keeps one.
        network: The class, if the model was trained with one of your own.

    Returns:
        The model, with its `config`, `weights`, `sha256` and `provenance`.

    Example:
        >>> load_model("default").config.attention
        'shared'
    """
    name = hub.model_file(source)
    if name in SHIPPED and locate(name).exists():
        log.warning("%s is the model inside the package. Write ./%s for the one in this folder.", name, name)
    path = locate(str(resources.files("oneply.model") / "weights" / f"{name}.oneply") if name in SHIPPED else name)
    if path.exists() and not path.is_dir() and (path.suffix.lower() != ".zip" or hub.is_on_hub(source)):
        if step is not None or averaged is not None:
            raise OneplyError(f"{name} is a model file, with one set of weights. Leave out `step` and `weights`.")
        return read_model_file(path, network)

    from oneply.model import checkpoints, deepmind  # Orbax takes a second to import, and model files need none of it.

    if (path / checkpoints.RUN_FILE).exists():
        return checkpoints.read_run(path, step=step, averaged=averaged, network=network)
    deepmind.refuse_unpublished(name)
    if network:
        raise OneplyError(f"{name} is not a run or a model file. Check the path, or leave out `network`.")
    if not path.exists():
        if name.upper() not in deepmind.RELEASED:
            raise OneplyError(
                f"There is no model or player {name!r}. Give the path of a run or a model file, "
                f"or one of {', '.join([*SHIPPED, *deepmind.RELEASED])}. "
                "Other players are random, stockfish and uci."
            )
        path = deepmind.fetch_released(name.upper())
    return deepmind.read_deepmind(path, step=step, averaged=averaged)
