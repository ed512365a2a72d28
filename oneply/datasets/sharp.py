"""Finding the positions of a game where a tactic is likely, from how the game went on. It needs no engine."""

from collections.abc import Sequence

import chess
import numpy as np

from oneply.board.tokens import Snapshot, snapshot

_WORTH = (1, 3, 3, 5, 9)
_GAIN = 2  # In pawns.
_SETTLED = (3, 4, 5)  # The plies after which a gain must still stand.
_PLIES_BEFORE_MATE = 7


def _white_lead(position: Snapshot) -> int:
    white = position[6]
    return sum(
        worth * ((kind & white).bit_count() - (kind & ~white).bit_count())
        for worth, kind in zip(_WORTH, position, strict=False)
    )


def sharp_positions(before_moves: Sequence[Snapshot], final: chess.Board) -> list[Snapshot]:
    """Those from which the mover went on to mate, or soon won material other than by recapturing."""
    leads = np.array([_white_lead(position) for position in (*before_moves, snapshot(final))])
    plies, last = np.arange(len(before_moves)), len(before_moves)
    sides = np.array([1 if position[7] else -1 for position in before_moves])
    had = np.maximum(sides * leads[plies], sides * leads[np.maximum(plies - 1, 0)])
    kept = np.min([sides * leads[np.minimum(plies + ahead, last)] for ahead in _SETTLED], axis=0)
    mates = final.is_checkmate() & (last - plies <= _PLIES_BEFORE_MATE) & ((last - plies) % 2 == 1)
    return [before_moves[ply] for ply in np.flatnonzero((kept - had >= _GAIN) | mates).tolist()]
