"""The rows of a CSV or Parquet file of labels, with no chess parsed yet, so that workers can share that work."""

from collections.abc import Iterator
from typing import NamedTuple

from oneply.datasets.entries import InputFile, files_holding
from oneply.datasets.forms import TABLE_SUFFIXES, Form
from oneply.datasets.tables import SURPLUS, whole_rows
from oneply.storage.archives import is_zip
from oneply.storage.files import content_suffix
from oneply.storage.places import Location

LABEL_TABLE = Form("labels", "csv")
_COLUMNS = ("fen", "move", "winprobability", "centipawns", "mate", "split")


class LabelRow(NamedTuple):
    """Cells as text, empty where absent. `move` and the three values each hold one entry, or a list in brackets."""

    number: int  # Its line in a CSV file, or its row in a Parquet file, counting from 1.
    fen: str
    move: str
    win_probability: str
    centipawns: str
    mate: str
    split: str
    surplus: str = ""  # Whether it has cells beyond the header's last column.


def is_parquet(location: Location) -> bool:
    return content_suffix(str(location)) == ".parquet"


def is_table(location: Location) -> bool:
    return content_suffix(str(location)) in TABLE_SUFFIXES or is_zip(str(location))


def read_label_rows(location: Location) -> Iterator[LabelRow]:
    for file in files_holding(str(location), LABEL_TABLE):
        yield from label_rows_of(file)


def label_rows_of(file: InputFile) -> Iterator[LabelRow]:
    for number, row in whole_rows(file.rows(_COLUMNS), file.location):
        yield LabelRow(number, *[row.get(key, "") for key in (*_COLUMNS, SURPLUS)])
