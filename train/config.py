"""Everything a run can be told, and each preset's choices. Nothing here needs JAX."""

import contextlib
import re
import tomllib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from oneply.core.errors import OneplyError, log, unknown
from oneply.core.settings import Settings, parse_settings
from oneply.model.config import PRESETS, Dtype, ModelConfig
from oneply.storage.files import read_lines
from oneply.storage.places import Location, locate

Count = Annotated[int, Meta(ge=1, lt=2**31)]
Positive = Annotated[float, Meta(gt=0, le=1e30)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]


class Recipe(Settings, frozen=True, kw_only=True):
    """What decides the weights. A run cannot be continued with another recipe."""

    steps: Count | None = None
    minutes: Positive | None = None  # Given both, a run ends at whichever comes first.
    batch_size: Annotated[int, Meta(ge=1, le=2**20)]
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    optimizer: Literal["adam", "muon"] = "adam"
    learning_rate: Positive
    warmup_steps: Annotated[int, Meta(ge=0)] = 0
    decay_share: Annotated[float, Meta(ge=0, le=1)] = 0.0  # Of the run; over it the rate falls linearly to zero.
    weight_decay: Weight = 0.0
    clip_norm: Positive = 1.0
    average_decay: Annotated[float, Meta(ge=0, lt=1)] = 0.0  # 0 keeps no averaged weights.
    loss: Literal["hl_gauss", "cross_entropy", "squared_error"] = "hl_gauss"
    ranking_weight: Weight = 0.0  # Of the loss that orders a position's moves by their expected values.
    policy_weight: Weight = 0.0  # Of the same loss on the policy logits.
    regret_weight: Weight = 0.0  # Of the value that the moves it favours give away.
    ranking_temperature: Positive = 0.025
    mirror: bool = False  # Whether to swap left and right in half of the positions without castling rights.
    from_visits: bool = False  # For self-play's data: moves count by their visits, which are also the policy's target.

    def __post_init__(self) -> None:
        if self.steps is None and self.minutes is None:
            raise ValueError("give either steps or minutes")


class Hardware(Settings, frozen=True):
    """How a step is computed. It may change when a run continues, and alters nothing beyond rounding."""

    layout: Literal["data", "sharded"] = "data"  # Whether each device holds all weights, or a slice of each.
    dtype: Dtype | None = None  # None is bfloat16 on an accelerator, and on a CPU mixed where that is faster.
    microbatch: Count | None = None  # The most examples that a device takes at once; gradients accumulate.
    rematerialise: bool = False
    fused_attention: bool | None = None  # None takes cuDNN's on a GPU, if it is right and faster.
    input_workers: Annotated[int, Meta(ge=0, le=128)] | None = None  # None is none on a CPU, and else by the cores.


class Saving(Settings, frozen=True):
    """When to write a checkpoint. It may change when a run continues."""

    every_minutes: Positive = 5.0
    every_steps: Count | None = None
    keep: Count = 3


class Logging(Settings, frozen=True):
    """It may change when a run continues. None is a default that `watcher` or `held_out` works out."""

    every_steps: Count | None = None
    held_out_every_steps: Count | None = None
    held_out_positions: Annotated[int, Meta(ge=0, le=1_000_000)] | None = None


class TrainConfig(Settings, frozen=True):
    model: ModelConfig
    recipe: Recipe
    hardware: Hardware = Hardware()
    saving: Saving = Saving()
    logging: Logging = Logging()

    def __post_init__(self) -> None:
        model = self.model
        if self.recipe.from_visits and (
            model.one_move_an_example or model.target != "action_value" or not model.policy
        ):
            raise OneplyError(
                "Learning from self-play needs the shared form, with action values and a policy. "
                "Use tiny, small or a -shared preset."
            )

    def with_plain_attention(self) -> "TrainConfig":
        return msgspec.structs.replace(self, hardware=msgspec.structs.replace(self.hardware, fused_attention=False))


_PAPER = Recipe(steps=10_000_000, batch_size=4096, learning_rate=1e-4, average_decay=0.99)


def _ours(steps: int, batch_size: int, learning_rate: float, warmup_steps: int) -> Recipe:
    return Recipe(
        steps=steps,
        batch_size=batch_size,
        optimizer="muon",
        learning_rate=learning_rate,
        warmup_steps=warmup_steps,
        decay_share=0.7,
        weight_decay=0.01,
        regret_weight=30.0,
        policy_weight=1.0,
        mirror=True,
    )


RECIPES = {
    "tiny": _ours(2000, 64, 1.2e-2, 20),
    "small": _ours(20_000, 128, 5e-3, 50),
    "base": _ours(20_000, 128, 5e-3, 50),
    "medium": msgspec.structs.replace(_ours(15_000, 3072, 3e-3, 100), weight_decay=0.08, average_decay=0.99),
    "human": msgspec.structs.replace(_ours(20_000, 128, 3e-3, 50), mirror=False),
    "9M": _PAPER,
    "136M": _PAPER,
    "270M": _PAPER,
    # 325,000 steps of 4,096 positions see as many action values as the paper's 10M steps.
    # The rate is 0.7 / width, and rate times weight decay times steps is about 2.5: see docs/training.md.
    "9M-shared": msgspec.structs.replace(_ours(325_000, 4096, 2.7e-3, 1000), weight_decay=0.003),
    "136M-shared": _ours(325_000, 4096, 7e-4, 1000),
    "270M-shared": _ours(325_000, 4096, 7e-4, 1000),
}
_SECTIONS: dict[str, type[Settings]] = {
    "model": ModelConfig,
    "recipe": Recipe,
    "hardware": Hardware,
    "saving": Saving,
    "logging": Logging,
}
MAY_CHANGE = ("hardware", "saving", "logging")  # When a run continues.
_EXTRA = re.compile(r"model\.extra\.(\w+)")
_LENGTH = {"recipe.steps", "recipe.minutes"}  # Giving either replaces both.


def preset_named(name: str) -> str:
    names = {each.lower(): each for each in PRESETS}
    if name.lower() not in names:
        raise unknown("preset", name, PRESETS)
    return names[name.lower()]


def require_known(preset: str | None, overrides: Mapping[str, Any]) -> None:
    """Checks only the names, since what the values must fit may come from a stored run or a parent model."""
    if preset:
        preset_named(preset)
    known = [f"{section}.{field}" for section, kind in _SECTIONS.items() for field in kind.__struct_fields__]
    for name in overrides:
        if name not in known and not _EXTRA.fullmatch(name):
            raise unknown("setting", name, known)


def resolve_config(preset: str, file: Location | None = None, settings: Mapping[str, Any] | None = None) -> TrainConfig:
    """A preset, overridden by a TOML file and then by `settings` such as `{"model.width": 128}`."""
    preset, overrides = preset_named(preset), read_overrides(file, settings)
    config = overridden(TrainConfig(PRESETS[preset], RECIPES[preset]), overrides)
    return msgspec.structs.replace(config, model=_without_unused_features(config.model, overrides))


def _without_unused_features(model: ModelConfig, overrides: Mapping[str, Any]) -> ModelConfig:
    """They would only add weights that nothing reads. A stored network that has such weights keeps them."""
    if asked := [name for name in model.unused_features if f"model.{name}" in overrides]:
        cause = "full attention has no fixed features" if model.attention == "full" else "a state value has no move"
        raise OneplyError(f"model.{asked[0]} would do nothing, since {cause}. Leave it out.")
    return msgspec.structs.replace(model, **dict.fromkeys(model.unused_features, False))


def overridden(config: TrainConfig, overrides: Mapping[str, Any]) -> TrainConfig:
    sections = msgspec.to_builtins(config)
    if not _LENGTH.isdisjoint(overrides):
        sections["recipe"] |= {"steps": None, "minutes": None}
    require_known(None, overrides)
    for name, value in overrides.items():
        section, _, field = name.partition(".")
        if extra := _EXTRA.fullmatch(name):
            sections["model"]["extra"] = {**sections["model"]["extra"], extra[1]: _as_written(value)}
        else:
            sections[section][field] = value
    parsed: dict[str, Any] = {
        name: parse_settings(sections[name], kind, f"{name} setting") for name, kind in _SECTIONS.items()
    }
    return TrainConfig(**parsed)


def _as_written(value: object) -> object:
    """A user's own setting has no declared type.

    >>> [_as_written(each) for each in ("4", "1e-3", ".5", "True", "gelu", 2.5)]
    [4, 0.001, 0.5, True, 'gelu', 2.5]
    """
    if not isinstance(value, str):
        return value
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(value)
    return {"true": True, "false": False}.get(value.lower(), value)


def settings_of(config: TrainConfig) -> dict[str, Any]:
    """The overrides that turn any preset into `config`."""
    return flattened(msgspec.to_builtins(config))


def flattened(tables: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """
    >>> flattened({"model": {"width": 8, "extra": {"depth": 2}}})
    {'model.width': 8, 'model.extra.depth': 2}
    """
    settings: dict[str, Any] = {}
    for name, value in tables.items():
        settings |= flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else {f"{prefix}{name}": value}
    return settings


def merged(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Overrides, of which the later ones win."""
    replaced = set() if _LENGTH.isdisjoint(later) else _LENGTH
    return {name: value for name, value in earlier.items() if name not in replaced} | dict(later)


def parse_overrides(overrides: Iterable[str] | None) -> dict[str, object]:
    """From `--set` flags such as "model.width=128"."""
    return {name.strip(): value.strip() for name, _, value in (each.partition("=") for each in overrides or ())}


def read_overrides(file: Location | None, settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """All that the user chose. Read a file only once, since it may be a pipe."""
    return merged(_read_toml(file) if file else {}, settings or {})


def _read_toml(file: Location) -> dict[str, Any]:
    try:
        lines = list(read_lines(file))
        tables = tomllib.loads("".join(lines))
    except EOFError:
        raise OneplyError(f"{file} is cut off. Copy it again.") from None
    except RecursionError:
        raise OneplyError(f"{file} is nested too deeply to be settings. Is it the right file?") from None
    except tomllib.TOMLDecodeError as error:
        # Escaped, to show what an editor hides, such as a no-break space.
        line = f": {lines[int(at[1]) - 1].strip()[:80]!a}" if (at := re.search(r"at line (\d+)", str(error))) else ""
        raise OneplyError(f"{file} is not valid TOML. {error}{line}.") from None
    overrides = flattened(tables)
    if not overrides:
        log.warning("%s holds no settings, so it changes nothing.", file)
    return overrides


def require_checkpoint_path(out: Location) -> None:
    """Call it before any work whose run will be at or below `out`."""
    if str(out).startswith("s3://"):
        raise OneplyError(
            f"Orbax cannot save checkpoints to {out}. Train into a local or gs:// folder, and export to S3."
        )
    if re.search(r"\[.+\]", place := str(locate(out))):
        raise OneplyError(
            f"Orbax cannot read back checkpoints whose path has square brackets, as {place} has. Write elsewhere."
        )
