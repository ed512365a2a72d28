"""How often 30 of a person's latest games name their personal model, with names and ratings hidden.

python scripts/identification_accuracy.py MODEL GAMES [MODEL GAMES ...]

The games are among those that `human personalise` kept out of training, and no two sets share one. Nothing says which
side the person had.
"""

import contextlib
import sys
from collections import Counter

import numpy as np

from oneply import load_model
from oneply.board.pgn import RawGame, UnusableGameError
from oneply.human.account import load_games, own_games
from oneply.human.identification import ENOUGH_GAMES, game_evidence, move_evidence
from oneply.human.moves import read_human_game

SETS = 5


def latest_games(file: str, name: str) -> list[RawGame]:
    games = []
    for raw, side in reversed(own_games(load_games(file), name, Counter())[1]):
        with contextlib.suppress(UnusableGameError):
            if read_human_game(raw).moves_by(side).any():
                kept = {tag: value for tag, value in raw.tags.items() if tag == "fen"}
                games.append(RawGame(kept, raw.movetext))
        if len(games) == SETS * ENOUGH_GAMES:
            break
    return games


def main(arguments: list[str]) -> None:
    models, named = list(map(load_model, arguments[::2])), {0: [], 20: []}
    for truth, file in enumerate(arguments[1::2]):
        name = str(models[truth].provenance["person"])
        games = [read_human_game(raw, (1, 1)) for raw in latest_games(file, name)]
        by_move = [move_evidence(models, game.positions) for game in games]
        for ply, results in named.items():
            by_game = [
                game_evidence(moves[:, game.plies >= ply], game.plies[game.plies >= ply], None)
                for game, moves in zip(games, by_move, strict=True)
            ]
            right = np.reshape(by_game, (SETS, ENOUGH_GAMES, -1)).sum(axis=1).argmax(axis=1) == truth
            single = np.mean(np.argmax(by_game, axis=1) == truth)
            print(f"{name}, from ply {ply}: {right.sum()} of {SETS} sets, and {single:.0%} of single games", flush=True)
            results += right.tolist()
    for ply, results in named.items():
        print(f"From ply {ply}: {sum(results)} of {len(results)} sets")


if __name__ == "__main__":
    main(sys.argv[1:])
