"""Prints the games that `human train` has not reached: python scripts/unread_games.py EPOCHS GAMES... > unread.pgn

After less than one epoch, they are far more than the games that it holds out.
"""

import sys

from oneply.datasets.game_files import read_games
from oneply.human.census import take_census

if __name__ == "__main__":
    _, epochs, *files = sys.argv
    for game, sides in zip(read_games(files), take_census(files).due(0, float(epochs)), strict=True):
        if not sides.any():
            print(*(f'[{name} "{value}"]' for name, value in game.tags.items()), "", game.movetext, "", sep="\n")
