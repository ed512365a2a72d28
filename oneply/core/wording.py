"""Figures as they read in tables and messages."""

import re
from collections.abc import Mapping

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\udc80-\udc9f]")  # The last are bytes that were not UTF-8.
_CREDENTIALS = re.compile(r"(?<=://)[^/?#\s]*@")
_QUERY = re.compile(r"(https?://[^?\n]*)\?\S*(?: \S*[=&]\S*)*[^\s.,:;)'\"]")  # As typed, it may hold spaces.


def without_secrets(text: str) -> str:
    """Without the password or the query of any URL in it.

    >>> without_secrets("Cannot fetch https://me:pw@example.org/g.pgn?token=SECRET: HTTP 404.")
    'Cannot fetch https://example.org/g.pgn: HTTP 404.'
    >>> without_secrets("Is https://example.org/my games.pgn?by=a b&token=SECRET right? Check it.")
    'Is https://example.org/my games.pgn right? Check it.'
    """
    return _QUERY.sub(r"\1", _CREDENTIALS.sub("", text))


def harmless(text: str) -> str:
    r"""With control characters spelt out, so that text from a file cannot command the terminal.

    >>> print(harmless("\x1b[31mred"))
    \x1b[31mred
    """
    return _CONTROLS.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", text)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def list_reasons(skipped: Mapping[str, int]) -> str:
    return ", ".join(f"{reason}: {count:,}" for reason, count in skipped.items()) or "none at all"
