"""Numbers as people, spreadsheets, R and pandas write them in a table's cells."""

import contextlib
import re

from oneply.board.fen import PLAIN_DASHES

_MISSING = frozenset(("", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-"))
_THOUSANDS = re.compile(r"^([-+]?[1-9]\d*)[.,'\u2019\s](?=\d{3}([.,]0{1,2})?$)")


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def read_whole_number(cell: str) -> int | None:
    """Raises ValueError for a fraction. The number is known to be whole, so `1.250` can only be 1250.

    >>> [read_whole_number(cell) for cell in ("-69", "69,0", "1.250", "NA")]
    [-69, 69, 1250, None]
    """
    if cell.removeprefix("-").isdecimal():
        return int(cell)
    if is_missing(cell):
        return None
    plain = _THOUSANDS.sub(r"\1", cell.translate(PLAIN_DASHES)).replace(",", ".")
    number = float(plain)
    if not number.is_integer() or cell.endswith((".000", ",000")):  # That could be 1 or 1000.
        raise ValueError(cell)
    return int(number)


def read_rating(cell: str) -> int | None:
    if is_missing(cell):
        return None
    # No rating has three decimals, so `1.784` and `1,784` can only be thousands.
    number = re.sub(r"(?<=^\d)[.,'\u2019\s](?=\d{3}([.,]\d+)?$)", "", cell).replace(",", ".")
    with contextlib.suppress(ValueError):
        if 0 <= float(number) < 10_000:
            return round(float(number))
    raise ValueError(f"{cell!r} is not a rating")
