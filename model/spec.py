"""From a model's spec, such as `runs/a:step=1000`, to the model. Importing this does not import JAX."""

import os
import re
from typing import TYPE_CHECKING, Literal

from oneply.core.errors import OneplyError
from oneply.core.settings import Settings, parse_settings
from oneply.storage.places import Location

if TYPE_CHECKING:
    from oneply.model.model import Model

_KEY = r"[A-Za-z_][\w. ]*="


class WeightsOptions(Settings, frozen=True):
    """Which of a run's weights to take."""

    step: int | None = None
    weights: Literal["raw", "averaged"] | None = None


def split_spec(spec: str) -> tuple[str, dict[str, str]]:
    """Options start at the first colon that `key=` follows, so a name may be a URL.

    >>> split_spec("gs://runs/a:temperature=0.02,rules=paper")
    ('gs://runs/a', {'temperature': '0.02', 'rules': 'paper'})
    """
    name, *rest = re.split(rf":\s*(?={_KEY})", spec.strip(), maxsplit=1)
    pairs = [option.split("=", 1) for text in rest for option in re.split(rf",\s*(?={_KEY})", text)]
    options = {key.strip().lower(): value.strip() for key, value in pairs}
    if len(options) < len(pairs):
        raise OneplyError(f"The player {spec!r} has an option twice. Give each once.")
    return name, options


def model_of(spec: Location) -> "Model":
    """For training on or exporting. Options that only say how a model plays are refused."""
    source, options = split_spec(str(spec))
    return open_weights(source, parse_settings(options, WeightsOptions, f"option of {source}"))


def open_weights(source: str, options: WeightsOptions) -> "Model":
    if source.lower() in ("random", "stockfish", "uci") and not os.path.exists(source):
        raise OneplyError(
            f"{source} is a player without weights, and here a model is needed. Name one, such as default."
        )
    from oneply.model.loading import load_model  # JAX takes seconds to import, which a UCI handshake cannot wait for.

    averaged = None if options.weights is None else options.weights == "averaged"
    return load_model(source, step=options.step, averaged=averaged)
