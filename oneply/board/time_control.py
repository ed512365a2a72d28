"""PGN's TimeControl tag."""

import re

_NUMBER = r"\d{1,9}(?:\.\d{1,9})?"
# Seconds for some moves, or for the rest of the game, or in a sandclock; and then any increment.
_PERIOD = re.compile(rf"(?:(?P<moves>[1-9]\d{{0,3}})/|\*)?(?P<seconds>{_NUMBER})(?:\+(?P<increment>{_NUMBER}))?")
_MOVES = 40


def seconds_for_forty_moves(tag: str) -> int | None:
    """None if the tag gives no time. Periods follow each other after colons, and the last one repeats.

    >>> [seconds_for_forty_moves(tag) for tag in ("60+0.6", "20/600:300+2", "1/86400", "?")]
    [84, 940, 3456000, None]
    """
    periods = [_PERIOD.fullmatch(each) for each in "".join(tag.split()).replace(",", ".").split(":")]
    if not all(periods):
        return None
    total, left = 0.0, _MOVES
    while left:
        period = periods.pop(0) if len(periods) > 1 else periods[0]
        assert period
        moves = min(int(period["moves"] or left), left)
        total += float(period["seconds"]) + moves * float(period["increment"] or 0)
        left -= moves
    return round(total)
