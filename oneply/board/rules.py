"""Moves whose value the rules of chess settle, whatever a network or an engine says of them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import chess

from oneply.board.values import mate_score

Rules = Literal["paper", "full"]

WIN, DRAW = 1.0, 0.5
_MOST_PIECES_STOPPED = 2  # By one move: en passant takes one pawn, and may block another.
_DIAGONALS = [chess.BB_DIAG_ATTACKS[square][0] for square in chess.SQUARES]
_STRAIGHTS = [chess.BB_RANK_ATTACKS[square][0] | chess.BB_FILE_ATTACKS[square][0] for square in chess.SQUARES]
# On an empty board, by kind and square. A king's reach includes that of a pawn of either colour.
_REACH = {
    chess.PAWN: chess.BB_KING_ATTACKS,
    chess.KNIGHT: chess.BB_KNIGHT_ATTACKS,
    chess.BISHOP: _DIAGONALS,
    chess.ROOK: _STRAIGHTS,
    chess.QUEEN: [diagonal | straight for diagonal, straight in zip(_DIAGONALS, _STRAIGHTS, strict=True)],
    chess.KING: chess.BB_KING_ATTACKS,
}


def settled_moves(board: chess.Board, moves: Sequence[chess.Move], rules: Rules) -> dict[int, float]:
    """The result for the mover, by index in `moves`.

    `paper` calls it a draw when a threefold repetition can be claimed after the move. `full` adds `ending_moves`.
    """
    claims = {index: DRAW for index, after in _near_repetitions(board, moves) if after.can_claim_threefold_repetition()}
    return claims | _ending_without_history(board, moves) if rules == "full" else claims


def ending_moves(board: chess.Board, moves: Sequence[chess.Move]) -> dict[int, float]:
    """The same for checkmate, stalemate, insufficient material, the fifty-move rule and a third repetition."""
    repetitions = {index: DRAW for index, after in _near_repetitions(board, moves) if after.is_repetition(3)}
    return repetitions | _ending_without_history(board, moves)


def _ending_without_history(board: chess.Board, moves: Sequence[chess.Move]) -> dict[int, float]:
    results = {}
    for index in _possible_endings(board, moves):
        board.push(moves[index])
        if not any(board.generate_legal_moves()):
            results[index] = WIN if board.is_check() else DRAW
        elif is_dead_draw(board):
            results[index] = DRAW
        board.pop()
    return results


def ending_scores(board: chess.Board, moves: Sequence[chess.Move]) -> dict[int, int]:
    """`ending_moves` as the scores of `oneply.board.values`."""
    return {index: mate_score(1) if result == WIN else 0 for index, result in ending_moves(board, moves).items()}


def with_ending_scores(board: chess.Board, moves: Sequence[chess.Move], scores: Sequence[int]) -> list[int]:
    """A shallow or pruned search does not notice that its first move stalemates, and a cap may lower a draw.

    >>> board = chess.Board("k7/3K4/1P6/8/8/8/8/8 w - - 0 1")
    >>> with_ending_scores(board, [board.parse_san("Kc7"), board.parse_san("Kc6")], [700, 650])
    [0, 650]
    """
    exact = ending_scores(board, moves)
    return [exact.get(index, score) for index, score in enumerate(scores)]


def is_dead_draw(board: chess.Board) -> bool:
    """By the fifty-move rule or for want of material. Checkmate comes first, and is for the caller to see."""
    return board.halfmove_clock >= 100 or board.is_insufficient_material()


def _possible_endings(board: chess.Board, moves: Sequence[chess.Move]) -> Iterable[int]:
    """The indices of all the moves that end the game, and of a few others. Making every move would be slow."""
    mating_material = board.pawns | board.rooks | board.queens  # A pawn that captures and promotes removes two.
    if board.halfmove_clock >= 99 or mating_material.bit_count() <= (2 if board.pawns else 1):
        return range(len(moves))
    flights = _lasting_flights(board)
    suspects = _possible_checks(board, moves) if _has_free_pieces(board) else range(len(moves))
    return [index for index in suspects if not flights & ~_most_covered(board, moves[index])]


def _lasting_flights(board: chess.Board) -> int:
    """The empty squares beside the opponent's king that only the piece which moves could come to attack."""
    ours = board.occupied_co[board.turn]
    flights = chess.BB_KING_ATTACKS[chess.msb(board.kings & ~ours)] & ~board.occupied
    for square in chess.scan_forward(ours & ~board.pawns):
        flights &= ~_REACH[board.piece_type_at(square) or chess.KING][square]
    for square in chess.scan_forward(ours & board.pawns):
        flights &= ~chess.BB_PAWN_ATTACKS[board.turn][square]
    return flights


def _most_covered(board: chess.Board, move: chess.Move) -> int:
    """What the piece could attack from where it lands, were the board empty."""
    kind = move.promotion or board.piece_type_at(move.from_square) or chess.PAWN
    return chess.BB_ALL if kind == chess.KING and board.castling_rights else _REACH[kind][move.to_square]


def _has_free_pieces(board: chess.Board) -> bool:
    """Whether the opponent has more pieces that can move, and that nothing could pin, than one move can stop."""
    theirs = board.occupied_co[not board.turn]
    king = chess.msb(board.kings & theirs)
    unpinnable = theirs & ~board.kings & ~_REACH[chess.QUEEN][king]
    behind_a_piece = board.occupied << 8 if board.turn == chess.WHITE else board.occupied >> 8
    free = (unpinnable & board.pawns & ~behind_a_piece).bit_count()
    if free <= _MOST_PIECES_STOPPED:
        free += sum(bool(board.attacks_mask(each) & ~theirs) for each in chess.scan_forward(unpinnable & ~board.pawns))
    return free > _MOST_PIECES_STOPPED


def _possible_checks(board: chess.Board, moves: Sequence[chess.Move]) -> Iterator[int]:
    """The indices of all the moves that give check, and of a few others."""
    ours = board.occupied_co[board.turn]
    king = chess.msb(board.kings & ~ours)

    def sliding_to_king(occupied: int) -> tuple[int, int]:
        rank = chess.BB_RANK_ATTACKS[king][chess.BB_RANK_MASKS[king] & occupied]
        file = chess.BB_FILE_ATTACKS[king][chess.BB_FILE_MASKS[king] & occupied]
        return chess.BB_DIAG_ATTACKS[king][chess.BB_DIAG_MASKS[king] & occupied], rank | file

    diagonal, straight = sliding_to_king(board.occupied)
    checking_squares = {
        chess.PAWN: chess.BB_PAWN_ATTACKS[not board.turn][king] | chess.BB_BACKRANKS,
        chess.KNIGHT: chess.BB_KNIGHT_ATTACKS[king],
        chess.BISHOP: diagonal,
        chess.ROOK: straight,
        chess.QUEEN: diagonal | straight,
        chess.KING: chess.BB_C1 | chess.BB_G1 | chess.BB_C8 | chess.BB_G8,  # By castling.
    }
    if board.ep_square is not None:
        checking_squares[chess.PAWN] |= chess.BB_SQUARES[board.ep_square]
    screens = (diagonal | straight) & ours
    far_diagonal, far_straight = sliding_to_king(board.occupied & ~screens)
    screened = far_diagonal & (board.bishops | board.queens) | far_straight & (board.rooks | board.queens)
    discoverers = 0
    for square in chess.scan_forward(screened & ours):
        discoverers |= chess.between(king, square) & screens
    for index, move in enumerate(moves):
        targets = checking_squares[board.piece_type_at(move.from_square) or chess.PAWN]
        if targets >> move.to_square & 1 or discoverers >> move.from_square & 1:
            yield index


def _near_repetitions(board: chess.Board, moves: Sequence[chess.Move]) -> Iterator[tuple[int, chess.Board]]:
    """The board after each move that comes within a move of a position that has stood twice. Exact tests are slow."""
    repeated = _repeated_occupancies(board)
    for index, move in enumerate(moves if repeated else ()):
        after = board.occupied & ~(1 << move.from_square) | 1 << move.to_square
        if any((after ^ occupied).bit_count() <= 2 for occupied in repeated):
            board.push(move)
            yield index, board
            board.pop()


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
