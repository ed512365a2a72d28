"""A game as a PGN file has it: its tags, and its moves still as text."""

import bisect
import dataclasses
import re
from typing import Literal, get_args

from oneply.board.fen import PLAIN_DASHES
from oneply.board.pgn_tokens import COMMENT
from oneply.board.time_control import seconds_for_forty_moves

Speed = Literal["ultrabullet", "bullet", "blitz", "rapid", "classical", "correspondence"]

RESULTS = ("1-0", "0-1", "1/2-1/2", "*")
BAD_RECORD = {"unreadable": "yes"}  # The tags of a record that should have held a game.

_PROGRAM_TAGS = {"type": "program", "title": "bot", "iscomp": "yes"}
_LAST_ZEROS = re.compile(r"(?<![\w-])0-0(?=\s*(?:\{[^{}]*\}\s*)?\Z)")
_SPEEDS: tuple[Speed, ...] = get_args(Speed)
_SPEED_LIMITS = (30, 180, 480, 1500, 21_600)
_STANDARD_VARIANTS = {"", "standard", "chess", "normal", "from position"}


class UnusableGameError(Exception):
    """The message is the reason under which the game is counted."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.detail = f"{reason} {detail}".strip()


@dataclasses.dataclass(frozen=True)
class RawGame:
    """Unfinished jobs store these, so the fields are part of a format."""

    tags: dict[str, str]  # Names in lower case.
    movetext: str
    cut_off: bool = False

    def __post_init__(self) -> None:
        if self.tags.get("result") == "0-0":  # Both sides lost, and the token that says so looks like castling.
            object.__setattr__(self, "movetext", _LAST_ZEROS.sub("*", self.movetext))

    def rating(self, side: str) -> int | None:
        """The rating of `white` or `black`, if its tag holds one."""
        text = self.tags.get(f"{side}elo", "")
        return int(text) if text.isdecimal() and len(text) <= 9 else None

    @property
    def result(self) -> str:
        """The Result tag, or else the token that ends the moves."""
        return _result_ending(self.tags.get("result", "")) or _result_ending(COMMENT.sub(" ", self.movetext)) or "*"

    @property
    def pace(self) -> int | None:
        """The seconds that the time control gives for 40 moves."""
        return seconds_for_forty_moves(self.tags.get("timecontrol", ""))

    @property
    def speed(self) -> Speed | None:
        """Lichess's name for the time control."""
        if self.tags.get("timecontrol") == "-":
            return "correspondence"
        return None if (pace := self.pace) is None else _SPEEDS[bisect.bisect(_SPEED_LIMITS, pace)]

    @property
    def has_bot(self) -> bool:
        """Whether either side is a program, as the PGN standard, Lichess or FICS marks one."""
        return any(
            self.tags.get(side, "").startswith("lichess AI level")
            or any(self.tags.get(side + tag, "").lower() == value for tag, value in _PROGRAM_TAGS.items())
            for side in ("white", "black")
        )

    @property
    def is_standard(self) -> bool:
        """Whether the Variant tag, if there is one, means ordinary chess."""
        return self.tags.get("variant", "").lower() in _STANDARD_VARIANTS


def _result_ending(text: str) -> str | None:
    plain = text.rstrip().translate(PLAIN_DASHES).replace("½", "1/2").replace(" - ", "-")
    return next((result for result in RESULTS[:3] if plain.endswith(result)), None)
