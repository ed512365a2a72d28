"""Rows of a CSV or TSV file as people and spreadsheets save it."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from oneply.core.errors import OneplyError, log
from oneply.storage.places import Location, writing

_SEPARATORS = ",;\t|"
_LINES_BEFORE_HEADER = 50
_MOST_LINES_A_ROW = 20
_PLACEMENT = re.compile(r"\w+(/\w+){7} [wb] ")

Row = dict[str, str]
SURPLUS = "+"  # The key of whatever a row holds beyond the header's last column.


class NoHeaderError(OneplyError):
    pass


def read_table(
    lines: Iterable[str],
    where: str,
    required: Sequence[str],
    *,
    optional: Sequence[str] = (),
    otherwise: Sequence[str] = (),
    implied_header: Sequence[str] = (),
) -> Iterator[tuple[int, Row]]:
    """Each row that is not empty, with its line number. Keys are the header's letters and digits in lower case.

    The header has the `required` columns, or `otherwise` those.
    A file with no header is read as if it had `implied_header`, lined up on the column that holds FENs.
    """
    numbered = _with_lists_whole(enumerate(_warning_if_cut_off(lines, where), 1))
    head = list(itertools.islice(numbered, _LINES_BEFORE_HEADER))
    start, separator, header = _find_header([line for _, line in head], where, required, otherwise, implied_header)
    require_distinct(header, [*required, *optional], where)
    for number, line in itertools.chain(head[start:], numbered):
        cells = _cells(line, separator)
        if any(cells) and not (column_key(cells[0]) == header[0] and list(map(column_key, cells)) == header):
            row, surplus = dict(zip(header, cells, strict=False)), "".join(cells[len(header) :])
            yield number, row | {SURPLUS: surplus} if surplus else row


def possible_headers(lines: Iterable[str]) -> list[list[str]]:
    """The keys of each line that `read_table` might take for the header, with each separator."""
    head: list[str] = []
    with contextlib.suppress(EOFError):
        head.extend(itertools.islice(lines, _LINES_BEFORE_HEADER))
    return [list(map(column_key, _cells(line, each))) for line in head for each in _SEPARATORS]


def _with_lists_whole(numbered: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """pandas writes a column of lists as NumPy prints them, which wraps a long one over several lines."""
    for _, group in itertools.groupby(_row_starts(numbered), lambda each: each[0]):
        numbers, lines = zip(*group, strict=True)
        yield numbers[0], lines[0] if len(lines) == 1 else "".join(line.rstrip("\n") for line in lines)


def _row_starts(numbered: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    start, before = 0, ""
    for number, line in numbered:
        if not (line.startswith(" '") and before.rstrip().endswith("'") and number - start < _MOST_LINES_A_ROW):
            start = number
        before = line
        yield start, line


def require_distinct(header: Sequence[str], keys: Sequence[str], where: str) -> None:
    if repeated := [key for key in keys if header.count(key) > 1]:
        raise OneplyError(f"{where} has two columns called {repeated[0]!r}. Remove one.")


def _find_header(
    lines: Sequence[str], where: str, required: Sequence[str], otherwise: Sequence[str], implied: Sequence[str]
) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines):
        for separator in _SEPARATORS:
            cells = _cells(line, separator)
            keys = list(map(column_key, cells))
            if set(required) <= set(keys) or (otherwise and set(otherwise) <= set(keys)):
                return index + 1, separator, keys
            fens = [column for column, cell in enumerate(cells) if _PLACEMENT.match(cell)]
            if implied and fens and len(cells) > 1 and (shift := fens[0] - implied.index("fen")) >= 0:
                return index, separator, [""] * shift + list(implied)
    raise NoHeaderError(f"{where} has no header with the columns {', '.join(required)}. Is it the right file?")


def _cells(line: str, separator: str) -> list[str]:
    # Line by line, so that a stray quote spoils one row and not the rest of the file.
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return [line]


def column_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def read_rating(text: str) -> int | None:
    if not text:
        return None
    # No rating has three decimals, so `1.784` and `1,784` can only be thousands.
    number = re.sub(r"(?<=^\d)[.,'\u2019\s](?=\d{3}([.,]\d+)?$)", "", text).replace(",", ".")
    with contextlib.suppress(ValueError):
        if 0 <= float(number) < 10_000:
            return round(float(number))
    raise ValueError(f"{text!r} is not a rating")


def _warning_if_cut_off(lines: Iterable[str], where: str) -> Iterator[str]:
    try:
        yield from lines
    except EOFError:
        log.warning("%s is cut off. Its whole rows were read.", where)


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
