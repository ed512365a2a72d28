"""CSV and TSV files, as people and spreadsheets save them."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from oneply.board.pgn import MAX_GAME_CHARACTERS
from oneply.core.errors import OneplyError, log
from oneply.datasets.columns import (
    LICHESS_PUZZLE_COLUMNS,
    TELLING_COLUMNS,
    Row,
    column_key,
    content_of,
    lacking_columns,
    places_of,
)
from oneply.storage.places import Location, writing

T = TypeVar("T")

SURPLUS = "+"  # A row has this key if it has cells beyond the header's last column,
UNCLOSED = '"'  # and this one if it opens a quotation that never closes.

_SEPARATORS = ",;\t|"
_LINES_BEFORE_HEADER = 50
_MOST_LINES_READ_AGAIN = 200_000  # After stray quotes, beyond ten for each line.
_UNNAMED = [""] * 20  # Without a header, no cell is one too many.
_PLACEMENT = re.compile(r"\w{1,8}(/\w{1,8}){7} [wb] ")
_SQUARE = re.compile(r"[a-h][1-8]")


class Header(NamedTuple):
    names: Sequence[str]
    separator: str
    lines_before_rows: int


def find_header(lines: Iterable[str], where: str) -> Header:
    """The first line that, with some separator, names the columns of a known layout."""
    candidates: list[Header] = []
    implied = None
    with contextlib.suppress(EOFError):
        for index, line in enumerate(itertools.islice(lines, _LINES_BEFORE_HEADER)):
            splits = [Header(_cells_of_line(line, each), each, index + 1) for each in _SEPARATORS]
            candidates += splits
            if _PLACEMENT.search(line):  # The rows have begun.
                implied = _implied_header(max(splits, key=lambda each: len(each.names)))
                break
    headers = [each for each in candidates if content_of(each.names)]
    filled_lines = sorted(
        {each.lines_before_rows for each in candidates if "".join(each.names).strip(_SEPARATORS + " ")}
    )
    for number, following in itertools.zip_longest(filled_lines, filled_lines[1:]):
        of_line = [each for each in headers if each.lines_before_rows == number]
        is_title = any(each.lines_before_rows == following for each in headers)  # Such as "Moves, March".
        if of_line and not is_title:
            return max(of_line, key=lambda each: len(each.names))
    widest = max(candidates, key=lambda each: sum(map(bool, each.names)), default=Header([], ",", 0))
    # A line that is as wide as the rows is their header, whose names we do not know.
    if implied and widest.lines_before_rows > implied.lines_before_rows:
        return implied
    raise lacking_columns(where, widest.names)


def _implied_header(first_row: Header) -> Header | None:
    """Lichess's older puzzle files have no header, and a list of positions often has none."""
    cells, separator, number = first_row
    place = next((place for place, cell in enumerate(cells) if _PLACEMENT.match(cell.strip())), None)
    if place is None:
        return None
    if not any(map(_SQUARE.search, cells[place + 1 :])):  # It has no moves.
        return Header([""] * place + ["fen", *_UNNAMED], separator, number - 1)
    return Header([""] * (place - 1) + [*LICHESS_PUZZLE_COLUMNS, *_UNNAMED], separator, number - 1) if place else None


def read_table(lines: Iterable[str], where: str, wanted: Collection[str]) -> Iterator[tuple[int, Row]]:
    """The wanted columns of each row that is not empty, with the number of the row's first line.

    A compressed file that was cut off raises EOFError after its last whole row.
    """
    lines, head, is_cut_off = iter(lines), list[str](), False
    try:
        head.extend(itertools.islice(lines, _LINES_BEFORE_HEADER))
    except EOFError:
        is_cut_off = True
    header = find_header(head, where)
    yield from _rows(itertools.chain(head[header.lines_before_rows :], lines), header, where, wanted)
    if is_cut_off:
        raise EOFError


def whole_rows(rows: Iterable[T], where: str) -> Iterator[T]:
    try:
        yield from rows
    except EOFError:
        log.warning("%s is cut off. Its whole rows were read.", where)


def _rows(body: Iterator[str], header: Header, where: str, wanted: Collection[str]) -> Iterator[tuple[int, Row]]:
    names, places = header.names, places_of(wanted, header.names, where)
    header_words = {name for name in names if column_key(name) in TELLING_COLUMNS}
    for number, cells, is_closed in _parse(body, header, where):
        if not header_words.isdisjoint(cells) and _is_another_header(cells, [*names, *wanted]):
            names, places = cells, places_of(wanted, cells, where)
            continue
        row = {key: cells[place].strip() for key, place in places.items() if place < len(cells)}
        if len(cells) > len(names) and "".join(cells[len(names) :]).strip():
            row[SURPLUS] = "yes"
        if not is_closed:
            row[UNCLOSED] = "yes"
        if any(row.values()) or "".join(cells).strip():
            yield number, row


def _is_another_header(cells: Sequence[str], known: Sequence[str]) -> bool:
    """Files that were joined keep their headers. Most cells must be names, as a player may be called `moves`."""
    keys, known_keys = [column_key(cell) for cell in cells if cell], set(map(column_key, known))
    return bool(content_of(cells)) and 2 * sum(key in known_keys for key in keys) > len(keys)


def _parse(lines: Iterator[str], header: Header, where: str) -> Iterator[tuple[int, list[str], bool]]:
    """Each row's line number and cells, and whether its quotes close.

    A stray quote would swallow the rows after it. So a row that is not valid CSV is taken to be its first line alone.
    That cannot be done for games, since a line from the middle of one could pass for a whole game.
    """
    separator, number, read_again = header.separator, header.lines_before_rows + 1, 0
    csv.field_size_limit(max(csv.field_size_limit(), MAX_GAME_CHARACTERS))
    of_row: list[str] = []
    put_back: list[str] = []

    def watched() -> Iterator[str]:
        size = 0
        while line := put_back.pop() if put_back else next(lines, ""):
            size = size + len(line) if of_row else len(line)
            if size > MAX_GAME_CHARACTERS:
                raise OneplyError(
                    f"The row at line {number} of {where} has over {MAX_GAME_CHARACTERS:,} characters. "
                    "Does it open a quotation that never closes?"
                )
            of_row.append(line)
            yield line

    while True:
        try:
            for cells in csv.reader(watched(), delimiter=separator, skipinitialspace=True, strict=True):
                yield number, cells, True
                number += len(of_row)
                of_row.clear()
            return
        except csv.Error:
            read_again += len(of_row) - 1
            is_doubtful = len(of_row) > 1 and content_of(header.names) == "games"
            if is_doubtful or read_again > _MOST_LINES_READ_AGAIN + 10 * number:
                raise OneplyError(
                    f"The row at line {number} of {where} has a quotation that does not close at the end of its cell. "
                    "Correct it, or fetch the file again if it is cut off."
                ) from None
            cells = _cells_of_line(of_row[0].rstrip("\n") + "\n", separator)
            yield number, cells, not cells[-1].endswith("\n")
            number += 1
            put_back += reversed(of_row[1:])
            of_row.clear()


def _cells_of_line(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]


def write_table(to: Location, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A new CSV file, with 1 and 0 for true and false."""
    with writing(to, replace=False) as file, io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="") as text:
        writer = csv.writer(text)
        writer.writerow(header)
        writer.writerows(map(_written, row) for row in rows)


def _written(cell: object) -> object:
    return as_text(cell) if isinstance(cell, str) else int(cell) if isinstance(cell, bool) else cell


def as_text(cell: str) -> str:
    """Keeps a spreadsheet from running a user's text as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
