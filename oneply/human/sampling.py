"""How often each side of each game is trained on, so that no account or rating band dominates."""

import dataclasses
import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import chess
import numpy as np

from oneply.board.pgn import RawGame, UnusableGameError
from oneply.core.errors import OneplyError
from oneply.core.progress import progress
from oneply.datasets.account import TEST_GAMES, moment, names_in
from oneply.datasets.filters import Filters
from oneply.datasets.game_files import no_usable_games, read_games
from oneply.human.played_moves import ratings_of
from oneply.storage.places import Locations

MAX_GAMES = 2_000_000
_ACCOUNT_GAMES = 500  # An account with more counts for only this many.
_SPARED_GAMES = TEST_GAMES + 50  # `personalise` reaches further back if some of the latest are unusable.
_BAND, _BAND_SHARE = 200, 0.1


class _Side(NamedTuple):
    moment: list[int]
    game: int
    side: chess.Color


@dataclasses.dataclass(frozen=True)
class SamplingWeights:
    """Both arrays are [game, side], for every game in the files.

    A side is due whenever `weight * epochs + phase` passes a whole number. So one number says how far training has
    come, and no side is repeated before the others of its weight have had their turn.
    """

    weights: np.ndarray
    phases: np.ndarray
    skipped: dict[str, int]

    @property
    def fingerprint(self) -> str:
        """The same in whatever order the games come."""
        return hashlib.sha256(np.sort(self.phases, axis=None).tobytes()).hexdigest()[:16]

    def due(self, since: float, until: float) -> np.ndarray:
        """[game, side]: whether it is trained on between these numbers of epochs, which are at most one apart."""
        return np.floor(self.weights * until + self.phases) > np.floor(self.weights * since + self.phases)


def sampling_weights(games: Locations) -> SamplingWeights:
    """Reads only the tags."""
    ratings, phases, skipped = [], [], Counter[str]()
    accounts = defaultdict[str, list[_Side]](list)
    for index, game in enumerate(_counted(games)):
        phases.append(np.frombuffer(hashlib.sha256(game.movetext.encode(errors="replace")).digest()[:8], "<u4"))
        try:
            ratings.append(_ratings_by_side(game))
        except UnusableGameError as reason:
            ratings.append((0, 0))
            skipped[str(reason)] += 1
            continue
        for side, name in enumerate(names_in(game)):
            if name.strip("?"):
                accounts[name.casefold()].append(_Side(moment(game), index, bool(side)))
    weights = np.sign(ratings).astype(float)
    if not (usable := np.count_nonzero(weights)):
        raise no_usable_games(skipped, "Give rated games of standard chess.")
    for sides in accounts.values():
        if len(sides) > _ACCOUNT_GAMES:
            weights[[each.game for each in sides], [int(each.side) for each in sides]] *= _ACCOUNT_GAMES / len(sides)
            weights[[each.game for each in sorted(sides)[-min(_SPARED_GAMES, math.ceil(len(sides) / 5)) :]]] = 0
    skipped["an account's test games"] = int(usable - np.count_nonzero(weights)) // 2
    bands = np.unique(np.array(ratings) // _BAND, return_inverse=True)[1].reshape(weights.shape)
    totals = np.bincount(bands.ravel(), weights.ravel())
    most = max(_BAND_SHARE * totals.sum(), totals.sum() / np.count_nonzero(totals))
    return SamplingWeights(weights * (most / np.maximum(totals, most))[bands], np.array(phases) / 2**32, dict(+skipped))


def _counted(games: Locations) -> Iterator[RawGame]:
    with progress("Counting games", None) as bar:
        for count, game in enumerate(read_games(games)):
            if count == MAX_GAMES:
                raise OneplyError(f"These files hold over {MAX_GAMES:,} games. Use `human prepare` and `train`.")
            bar.advance()
            yield game


def _ratings_by_side(game: RawGame) -> tuple[int, int]:
    if reason := Filters(bots=False).rejection(game):
        raise UnusableGameError(reason)
    white, black = ratings_of(game)
    return black, white
