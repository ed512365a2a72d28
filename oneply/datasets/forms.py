"""The one place that decides what a user's file is: by its suffix, and then by its columns or its first record."""

import codecs
import contextlib
import itertools
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from oneply.core.errors import OneplyError
from oneply.datasets.parquet_rows import parquet_columns
from oneply.datasets.tables import possible_headers
from oneply.storage.archives import is_zip, members_suffix
from oneply.storage.files import content_suffix, keep_kinds, naming_damage, open_contents, read_lines
from oneply.storage.signatures import require_text

Content = Literal["games", "positions", "puzzles", "evaluations", "labels"]
Layout = Literal["pgn", "epd", "csv", "parquet", "json", "json lines", "polyglot", "bag"]


class Form(NamedTuple):
    holds: Content
    layout: Layout


PGN, EPD, PUZZLE_TABLE = Form("games", "pgn"), Form("positions", "epd"), Form("puzzles", "csv")

_BY_SUFFIX = {
    ".pgn": PGN,
    ".epd": EPD,
    ".fen": EPD,
    ".bag": Form("labels", "bag"),
    ".bin": Form("games", "polyglot"),
}
# In this order, since DeepMind's puzzles also have a column `pgn`.
COLUMNS: tuple[tuple[Content, tuple[str, ...]], ...] = (
    ("labels", ("fen", "move")),
    ("games", ("movetext",)),
    ("puzzles", ("fen", "moves")),
    ("evaluations", ("fen", "line", "depth")),
    ("games", ("pgn",)),
)
# Of a folder, only the first of these groups that it has is read. Beside games, a table is more likely their index, and
# an archive is what they were unpacked from.
_FOLDER_GROUPS = (
    {".pgn", ".fen", ".epd", ".bag"},
    {".csv", ".tsv", ".jsonl", ".parquet"},
    {".ndjson", ".json", ".zip"},
)
SUFFIXES = frozenset(_BY_SUFFIX).union(*_FOLDER_GROUPS)
_FIRST_RECORD_BYTES = 4096


class WrongKindError(OneplyError):
    pass


def form_of(location: str, usual: Form) -> Form:
    """`usual` is for a file whose name or header says nothing. A pipe has no suffix, and so is not read here."""
    suffix = members_suffix(location) if is_zip(location) else content_suffix(location)
    if suffix == ".parquet":
        return Form(_by_columns([parquet_columns(location)]) or _refuse_columns(location), "parquet")
    if suffix in (".csv", ".tsv"):
        with contextlib.closing(read_lines(location)) as lines:
            content = _by_columns(possible_headers(lines))
        return Form(content, "csv") if content else usual
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _of_json(location, suffix, usual)
    return _BY_SUFFIX.get(suffix, usual)


def form_holding(location: str, usual: Form, *also: Content) -> Form:
    """Refuses a file that holds something other than `usual` does."""
    form = form_of(location, usual)
    if form.holds not in (usual.holds, *also):
        wanted = " or ".join([usual.holds, *also])
        raise WrongKindError(f"{location} holds {form.holds}, and this needs {wanted}. Is it the right file?")
    return form


def usable_files(files: Collection[str], name: str, unwanted: Collection[str] = ()) -> list[str]:
    """Of those in a folder, or matching a pattern."""
    kept = (keep_kinds(files, group.difference(unwanted), name) for group in _FOLDER_GROUPS)
    return next(filter(None, kept), [])


def _by_columns(headers: Iterable[Collection[str]]) -> Content | None:
    for header, (content, columns) in itertools.product(headers, COLUMNS):
        if all(column in header for column in columns):
            return content
    return None


def _refuse_columns(location: str) -> Content:
    raise WrongKindError(
        f"{location} lacks the columns of games (movetext), puzzles (fen, moves), evaluations (fen, line, depth) "
        "and labels (fen, move). Is it the right file?"
    )


def _of_json(location: str, suffix: str, usual: Form) -> Form:
    start = b""
    with contextlib.closing(open_contents(location)) as files:
        file = next(files)
        with naming_damage(location), contextlib.suppress(EOFError):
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
