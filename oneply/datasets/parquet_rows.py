"""The rows of a Parquet file as text, like those of a CSV file."""

import contextlib
import itertools
from collections.abc import Collection, Iterator
from typing import IO, Any

from oneply.board.pgn import MAX_GAME_CHARACTERS
from oneply.core.errors import OneplyError
from oneply.datasets.columns import Row, places_of
from oneply.storage.files import MAX_LINE, compression_of, decode_text
from oneply.storage.places import open_by_columns, open_stored
from oneply.storage.web import is_url

_ROWS_AT_ONCE = 512
_BUFFER_BYTES = 1 << 18  # For each column. Without a buffer, a whole row group is read at once.


class ParquetTable:
    """Reads the file's footer, once. `copy` is a local path that stands in for `location`."""

    def __init__(self, location: str, copy: str | None = None) -> None:
        import pyarrow.parquet  # A third of a second that most commands need not spend.

        if is_url(location):
            raise OneplyError(
                f"A .parquet file cannot be streamed, as its index comes last. Download {location} first."
            )
        if compression_of(location):
            raise OneplyError(f"{location} is compressed Parquet, which must be read from its end. Unpack it first.")
        self._location, self._path = location, copy or location
        with open_stored(self._path) as file, self._naming_faults():
            footer = pyarrow.parquet.ParquetFile(file)
            self._metadata = footer.metadata
            self.names: list[str] = footer.schema_arrow.names
        self.row_count: int = self._metadata.num_rows

    def rows(self, wanted: Collection[str], span: range | None = None) -> Iterator[tuple[int, Row]]:
        """The wanted columns of each row, with its number.

        `span` keeps to the row groups that start in that range of bytes, so that workers can share a file.
        """
        import pyarrow.parquet

        places = places_of(wanted, self.names, self._location)
        names = [self.names[place] for place in places.values()]
        groups = list(map(self._metadata.row_group, range(self._metadata.num_row_groups)))
        first_rows = itertools.accumulate((group.num_rows for group in groups), initial=1)
        with open_by_columns(self._path) as stored, self._naming_faults():
            file = pyarrow.parquet.ParquetFile(
                stored, metadata=self._metadata, pre_buffer=False, buffer_size=_BUFFER_BYTES
            )
            for index, (group, first_row) in enumerate(zip(groups, first_rows, strict=False)):
                if group.num_rows and (span is None or group.column(0).data_page_offset in span):
                    self._check_dictionaries(stored, index, names)
                    # Given several groups, Arrow keeps each one's buffers to the end.
                    batches = file.iter_batches(_ROWS_AT_ONCE, [index], names, use_threads=False)
                    cells = (zip(*(self._texts(batch[name]) for name in names), strict=True) for batch in batches)
                    pairs = map(zip, itertools.repeat(list(places)), itertools.chain.from_iterable(cells))
                    yield from enumerate(map(dict, pairs), first_row)

    def _check_dictionaries(self, stored: IO[bytes], group: int, names: list[str]) -> None:
        """Before any row is expanded, since a tiny file can repeat one enormous cell in every row."""
        import pyarrow.parquet

        chunks = map(self._metadata.row_group(group).column, range(self._metadata.num_columns))
        large = [
            chunk.path_in_schema
            for chunk in chunks
            if chunk.path_in_schema in names and chunk.physical_type == "BYTE_ARRAY"
            if chunk.has_dictionary_page and chunk.total_uncompressed_size > MAX_LINE
        ]
        if large:
            options = {"metadata": self._metadata, "pre_buffer": False, "buffer_size": _BUFFER_BYTES}
            file = pyarrow.parquet.ParquetFile(stored, read_dictionary=large, **options)
            for column in next(file.iter_batches(1, [group], large, use_threads=False)).columns:
                self._checked_texts(column.dictionary)

    def _texts(self, column: Any) -> list[str]:
        import pyarrow

        if pyarrow.types.is_date(column.type) or pyarrow.types.is_timestamp(column.type):
            # Arrow's years go beyond Python's.
            return [(cell or "")[:10].replace("-", ".") for cell in column.cast(pyarrow.string()).to_pylist()]
        return self._checked_texts(column)

    def _checked_texts(self, column: Any) -> list[str]:
        texts = [cell.strip() if type(cell) is str else _text(cell) for cell in column.to_pylist()]
        for text in texts if column.nbytes >= MAX_LINE else ():
            if len(text) >= MAX_LINE and (
                len(text) > MAX_GAME_CHARACTERS or max(map(len, text.split("\n"))) >= MAX_LINE
            ):
                raise self._too_long()
        return texts

    def _too_long(self) -> OneplyError:
        return OneplyError(
            f"{self._location} has a cell of over {MAX_GAME_CHARACTERS:,} characters, or with a line of over "
            f"{MAX_LINE:,}. Is it the right file?"
        )

    @contextlib.contextmanager
    def _naming_faults(self) -> Iterator[None]:
        import pyarrow

        try:
            yield
        except MemoryError:
            raise self._too_long() from None
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError, OverflowError) as error:
            cause = " ".join(str(error).split()).rstrip(".")
            raise OneplyError(
                f"{self._location} is cut off or is not Parquet ({cause}). Copy or export it again."
            ) from None


def _text(cell: object) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float):
        if cell.is_integer():  # As pandas saves whole numbers with a gap among them.
            return str(int(cell))
        text = repr(cell)
        return f"{text}0" if text[-4:-3] == "." else text  # Three decimals would pass for thousands.
    return (decode_text(cell) if isinstance(cell, bytes) else str(cell)).strip()
