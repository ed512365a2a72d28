"""How often 30 of a person's latest games name their personal model, with names and ratings hidden.

The games are among those that `human personalise` kept out of training, and no two sets share one. Nothing says which
side the person had.
"""

import contextlib
from collections import Counter
from pathlib import Path

import numpy as np

from oneply import load_model
from oneply.board.pgn import RawGame, UnusableGameError
from oneply.datasets.account import load_games, own_games
from oneply.human.identification import ENOUGH_GAMES, game_evidence, move_evidence
from oneply.human.played_moves import read_human_game

SETS = 5
FIRST_PLY = 20


def latest_games(file: Path, name: str) -> list[RawGame]:
    games = []
    for raw, side in reversed(own_games(load_games(file), name, Counter())[1]):
        with contextlib.suppress(UnusableGameError):
            if read_human_game(raw).moves_by(side).any():
                kept = {tag: value for tag, value in raw.tags.items() if tag == "fen"}
                games.append(RawGame(kept, raw.movetext))
        if len(games) == SETS * ENOUGH_GAMES:
            break
    return games


def measure(model_files: dict[Path, Path]) -> list[int]:
    """For each person's games and model, how many of the sets name that model."""
    models, identified = list(map(load_model, model_files.values())), []
    for truth, file in enumerate(model_files):
        by_game = []
        for raw in latest_games(file, str(models[truth].provenance["person"])):
            game = read_human_game(raw, (1, 1))
            counts = game.plies >= FIRST_PLY
            by_game.append(game_evidence(move_evidence(models, game.positions)[:, counts], game.plies[counts], None))
        by_set = np.reshape(by_game, (SETS, ENOUGH_GAMES, -1)).sum(axis=1)
        identified.append(int((by_set.argmax(axis=1) == truth).sum()))
    return identified
