"""One person's games among those in some files."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import chess

from oneply.board.pgn import RawGame
from oneply.core.errors import OneplyError
from oneply.core.progress import progress
from oneply.datasets.game_files import no_usable_games, read_games
from oneply.storage.places import Locations

MAX_GAMES = 250_000
TEST_GAMES = 300  # An account's latest, or the latest fifth if that is fewer.
_NAMES_SHOWN = 8


class OwnGame(NamedTuple):
    raw: RawGame
    side: chess.Color


def names_in(game: RawGame) -> tuple[str, str]:
    """Black's, then White's, so that a side is its index."""
    return game.tags.get("black", ""), game.tags.get("white", "")


def load_games(inputs: Locations) -> list[RawGame]:
    games = []
    with progress("Reading games", None) as bar:
        for game in read_games(inputs):
            games.append(game)
            bar.advance()
            if len(games) > MAX_GAMES:
                raise OneplyError(f"These files hold over {MAX_GAMES:,} games. Give one person's games.")
    if not games:
        raise no_usable_games(Counter())
    return games


def _counted_names(games: Iterable[RawGame]) -> Counter[str]:
    return Counter(name for game in games for name in set(names_in(game)) if name.strip("?"))


def regulars(games: Sequence[RawGame]) -> list[str]:
    """The names that are in all but a few games."""
    return [name for name, count in _counted_names(games).most_common(2) if count >= 0.9 * len(games)]


def only_regular(games: Sequence[RawGame]) -> str | None:
    names = regulars(games)
    return names[0] if len(names) == 1 else None


def spelt_name(games: Sequence[RawGame], name: str | None) -> str:
    """As the games spell it. Without one, that of their only regular."""
    counts = _counted_names(games)
    wanted = (name or only_regular(games) or "").strip().casefold()
    if not (known := next((each for each in counts if each.casefold() == wanted), None)):
        listed = ", ".join(f"{each[:40]} ({count:,})" for each, count in counts.most_common(_NAMES_SHOWN))
        more = f", and {len(counts) - _NAMES_SHOWN:,} more" if len(counts) > _NAMES_SHOWN else ""
        problem = f"No game is by {name!r}" if name else "Say whose games these are with --name"
        raise OneplyError(f"{problem}. The names here, with their games: {listed or 'none'}{more}.")
    return known


def own_games(games: Sequence[RawGame], name: str | None, skipped: Counter[str]) -> tuple[str, list[OwnGame]]:
    """The name, and its games with the oldest first. Games without dates stay in the order of the files."""
    known, own = spelt_name(games, name), []
    wanted = known.casefold()
    for game in games:
        sides = [bool(side) for side, each in enumerate(names_in(game)) if each.casefold() == wanted]
        if len(sides) == 1:
            own.append(OwnGame(game, sides[0]))
        else:
            skipped["cut off" if game.cut_off else "other players"] += 1
    return known, sorted(own, key=lambda game: moment(game.raw))


def moment(game: RawGame) -> list[int]:
    tags = game.tags
    return list(
        map(int, re.findall(r"\d{1,4}", f"{tags.get('utcdate') or tags.get('date', '')} {tags.get('utctime', '')}"))
    )
