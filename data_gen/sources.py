"""From the inputs that a user names to a list of files, and from those to games and positions."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from oneply.board.pgn import RawGame, split_games
from oneply.core.errors import OneplyError, log
from oneply.data_gen.job import LABELLED, Filters, Source, SourceKind
from oneply.datasets.bag import BagFile, bag_paths
from oneply.datasets.label_rows import holds_labels
from oneply.datasets.puzzle_file import LICHESS_COLUMNS, puzzle_location
from oneply.datasets.tables import read_table
from oneply.storage.files import (
    absolute,
    content_suffix,
    expand_month,
    keep_kinds,
    lichess_url,
    open_binary,
    read_lines,
)
from oneply.storage.places import Locations, files_matching, names_of
from oneply.storage.web import is_url

KINDS: dict[str, SourceKind] = {
    ".pgn": "pgn",
    ".fen": "positions",
    ".epd": "positions",
    ".csv": "puzzles",
    ".tsv": "puzzles",
    ".jsonl": "evaluations",
    ".bag": "bag",
    ".parquet": "labels",
}
_ACCEPTED = (
    "Give .pgn, .fen, .epd, puzzle .csv or Lichess .jsonl files (plain, .zst, .gz or .bz2), "
    "or labels in .bag, .csv or .parquet files"
)


class PuzzleRow(NamedTuple):
    fen: str
    moves: str  # The opponent's first, as Lichess has them.


Entry = RawGame | PuzzleRow | str  # Text is a line that should hold a position, or in braces an evaluation.


def find_sources(inputs: Locations) -> tuple[Source, ...]:
    """Inputs keep their order, and the files of a folder or a pattern are sorted. A file named twice counts once."""
    sources = tuple(dict.fromkeys(source for name in names_of(inputs) for source in _expand(name)))
    if not sources:
        raise OneplyError(f"No input was given. {_ACCEPTED}.")
    labelled = next((source for source in sources if source.kind in LABELLED), None)
    if labelled and any(source.kind != labelled.kind for source in sources):
        raise OneplyError(
            f"{labelled.location} brings its own labels, and cannot be mixed with other kinds of input. Give it apart."
        )
    return sources


def expand_shorthand(name: str) -> str:
    """The URL that a name such as `lichess:puzzles` stands for. Other names stay as they are."""
    return lichess_url("lichess_db_eval.jsonl.zst") if name == "lichess:evals" else expand_month(puzzle_location(name))


def _expand(name: str) -> list[Source]:
    name = expand_shorthand(name)
    if is_url(name):
        if (suffix := content_suffix(name)) in (".bag", ".parquet"):
            raise OneplyError(f"A {suffix} file cannot be streamed, as its index comes last. Download {name} first.")
        return [Source(name, _kind_of(name), None)]
    location = absolute(name)
    if (paths := bag_paths(location)) != [location]:
        return [source for path in paths for source in _expand(path)]
    sizes = files_matching(location)
    if not sizes:
        raise OneplyError(f"Found no file at {name}. Check the path.")
    # Beside games, a table is more likely their index or a log than puzzles or evaluations.
    suffixes = KINDS.keys() - {".csv", ".tsv", ".jsonl", ".parquet"}
    if not (usable := keep_kinds(sizes, suffixes, name) or keep_kinds(sizes, KINDS, name)):
        raise OneplyError(f"{name} is not a kind of input that oneply reads. {_ACCEPTED}.")
    return [Source(path, _kind_of(path), sizes[path]) for path in usable]


def _kind_of(location: str) -> SourceKind:
    kind = KINDS.get(content_suffix(location), "pgn")
    return "labels" if kind == "puzzles" and holds_labels(location) else kind


def open_bag(source: Source) -> BagFile:
    bag = BagFile(source.location)
    if bag.target != "action_value":
        raise OneplyError(f"{source.location} holds no action values to regroup. `oneply train` reads it directly.")
    return bag


def read_entries(
    source: Source, filters: Filters, skipped: Counter[str], open_file: Callable[[str], IO[bytes]] = open_binary
) -> Iterator[Entry]:
    """The entries that pass the filters. The others are counted in `skipped`."""
    return entries_in(read_lines(source.location, open_file), source, filters, skipped)


def entries_in(lines: Iterator[str], source: Source, filters: Filters, skipped: Counter[str]) -> Iterator[Entry]:
    cut_before = skipped["cut off"]
    if source.kind == "pgn":
        for game in split_games(lines):
            if reason := filters.rejection(game):
                skipped[reason] += 1
            else:
                yield game
    elif source.kind == "puzzles":
        for _, row in read_table(lines, source.location, ("fen", "moves"), implied_header=LICHESS_COLUMNS):
            yield PuzzleRow(row.get("fen", ""), row.get("moves", "").lower())
    else:
        try:
            for line in (line for line in map(str.strip, lines) if line and not line.startswith("#")):
                if line.startswith("{") == (source.kind == "evaluations"):
                    yield line
                else:
                    skipped["bad line" if source.kind == "evaluations" else "illegal position"] += 1
        except EOFError:
            skipped["cut off"] += 1
    if skipped["cut off"] > cut_before:
        log.warning("%s is cut off. Everything whole before the cut was read.", source.location)
