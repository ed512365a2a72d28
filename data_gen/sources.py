"""From the inputs that a user names to a list of files, and from those to games and positions."""

from collections import Counter
from collections.abc import Iterator

from oneply.board.pgn import RawGame
from oneply.core.errors import OneplyError, log
from oneply.data_gen.job import LABELLED, Filters, Source, SourceKind
from oneply.datasets.bag import BagFile, bag_paths
from oneply.datasets.entries import Entry, InputFile
from oneply.datasets.forms import PGN, PUZZLE_TABLE, SUFFIXES, Form, form_of, usable_files
from oneply.datasets.puzzle_file import puzzle_location
from oneply.storage.files import absolute, content_suffix, expand_month, lichess_url
from oneply.storage.places import Locations, files_matching, names_of
from oneply.storage.web import is_url

_ACCEPTED = (
    "Give games, positions, puzzles, evaluations or labels, as .pgn, .fen, .epd, .csv, .parquet, .json, .ndjson, "
    ".jsonl or .bag. Text may be in .zst, .gz, .bz2 or .zip"
)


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
        if content_suffix(name) == ".bag":
            raise OneplyError(f"A .bag file cannot be streamed, as its index comes last. Download {name} first.")
        return [Source(name, _kind_of(name), None)]
    location = absolute(name)
    if (paths := bag_paths(location)) != [location]:
        return [source for path in paths for source in _expand(path)]
    sizes = files_matching(location)
    if not sizes:
        raise OneplyError(f"Found no file at {name}. Check the path.")
    is_named = list(sizes) == [location] and content_suffix(location) in SUFFIXES
    if not (usable := [location] if is_named else usable_files(sizes, name)):
        raise OneplyError(f"{name} is not a kind of input that oneply reads. {_ACCEPTED}.")
    return [Source(path, _kind_of(path), sizes[path]) for path in usable]


def _form_of(location: str) -> Form:
    """Lichess's older puzzle files have no header."""
    return form_of(location, PUZZLE_TABLE if content_suffix(location) in (".csv", ".tsv") else PGN)


def _kind_of(location: str) -> SourceKind:
    form = _form_of(location)
    return "bag" if form.layout == "bag" else "pgn" if form.holds == "games" else form.holds


def input_file(location: str) -> InputFile:
    return InputFile(location, _form_of(location))


def open_bag(source: Source) -> BagFile:
    bag = BagFile(source.location)
    if bag.target != "action_value":
        raise OneplyError(f"{source.location} holds no action values to regroup. `oneply train` reads it directly.")
    return bag


def read_entries(source: Source, filters: Filters, skipped: Counter[str]) -> Iterator[Entry]:
    return accepted_entries(input_file(source.location), filters, skipped)


def accepted_entries(file: InputFile, filters: Filters, skipped: Counter[str]) -> Iterator[Entry]:
    """The entries that pass the filters. The others are counted in `skipped`."""
    cut_before, has_evaluations = skipped["cut off"], file.form.holds == "evaluations"
    try:
        for entry in file.entries():
            if isinstance(entry, RawGame) and (reason := filters.rejection(entry)):
                skipped[reason] += 1
            elif isinstance(entry, str) and entry.startswith("{") != has_evaluations:
                skipped["bad line" if has_evaluations else "illegal position"] += 1
            else:
                yield entry
    except EOFError:
        skipped["cut off"] += 1
    if skipped["cut off"] > cut_before:
        log.warning("%s is cut off. Everything whole before the cut was read.", file.location)
