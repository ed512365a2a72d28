"""Prints the games that `human train` never reads: python -m dev.held_out_games GAMES... > held-out.pgn

They are the one in fifty that every dataset holds out, and the latest games of each large account.
"""

import contextlib
import sys

from oneply.board.pgn import UnusableGameError, is_test_game, replay
from oneply.datasets.game_files import read_games
from oneply.human.sampling import sampling_weights

if __name__ == "__main__":
    for game, weights in zip(read_games(sys.argv[1:]), sampling_weights(sys.argv[1:]).weights, strict=True):
        with contextlib.suppress(UnusableGameError):
            if is_test_game(replay(game, lambda _: None).final, game.tags.get("fen", "")) or not weights.any():
                print(*(f'[{name} "{value}"]' for name, value in game.tags.items()), "", game.movetext, "", sep="\n")
