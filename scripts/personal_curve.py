"""The gain of personal models against the games that they train on: python scripts/personal_curve.py OUT ACCOUNT.pgn...

Each is tested on the account's latest games, and trained on those just before. The largest are kept in OUT.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from oneply.board.context import CLOCK
from oneply.datasets.positions import Positions
from oneply.eval.guesses import guess_moves
from oneply.human.account import TEST_GAMES, load_games, own_games
from oneply.human.moves import OPENING_PLIES, is_hurried
from oneply.human.personal import fine_tune, games_needed, recent_rating, usable_games
from oneply.model.loading import load_model
from oneply.model.model import Model
from oneply.model.model_file import save_model
from oneply.storage.places import locate

COUNTS = (50, 200, 1000)


def measure(file: Path, out: Path) -> None:
    base, (name, own) = load_model("human"), own_games(load_games(file), None, Counter())
    games = games_needed(usable_games(reversed(own), Counter(), Counter()), None)
    later = games[: min(TEST_GAMES, len(games) // 5)]
    earlier = [game for game in games[len(later) :] if not game.held_out]
    test = Positions.concatenate([game.positions for game in later])
    assert test.context is not None
    calm = (np.concatenate([game.plies for game in later]) >= OPENING_PLIES) & ~is_hurried(test.context[:, CLOCK])
    before, rating = guess_moves(base, test).matched, recent_rating(earlier)
    print(f"{file.name}, rated {rating}: base {before.mean():.1%}, filtered {before[calm].mean():.1%}")
    for count in (*(each for each in COUNTS if each < len(earlier)), len(earlier)):
        with tempfile.TemporaryDirectory() as work:
            fine_tune(locate(work), earlier[:count], base, "human", None)
            personal = load_model(locate(work) / "run")
            gains = 100.0 * guess_moves(personal, test).matched - 100 * before
        print(f"  {count} games: {gains.mean():+.1f} points, filtered {gains[calm].mean():+.1f}", flush=True)
    save_model(
        Model(personal.config, personal.weights, {"person": name, "rating": rating}), out / f"{file.name}.oneply"
    )


if __name__ == "__main__":
    for each in sys.argv[2:]:
        measure(Path(each), Path(sys.argv[1]))
