"""Whether each `elo=` matches its own band best: python -m dev.own_band MODEL FOLDER

FOLDER is from `split_unread_games`. A move counts by its own player's rating, whoever the opponent is, because few
games are between two players of one band. Otherwise the protocol is Maia's.
"""

import contextlib
import sys

import numpy as np

from oneply.board.context import CLOCK, OPPONENT_RATING, PACE, RATING, UNKNOWN
from oneply.board.pgn import UnusableGameError
from oneply.datasets.game_files import read_games
from oneply.datasets.positions import Positions
from oneply.human.played_moves import OPENING_PLIES, is_hurried, read_human_game
from oneply.human.protocol import BAND
from oneply.model.model import Model
from oneply.model.spec import model_of

BANDS = (1100, 1500, 1900)


def moves_in(band: int, file: str) -> Positions:
    parts = []
    for raw in read_games(file):
        with contextlib.suppress(UnusableGameError):
            game = read_human_game(raw)
            context = game.positions.context
            assert context is not None
            is_calm = (game.plies >= OPENING_PLIES) & ~is_hurried(context[:, CLOCK])
            parts.append(game.positions.take(np.flatnonzero(is_calm & (context[:, RATING] // BAND == band // BAND))))
    return Positions.concatenate(parts)


def matches(model: Model, elo: int, moves: Positions) -> np.ndarray:
    assert moves.context is not None
    context, legal = moves.context.copy(), np.split(moves.actions, moves.offsets[1:-1])
    context[:, [RATING, OPPONENT_RATING]], context[:, [CLOCK, PACE]] = elo, UNKNOWN
    predictions = model.predict(moves.boards, legal, context, distributions=False)
    return moves.scores[moves.offsets[:-1] + [each.policy_logits.argmax() for each in predictions]]


if __name__ == "__main__":
    _, name, folder = sys.argv
    model = model_of(name)
    for band in BANDS:
        moves = moves_in(band, f"{folder}/test-{band}.pgn")
        matched = {elo: matches(model, elo, moves) for elo in BANDS}
        lead = matched[band] - max((matched[elo] for elo in BANDS if elo != band), key=np.mean)
        shares = "  ".join(f"elo={elo} {each.mean():.1%}" for elo, each in matched.items())
        margin = 1.96 * lead.std() / len(lead) ** 0.5
        print(f"{band}: {len(moves):,} moves  {shares}  lead {100 * lead.mean():+.2f} ± {100 * margin:.2f}", flush=True)
