"""The rows of a Parquet file as text, like those of a CSV file."""

import contextlib
import datetime
import itertools
from collections.abc import Collection, Iterator
from typing import Any

from oneply.core.errors import OneplyError
from oneply.datasets.tables import Row, column_key, require_distinct
from oneply.storage.archives import is_zip
from oneply.storage.files import compression_of
from oneply.storage.places import open_stored
from oneply.storage.web import is_url

_ROWS_AT_ONCE = 2048
_BUFFER_BYTES = 1 << 18  # For each column. Without a buffer, a whole row group is read at once.


def parquet_columns(location: str) -> dict[str, str]:
    """The file's own name for each `column_key`."""
    with _opened(location) as file:
        return {column_key(name): name for name in file.schema_arrow.names}


def count_parquet_rows(location: str) -> int:
    with _opened(location) as file:
        return file.metadata.num_rows


def read_parquet(
    location: str, keys: Collection[str] | None = None, span: range | None = None, together: str | None = None
) -> Iterator[tuple[int, Row]]:
    """Each row with its number, and with the columns that `keys` names, or all.

    `span` keeps to the row groups that start in that range of bytes, so that workers can share a file. Adjacent rows
    that agree in the column `together` then stay with the first of them.
    """
    with _opened(location) as file:
        every = file.schema_arrow.names
        require_distinct(list(map(column_key, every)), list(keys or ()), location)
        names = [name for name in every if keys is None or column_key(name) in keys]
        groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
        starts = list(itertools.accumulate((each.num_rows for each in groups), initial=0))
        filled = [number for number, each in enumerate(groups) if each.num_rows]  # An empty one starts at byte 0.
        chosen = [number for number in filled if span is None or _first_byte(groups[number]) in span]
        if not chosen:
            return
        first, end = starts[chosen[0]], starts[chosen[-1] + 1]
        if not together:
            yield from enumerate(_rows(file, names, chosen), first + 1)
            return
        # Reading starts a group early, to know which rows belong to the range before.
        earlier = max((number for number in filled if number < chosen[0]), default=chosen[0])
        rows = enumerate(_rows(file, names, range(earlier, len(groups))), starts[earlier] + 1)
        for _, run in itertools.groupby(rows, lambda row: row[1][together]):
            same = list(run)
            if same[0][0] > end:
                return
            if same[0][0] > first:
                yield from same


@contextlib.contextmanager
def _opened(location: str) -> Iterator[Any]:
    import pyarrow.parquet  # A third of a second that most commands need not spend.

    if is_url(location):
        raise OneplyError(f"A .parquet file cannot be streamed, as its index comes last. Download {location} first.")
    if compression_of(location) or is_zip(location):
        raise OneplyError(f"{location} is Parquet inside an archive, and must be read from its end. Unpack it first.")
    with open_stored(location, stream=True) as file:
        try:
            yield pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=_BUFFER_BYTES)
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            cause = " ".join(str(error).split()).rstrip(".")
            raise OneplyError(f"{location} is cut off or is not Parquet ({cause}). Copy or export it again.") from None


def _first_byte(group: Any) -> int:
    return group.column(0).data_page_offset


def _rows(file: Any, names: list[str], groups: Collection[int]) -> Iterator[Row]:
    keys = list(map(column_key, names))
    for group in groups:  # Given several, Arrow keeps each one's buffers to the end.
        for batch in file.iter_batches(_ROWS_AT_ONCE, [group], names, use_threads=False):
            columns = [map(_text, batch[name].to_pylist()) for name in names]
            yield from (dict(zip(keys, cells, strict=True)) for cells in zip(*columns, strict=True))


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, datetime.date):
        return f"{cell:%Y.%m.%d}"
    if isinstance(cell, float) and cell.is_integer():  # As pandas saves whole numbers with a gap among them.
        return str(int(cell))
    return "" if cell is None else cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
