"""The options that the UCI engine declares."""

import dataclasses
import re
import secrets
from collections.abc import Mapping
from typing import Self

from oneply.board.context import RATINGS
from oneply.core.errors import OneplyError
from oneply.core.settings import parse_settings
from oneply.model.spec import split_spec
from oneply.play.network_player import MAX_SEARCH, NetworkOptions

_SEARCH_CONSTANTS = {
    "CPuct": "cpuct",
    "PolicyTemperature": "policy_temperature",
    "ValueTemperature": "value_temperature",
    "LCBWidth": "lcb_width",
}
# The options that belong to the player, each with its key in a spec.
_SPEC_KEYS = {name: name.lower() for name in ("Temperature", "Seed", "Rules", "Search")} | _SEARCH_CONSTANTS

# Name: type, default, and the rest of the declaration.
OPTIONS = {
    "WeightsFile": ("string", "default", ""),
    "Temperature": ("string", "auto", ""),
    "Seed": ("spin", "0", " min 0 max 2147483647"),
    "Rules": ("combo", "full", " var full var paper"),
    "Search": ("spin", "0", f" min 0 max {MAX_SEARCH}"),
    **{name: ("string", str(getattr(NetworkOptions(), key)), "") for name, key in _SEARCH_CONSTANTS.items()},
    "UCI_LimitStrength": ("check", "false", ""),
    "UCI_Elo": ("spin", "1500", f" min {RATINGS[0]} max {RATINGS[-1]}"),
    "Move Overhead": ("spin", "0", " min 0 max 60000"),
    "MultiPV": ("spin", "1", " min 1 max 500"),
    "VerboseMoveStats": ("check", "false", ""),
    "Ponder": ("check", "false", ""),
    "UCI_ShowWDL": ("check", "false", ""),
    # These change nothing, but lichess-bot refuses an engine without them.
    "Threads": ("spin", "1", " min 1 max 1024"),
    "Hash": ("spin", "16", " min 1 max 33554432"),
    "SyzygyPath": ("string", "<empty>", ""),
}
_FRESH_SEED = secrets.randbelow(2**31)


@dataclasses.dataclass(frozen=True)
class Options:
    """Never changed in place, so a search keeps the options that it started with."""

    spec: str
    chosen: Mapping[str, str] = dataclasses.field(default_factory=dict)  # By `_key`.

    def __getitem__(self, name: str) -> str:
        source, of_spec = split_spec(self.spec)
        return ({"weightsfile": source} | of_spec | dict(self.chosen)).get(_key(name), OPTIONS[name][1])

    def is_on(self, name: str) -> bool:
        """The value of a check option."""
        return self[name] == "true"

    def declaration(self, name: str) -> str:
        """The option's line in the answer to `uci`."""
        kind, _, rest = OPTIONS[name]
        return f"option name {name} type {kind} default {Options(self.spec)[name]}{rest}"

    def player(self) -> tuple[str, NetworkOptions]:
        """The model's source, and how to play it."""
        source, of_file = split_spec(self["WeightsFile"])
        of_spec = split_spec(self.spec)[1]
        if source != split_spec(self.spec)[0]:
            of_spec = {name: value for name, value in of_spec.items() if name in _SPEC_KEYS.values()}
        chosen = {name: value for name, value in self.chosen.items() if name in _SPEC_KEYS.values()}
        chosen = {name: value for name, value in chosen.items() if (name, value) != ("temperature", "auto")}
        settings: dict[str, object] = {**of_spec, **of_file, **chosen}
        if str(settings.get("seed", 0)) == "0":  # Or else each game, in a new process, would be the same game.
            settings["seed"] = _FRESH_SEED
        if self.is_on("UCI_LimitStrength"):
            kept = {name: settings[name] for name in ("seed", "temperature") if name in settings}
            source, settings = "human", kept | {"elo": self["UCI_Elo"]}
        return source, parse_settings(settings, NetworkOptions, "option")

    def after(self, line: str) -> Self:
        """The options once the `setoption` command in `line` is applied."""
        match = re.search(r"\bname\s+(.*?)(?:\s+value\b(.*))?$", line.strip(), re.IGNORECASE)
        names = {name.lower(): name for name in OPTIONS}
        if not match or (key := " ".join(match[1].lower().split())) not in names:
            raise OneplyError(f"No such option in: {line[:80]}")
        value, (kind, _, rest) = (match[2] or "").strip(), OPTIONS[names[key]]
        if kind != "string":
            value = value.lower()
        elif value in ("", "<empty>"):
            value = Options(self.spec)[names[key]]
        if (kind == "check" and value not in ("true", "false")) or (kind == "spin" and not _is_within(value, rest)):
            raise OneplyError(f"{names[key]} cannot be {value[:80]!r}, and keeps its value.")
        changed = dataclasses.replace(self, chosen={**self.chosen, _key(names[key]): value})
        changed.player()
        return changed


def _key(name: str) -> str:
    return _SPEC_KEYS.get(name, name.lower())


def _is_within(value: str, declaration: str) -> bool:
    _, low, _, high = declaration.split()
    return value.isdecimal() and len(value) <= 20 and int(low) <= int(value) <= int(high)
