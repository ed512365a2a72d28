"""The rows of a CSV or Parquet file of labels, with no chess parsed yet, so that workers can share that work."""

from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from oneply.datasets.forms import Form, form_holding
from oneply.datasets.parquet_rows import read_parquet
from oneply.datasets.tables import SURPLUS, Row, read_table
from oneply.storage.files import content_suffix, open_binary, read_lines
from oneply.storage.places import Location

_REQUIRED = ("fen", "move")
_OPTIONAL = ("winprobability", "centipawns", "mate", "split")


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


def read_label_rows(location: Location, open_file: Callable[[str], IO[bytes]] = open_binary) -> Iterator[LabelRow]:
    """Streams a file. `open_file` is for text only, as Parquet is read from its end."""
    if is_parquet(location):
        rows = _parquet_rows(str(location))
    else:
        rows = read_table(read_lines(location, open_file), str(location), _REQUIRED, optional=_OPTIONAL)
    for number, row in rows:
        yield LabelRow(number, *[row.get(key, "") for key in (*_REQUIRED, *_OPTIONAL, SURPLUS)])


def _parquet_rows(location: str) -> Iterator[tuple[int, Row]]:
    form_holding(location, Form("labels", "parquet"))
    return read_parquet(location, (*_REQUIRED, *_OPTIONAL))
