"""The options that the UCI engine declares."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Self

from oneply.core.errors import OneplyError
from oneply.core.settings import parse_settings
from oneply.play.network_player import NetworkOptions
from oneply.play.spec import split_spec

# Name: type, default, and the rest of the declaration.
OPTIONS = {
    "WeightsFile": ("string", "default", ""),
    "Temperature": ("string", "0", ""),
    "Seed": ("spin", "0", " min 0 max 2147483647"),
    "Rules": ("combo", "full", " var full var paper"),
    "MultiPV": ("spin", "1", " min 1 max 500"),
    "VerboseMoveStats": ("check", "false", ""),
    "Ponder": ("check", "false", ""),
    "UCI_ShowWDL": ("check", "false", ""),
    # These change nothing, but lichess-bot refuses an engine without them.
    "Move Overhead": ("spin", "0", " min 0 max 60000"),
    "Threads": ("spin", "1", " min 1 max 1024"),
    "Hash": ("spin", "16", " min 1 max 33554432"),
    "SyzygyPath": ("string", "<empty>", ""),
}
_OF_THE_PLAYER = ("temperature", "seed", "rules")


@dataclasses.dataclass(frozen=True)
class Options:
    """Never changed in place, so a search keeps the options that it started with."""

    spec: str
    chosen: Mapping[str, str] = dataclasses.field(default_factory=dict)  # By name in lower case.

    def __getitem__(self, name: str) -> str:
        source, of_spec = split_spec(self.spec)
        return ({"weightsfile": source} | of_spec | dict(self.chosen)).get(name.lower(), OPTIONS[name][1])

    def is_on(self, name: str) -> bool:
        return self[name] == "true"

    def declaration(self, name: str) -> str:
        kind, _, rest = OPTIONS[name]
        return f"option name {name} type {kind} default {Options(self.spec)[name]}{rest}"

    def player(self) -> tuple[str, NetworkOptions]:
        """The model's source, and how to play it."""
        source, of_file = split_spec(self["WeightsFile"])
        of_spec = split_spec(self.spec)[1]
        if source != split_spec(self.spec)[0]:
            of_spec = {name: value for name, value in of_spec.items() if name in _OF_THE_PLAYER}
        chosen = {name: value for name, value in self.chosen.items() if name in _OF_THE_PLAYER}
        return source, parse_settings(of_spec | of_file | chosen, NetworkOptions, "option")

    def after(self, line: str) -> Self:
        """The options once the `setoption` command in `line` is applied."""
        match = re.search(r"\bname\s+(.*?)(?:\s+value\b(.*))?$", line.strip(), re.IGNORECASE)
        names = {name.lower(): name for name in OPTIONS}
        if not match or (key := " ".join(match[1].lower().split())) not in names:
            raise OneplyError(f"No such option in: {line[:80]}")
        value, (kind, _, _) = (match[2] or "").strip(), OPTIONS[names[key]]
        if kind != "string":
            value = value.lower()
        elif value in ("", "<empty>"):
            value = Options(self.spec)[names[key]]
        if (kind == "check" and value not in ("true", "false")) or (kind == "spin" and not value.isdecimal()):
            raise OneplyError(f"{names[key]} cannot be {value[:80]!r}, and keeps its value.")
        changed = dataclasses.replace(self, chosen={**self.chosen, key: value})
        changed.player()
        return changed
