"""Moves whose value the rules of chess settle, so that no network is asked."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import chess

Rules = Literal["paper", "full"]

WIN, DRAW = 1.0, 0.5


def settled_moves(board: chess.Board, moves: Sequence[chess.Move], rules: Rules) -> dict[int, float]:
    """The result for the mover, by index in `moves`.

    `paper` calls it a draw when a threefold repetition can be claimed after the move. `full` adds checkmate,
    stalemate, insufficient material and the fifty-move rule.
    """
    repeated = _repeated_occupancies(board)
    if rules == "paper" and not repeated:
        return {}
    settled = {}
    for index, move in enumerate(moves):
        board.push(move)
        if rules == "full" and not any(board.generate_legal_moves()):
            settled[index] = WIN if board.is_check() else DRAW
        elif (rules == "full" and is_dead_draw(board)) or (
            # The exact test is slow, and can hold only within one move of a position that has stood twice.
            any((board.occupied ^ occupied).bit_count() <= 2 for occupied in repeated)
            and board.can_claim_threefold_repetition()
        ):
            settled[index] = DRAW
        board.pop()
    return settled


def is_dead_draw(board: chess.Board) -> bool:
    """By the fifty-move rule or for want of material. Checkmate comes first, and is for the caller to see."""
    return board.halfmove_clock >= 100 or board.is_insufficient_material()


def _repeated_occupancies(board: chess.Board) -> list[int]:
    """The occupied squares of positions that may have stood twice since the last capture or pawn move."""
    plies = min(board.halfmove_clock, len(board.move_stack))
    if plies < 4:
        return []
    earlier = board.copy(stack=plies)
    seen = Counter([(earlier.occupied, earlier.turn)])
    for _ in range(plies):
        earlier.pop()
        seen[earlier.occupied, earlier.turn] += 1
    return [occupied for (occupied, _), count in seen.items() if count >= 2]
