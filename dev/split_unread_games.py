"""Splits what `human train` has not reached: python -m dev.split_unread_games EPOCHS OUT GAMES...

OUT/test-1100.pgn and the like are for `own_band`. OUT/train.pgn has the other unread games, with fewer of those at the
ends of the rating range, and every game of the scarce low ratings again.
"""

import contextlib
import random
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from oneply.board.pgn import RawGame, UnusableGameError
from oneply.datasets.account import names_in
from oneply.datasets.game_files import read_games
from oneply.human.played_moves import ratings_of
from oneply.human.protocol import BAND, is_bullet
from oneply.human.sampling import sampling_weights

BANDS = (1100, 1500, 1900)
MOST_TEST_GAMES = 700
MOST_GAMES_OF_AN_ACCOUNT = 3  # Or a few large accounts would stand for the band.
SCARCE, USUAL, SHARE_OF_THE_UNUSUAL = range(1000, 1300), range(1000, 2000), 0.2


def ratings_by_side(game: RawGame) -> tuple[int, ...]:
    with contextlib.suppress(UnusableGameError):
        return ratings_of(game)[::-1]
    return ()


def band_test(band: int, games: list[RawGame], unread: list[int]) -> Iterator[int]:
    accounts = Counter[str]()
    for index in unread:
        game = games[index]
        sides = zip(ratings_by_side(game), names_in(game), strict=False)
        names = [name.strip("?") for rating, name in sides if 0 <= rating - band < BAND]
        if names and all(accounts[name] < MOST_GAMES_OF_AN_ACCOUNT for name in names):
            accounts.update(filter(None, names))
            yield index


def write(path: Path, games: Iterable[RawGame]) -> None:
    with path.open("w") as file:
        for game in games:
            tags = (f'[{name} "{value}"]' for name, value in game.tags.items())
            print(*tags, "", game.movetext, "", sep="\n", file=file)


if __name__ == "__main__":
    _, epochs, out, *files = sys.argv
    sampling, games, rng = sampling_weights(files), list(read_games(files)), random.Random(0)
    was_read, usable = sampling.due(0, float(epochs)).max(axis=1), sampling.weights.max(axis=1) > 0
    unread = [i for i, game in enumerate(games) if not (was_read[i] or game.has_bot or is_bullet(game))]
    rng.shuffle(unread)
    Path(out).mkdir(parents=True, exist_ok=True)
    for band in BANDS:
        tested = list(band_test(band, games, unread))[:MOST_TEST_GAMES]
        usable[tested] = False
        write(Path(out, f"test-{band}.pgn"), (games[index] for index in tested))

    def is_wanted(index: int) -> bool:
        ratings = ratings_by_side(games[index])
        if any(rating in SCARCE for rating in ratings):
            return True
        return not was_read[index] and (any(each in USUAL for each in ratings) or rng.random() < SHARE_OF_THE_UNUSUAL)

    write(Path(out, "train.pgn"), (game for index, game in enumerate(games) if usable[index] and is_wanted(index)))
