"""From the inputs that a user names to a list of files, and from those to games and positions."""

from collections import Counter
from collections.abc import Iterable, Iterator

from oneply.core.errors import OneplyError
from oneply.data_gen.job import LABELLED, Source, SourceKind
from oneply.datasets.bag import BagFile, bag_paths
from oneply.datasets.entries import Entry, InputFile, files_holding, form_of
from oneply.datasets.filters import Filters, accepted_entries
from oneply.datasets.forms import PGN, SUFFIXES, usable_files
from oneply.datasets.shorthand import expand_shorthand
from oneply.storage.files import absolute, content_suffix
from oneply.storage.places import Locations, files_matching, is_local, names_of
from oneply.storage.web import is_url

_ACCEPTED = (
    "Give games, positions, puzzles, evaluations or labels, as .pgn, .fen, .epd, .csv, .parquet, .json, .ndjson, "
    ".jsonl or .bag. They may be in a .zip, and text in .zst, .gz or .bz2"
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
    if not (usable := [location] if is_named else usable_files(sizes, name, unwanted=[".bin"])):
        raise OneplyError(f"{name} is not a kind of input that oneply reads. {_ACCEPTED}.")
    return [Source(path, kind, sizes[path]) for path, kind in zip(usable, _kinds_of(usable), strict=True)]


def _kinds_of(paths: Iterable[str]) -> Iterator[SourceKind]:
    """In a store, the first file with a suffix speaks for the others, since a job may need only a few of thousands."""
    known: dict[str, SourceKind] = {}
    for path in paths:
        alike = path if is_local(path) else content_suffix(path)
        if alike not in known:
            known[alike] = _kind_of(path)
        yield known[alike]


def _kind_of(location: str) -> SourceKind:
    form = form_of(location, PGN)
    return "bag" if form.layout == "bag" else "pgn" if form.holds == "games" else form.holds


def files_of(source: Source) -> Iterator[InputFile]:
    """Of a source that is not labelled."""
    return files_holding(source.location, PGN, "positions", "puzzles", "evaluations")


def open_bag(source: Source) -> BagFile:
    bag = BagFile(source.location)
    if bag.target != "action_value":
        raise OneplyError(f"{source.location} holds no action values to regroup. `oneply train` reads it directly.")
    return bag


def read_entries(source: Source, filters: Filters, skipped: Counter[str]) -> Iterator[Entry]:
    for file in files_of(source):
        yield from accepted_entries(file, filters, skipped)
