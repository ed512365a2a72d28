"""The rows of a CSV or Parquet file of labels, with no chess parsed yet, so that workers can share that work."""

import contextlib
from collections.abc import Callable, Generator, Iterator
from typing import IO, NamedTuple

from oneply.core.errors import OneplyError
from oneply.datasets.tables import SURPLUS, NoHeaderError, column_key, has_columns, read_table, require_distinct
from oneply.storage.files import content_suffix, open_binary, read_lines
from oneply.storage.places import Location, open_stored

_REQUIRED = ("fen", "move")
_OPTIONAL = ("winprobability", "centipawns", "mate", "split")
_PARQUET_ROWS = 8192


class LabelRow(NamedTuple):
    """Cells as text, empty where absent. `move` and the three values each hold one entry, or a list in brackets."""

    number: int  # Its line in a CSV file, or its row in a Parquet file, counting from 1.
    fen: str
    move: str
    win_probability: str
    centipawns: str
    mate: str
    split: str
    surplus: str = ""  # Cells beyond the header's last column.


def is_parquet(location: Location) -> bool:
    return content_suffix(str(location)) == ".parquet"


def is_table(location: Location) -> bool:
    return content_suffix(str(location)) in (".csv", ".tsv", ".parquet")


def holds_labels(location: Location) -> bool:
    """Tells labels from puzzles by the header: labels have the column `move`, and puzzles have `moves`."""
    if is_parquet(location):
        return True
    lines = read_lines(location)
    assert isinstance(lines, Generator)
    with contextlib.closing(lines):
        return has_columns(lines, _REQUIRED)


def read_label_rows(location: Location, open_file: Callable[[str], IO[bytes]] = open_binary) -> Iterator[LabelRow]:
    """Streams a file. `open_file` is for text only, as Parquet is read from its end."""
    if is_parquet(location):
        yield from _parquet_rows(str(location))
        return
    for number, row in read_table(read_lines(location, open_file), str(location), _REQUIRED, optional=_OPTIONAL):
        yield LabelRow(number, *[row.get(key, "") for key in (*_REQUIRED, *_OPTIONAL, SURPLUS)])


def _parquet_rows(location: str) -> Iterator[LabelRow]:
    import pyarrow.parquet  # A third of a second that most commands need not spend.

    with open_stored(location, stream=True) as file:
        try:
            table = pyarrow.parquet.ParquetFile(file, pre_buffer=False)
            names, number = _column_names(table.schema_arrow.names, location), 0
            for batch in table.iter_batches(_PARQUET_ROWS, columns=list(filter(None, names)), use_threads=False):
                columns = [list(map(_text, batch[name].to_pylist())) if name else [""] * len(batch) for name in names]
                yield from map(LabelRow, range(number + 1, number + 1 + len(batch)), *columns)
                number += len(batch)
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            cause = " ".join(str(error).split()).rstrip(".")
            raise OneplyError(f"{location} is cut off or is not Parquet ({cause}). Copy or export it again.") from None


def _column_names(names: list[str], where: str) -> list[str | None]:
    """The file's own name for each of `LabelRow`'s columns."""
    keys = list(map(column_key, names))
    require_distinct(keys, [*_REQUIRED, *_OPTIONAL], where)
    if not set(_REQUIRED) <= set(keys):
        raise NoHeaderError(f"{where} lacks the columns {', '.join(_REQUIRED)}. Is it the right file?")
    return list(map(dict(zip(keys, names, strict=True)).get, (*_REQUIRED, *_OPTIONAL)))


def _text(cell: object) -> str:
    return "" if cell is None else cell.decode() if isinstance(cell, bytes) else str(cell).strip()
