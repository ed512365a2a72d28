"""Printing results on stdout, for people or as JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import cyclopts
import msgspec
import rich.box
import rich.console
import rich.table

from oneply.core.wording import harmless

Json = Annotated[bool, cyclopts.Parameter(help="Print one JSON object.")]
PlayerSpec = Annotated[str, cyclopts.Parameter(help="NAME[:key=value,...]: a model, a run, random, stockfish or uci.")]


def plain(result: object) -> Any:
    """A record as dictionaries and lists."""
    return msgspec.to_builtins(result)


def say(*parts: object, sep: str = " ") -> None:
    """`print`, for lines that may hold text from a user's file."""
    print(harmless(sep.join(map(str, parts))))


def print_json(result: object) -> None:
    print(json.dumps(plain(result), separators=(",", ":")))  # msgspec refuses names that were not UTF-8.


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, text_columns: Sequence[str] = ()) -> None:
    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, title in enumerate(header):
        table.add_column(
            harmless(title), justify="right" if index and title not in text_columns else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(harmless(_text(cell)) for cell in row))
    console = rich.console.Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)


def report(figures: Mapping[str, object], as_json: bool, *, hide: Sequence[str] = ()) -> None:
    """One figure a line, without those in `hide`; or all of them as JSON."""
    if as_json:
        print_json(figures)
        return
    shown = {name.replace("_", " "): value for name, value in figures.items() if name not in hide}
    for name, value in shown.items():
        say(f"{name:<{max(map(len, shown))}}  {_text(value)}")


def _text(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int) or (isinstance(value, float) and 1000 <= abs(value) < 1e9):
        return f"{value:,.0f}"
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{str(name).replace('_', ' ')}: {_text(each)}" for name, each in value.items()) or "none"
    return str(value)
