"""From what a sweep varies to the settings and the name of each run. Nothing here needs JAX."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from oneply.core.errors import OneplyError
from oneply.train.config import require_known

MOST_RUNS = 10_000
_TOGETHER = ":"
_FLAGS = ("seed", "steps", "minutes", "batch_size")  # They stand for those of the recipe.
_NOT_FOR_A_FOLDER = re.compile(r"[^A-Za-z0-9.+-]")
_SUFFIXES = {"k": "e3", "m": "e6", "b": "e9"}

Varied = Mapping[str, Sequence[Any]]


class Combination(NamedTuple):
    name: str  # Of its folder.
    preset: str | None
    positions: int | None  # To train on, in place of steps.
    settings: dict[str, Any]


def parse_varied(flags: Iterable[str]) -> dict[str, list[Any]]:
    """From `--vary` flags.

    >>> parse_varied(["seed=0, 1", "model.width:model.heads=32:1,64:2"])
    {'seed': ['0', '1'], 'model.width:model.heads': [['32', '1'], ['64', '2']]}
    """
    varied: dict[str, list[Any]] = {}
    for flag in flags:
        name, _, listed = (part.strip() for part in flag.partition("="))
        if name in varied:
            raise OneplyError(f"--vary names {name} twice. Give all its values at once, as in {name}=A,B,C.")
        values = [value.strip() for value in listed.split(",") if value.strip()]
        varied[name] = [value.split(_TOGETHER) for value in values] if _TOGETHER in name else list(values)
    return varied


def combinations(varied: Varied) -> list[Combination]:
    """The last setting changes fastest.

    >>> [each.name for each in combinations({"preset": ["tiny", "small"], "recipe.seed": [0]})]
    ['preset=tiny,seed=0', 'preset=small,seed=0']
    """
    if not varied:
        raise OneplyError("Say what to vary, as in --vary seed=0,1,2.")
    axes = [_choices(name, values) for name, values in varied.items()]
    if math.prod(map(len, axes)) > MOST_RUNS:
        raise OneplyError(
            f"That would be {math.prod(map(len, axes)):,} runs, and the limit is {MOST_RUNS:,}. Vary less."
        )
    names = Counter(name for axis in axes for name in axis[0])
    _require_once(names, "is varied twice")
    if {"positions", "recipe.steps"} <= names.keys():
        raise OneplyError("`positions` decides the steps. Vary only one of them.")
    found = [_combination(choices) for choices in itertools.product(*axes)]
    _require_once(Counter(each.name for each in found), "comes up twice")
    return found


def _require_once(counts: Counter[str], problem: str) -> None:
    for name, count in counts.items():
        if count > 1:
            raise OneplyError(f"{name} {problem}. Give each setting and value once.")


def _choices(name: str, values: Sequence[Any]) -> list[dict[str, Any]]:
    names = [_full_name(each) for each in name.split(_TOGETHER)]
    rows = [list(value) if len(names) > 1 else [value] for value in values]
    if isinstance(values, str) or not rows or any(len(row) != len(names) for row in rows):
        example = ",".join(_TOGETHER.join(f"{letter}{n}" for letter in "ABCDEFGH"[: len(names)]) for n in (1, 2))
        raise OneplyError(f"{name} needs a list of values, as in --vary {name}={example}.")
    return [dict(zip(names, row, strict=True)) for row in rows]


def _full_name(name: str) -> str:
    name = name.strip().lower().replace("-", "_")
    return f"recipe.{name}" if name in _FLAGS else name


def _combination(choices: Sequence[dict[str, Any]]) -> Combination:
    chosen = {name: value for choice in choices for name, value in choice.items()}
    folder = ",".join(f"{_short_name(name, chosen)}={_NOT_FOR_A_FOLDER.sub('_', str(chosen[name]))}" for name in chosen)
    preset, positions = chosen.pop("preset", None), chosen.pop("positions", None)
    require_known(preset, chosen)
    return Combination(folder, preset, None if positions is None else _count(positions), chosen)


def _short_name(name: str, names: Iterable[str]) -> str:
    """Without its section, unless another section has the same setting."""
    end = name.rpartition(".")[2]
    return name if any(other != name and other.endswith(f".{end}") for other in names) else end


def _count(text: object) -> int:
    """
    >>> _count("30k"), _count("1.5M"), _count("2e5"), _count(64)
    (30000, 1500000, 200000, 64)
    """
    written = str(text).lower()
    try:
        count = round(float(written[:-1] + _SUFFIXES[written[-1]] if written[-1:] in _SUFFIXES else written))
    except (ValueError, OverflowError):
        count = 0
    if count < 1:
        raise OneplyError(f"{text!r} is not a number of positions. Write them as 30000, 30k or 3e4, without commas.")
    return count
