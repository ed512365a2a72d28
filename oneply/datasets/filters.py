"""Which of an input's games and positions to accept."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

import msgspec

from oneply.board.pgn import RawGame, Speed
from oneply.core.errors import log, unknown
from oneply.core.settings import Settings
from oneply.datasets.entries import Entry, InputFile


class Filters(Settings, frozen=True):
    """Which games to accept, judged from their tags alone. Ratings must hold for both players."""

    min_rating: int | None = None
    max_rating: int | None = None
    speeds: tuple[Speed, ...] = ()
    bots: bool = True

    def __post_init__(self) -> None:
        speeds = (self.speeds,) if isinstance(self.speeds, str) else tuple(sorted(set(self.speeds)))
        for speed in set(speeds) - set(get_args(Speed)):
            raise unknown("speed", speed, get_args(Speed))
        msgspec.structs.force_setattr(self, "speeds", speeds)

    def rejection(self, game: RawGame) -> str | None:
        if game.cut_off:
            return "cut off"
        if not game.is_standard:
            return "variant"
        if not self.bots and game.has_bot:
            return "bot"
        if self.speeds and game.speed not in self.speeds:
            return "time control"
        if self.min_rating is None and self.max_rating is None:
            return None
        white, black = game.rating("white"), game.rating("black")
        if white is None or black is None:
            return "no rating"
        too_low = self.min_rating is not None and min(white, black) < self.min_rating
        too_high = self.max_rating is not None and max(white, black) > self.max_rating
        return "rating" if too_low or too_high else None


def accepted_entries(file: InputFile, filters: Filters, skipped: Counter[str]) -> Iterator[Entry]:
    """The entries that pass the filters. The others are counted in `skipped`."""
    cut_before, has_evaluations = skipped["cut off"], file.form.holds == "evaluations"
    try:
        for entry in file.entries():
            if isinstance(entry, RawGame) and (reason := filters.rejection(entry)):
                skipped[reason] += 1
            elif isinstance(entry, str) and entry.startswith("{") != has_evaluations:
                skipped["bad line" if has_evaluations else "illegal position"] += 1
            else:
                yield entry
    except EOFError:
        skipped["cut off"] += 1
    if skipped["cut off"] > cut_before:
        log.warning("%s is cut off. Everything whole before the cut was read.", file.location)
