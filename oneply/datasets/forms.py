"""The one place that decides what a user's file is: by its suffix, and then by its columns or its first record."""

import codecs
import contextlib
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from oneply.datasets.columns import Content, WrongKindError, content_of, lacking_columns
from oneply.datasets.tables import find_header
from oneply.storage.files import (
    Opener,
    content_suffix,
    keep_kinds,
    naming_damage,
    open_binary,
    open_contents,
    read_lines,
)
from oneply.storage.signatures import require_text

Layout = Literal["pgn", "epd", "csv", "parquet", "json", "json lines", "polyglot", "bag"]


class Form(NamedTuple):
    holds: Content
    layout: Layout
    columns: Sequence[str] = ()  # A table's, as it names them.


PGN, EPD, PUZZLE_TABLE = Form("games", "pgn"), Form("positions", "epd"), Form("puzzles", "csv")

_BY_SUFFIX = {
    ".pgn": PGN,
    ".epd": EPD,
    ".fen": EPD,
    ".bag": Form("labels", "bag"),
    ".bin": Form("games", "polyglot"),
}
# Of a folder or a zip archive, only the first of these groups that it has is read. Beside games, a table is more likely
# their index, and an archive is what they were unpacked from.
_FOLDER_GROUPS = (
    {".pgn", ".fen", ".epd", ".bag"},
    {".csv", ".tsv", ".jsonl", ".parquet"},
    {".ndjson", ".json", ".zip"},
    {".bin"},
)
SUFFIXES = frozenset().union(*_FOLDER_GROUPS)
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")
_FIRST_RECORD_BYTES = 4096


def form_of_text(location: str, usual: Form, open_file: Opener = open_binary) -> Form:
    """`usual` is for a file whose name says nothing. A pipe has no suffix, and so is not read here."""
    suffix = content_suffix(location)
    if suffix in (".csv", ".tsv"):
        with contextlib.closing(read_lines(location, open_file)) as lines:
            return form_of_table(location, "csv", find_header(lines, location).names)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _of_json(location, suffix, usual, open_file)
    return _BY_SUFFIX.get(suffix, usual)


def form_of_table(location: str, layout: Layout, names: Sequence[str]) -> Form:
    if not (content := content_of(names)):
        raise lacking_columns(location, names)
    return Form(content, layout, names)


def require_content(location: str, form: Form, wanted: Collection[Content]) -> None:
    if form.holds not in wanted:
        if form.columns:
            raise lacking_columns(location, form.columns, wanted)
        needed = " or ".join(wanted)
        raise WrongKindError(f"{location} holds {form.holds}, and this needs {needed}. Is it the right file?")


def usable_files(files: Collection[str], name: str, unwanted: Collection[str] = ()) -> list[str]:
    """Of those in a folder or an archive, or matching a pattern."""
    kept = (keep_kinds(files, group.difference(unwanted), name) for group in _FOLDER_GROUPS)
    return next(filter(None, kept), [])


def _of_json(location: str, suffix: str, usual: Form, open_file: Opener) -> Form:
    start = b""
    with open_contents(location, open_file) as file, naming_damage(location), contextlib.suppress(EOFError):
        start = file.read(_FIRST_RECORD_BYTES)
    require_text(start, location)
    is_document = suffix == ".json" or start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
    names_games = any(key in start for key in (b'"games"', b'"pgn"', b'"players"'))
    if b'"fen"' in start.lower() and b'"moves"' in start.lower() and not names_games:
        raise WrongKindError(f"{location} seems to hold puzzles, which must be a table. Save it as CSV or Parquet.")
    if not start.strip() and not is_document and usual.holds == "games":
        return Form("games", "json lines")
    if (names_games or b'"moves"' in start) and b'"evals"' not in start:
        return Form("games", "json" if is_document else "json lines")
    if is_document:
        raise WrongKindError(
            f"{location} is not an archive of games from chess.com or Lichess. Evaluations go one a line, in .jsonl."
        )
    return Form("evaluations", "json lines")
