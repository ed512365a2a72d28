"""Exact scores for endgames, from Syzygy tables.

The tables count plies to the next capture, pawn move or mate (DTZ), and not to mate. So a win is scored as a mate whose
distance is made from that count, and which only orders a position's moves by progress.

Against a bare king the count is smallest where the winner forces it to take a piece. So there the true distance to mate
is worked out for two pieces, and left unknown for more.
"""

from collections.abc import Sequence
from pathlib import Path

import chess
import chess.syzygy

from oneply.board.bare_king import moves_to_mate
from oneply.board.values import UNKNOWN_MATE_DISTANCE, mate_score
from oneply.core.errors import OneplyError

_LAST_PHASE = 8  # The moves allowed for mating, once the captures and promotions that are still needed have been made.
_FARTHEST_BEST = 12  # Values tell only 20 distances apart, and slower moves need room behind the best one.
_FIFTY_MOVES = 100


def _pieces_against_bare_king(board: chess.Board) -> int:
    """0 unless one side has only its king, and the other has no pawn."""
    fewer, more = sorted(side.bit_count() - 1 for side in board.occupied_co)
    return 0 if fewer or board.pawns else more


def _without_distance(distance: int) -> int:
    """Only a mate at once is certain."""
    if distance in (0, 1):
        return distance
    return UNKNOWN_MATE_DISTANCE if distance > 0 else -UNKNOWN_MATE_DISTANCE


class Tablebase:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder).expanduser()
        self.endings = sorted(path.stem for path in self._folder.glob("K*vK*.rtbz"))  # Such as "KQvKR".
        if not self.endings:
            raise OneplyError(f"Found no Syzygy tables in {folder}. Name a folder with .rtbw and .rtbz files.")
        if halves := [name for name in self.endings if not (self._folder / f"{name}.rtbw").exists()]:
            raise OneplyError(f"{folder} lacks {halves[0]}.rtbw. Put the .rtbw and .rtbz files into one folder.")
        self.most_pieces = max(map(len, self.endings)) - 1
        self._tables = chess.syzygy.open_tablebase(str(self._folder))

    def scores(self, board: chess.Board, moves: Sequence[chess.Move]) -> list[int] | None:
        """Each move's score, or None where the tables do not reach."""
        if board.occupied.bit_count() > self.most_pieces or board.castling_rights:
            return None
        try:
            distances = [self._distance(board, move) for move in moves]
        except chess.syzygy.MissingTableError:
            return None
        except OSError as error:
            raise OneplyError(f"A Syzygy table in {self._folder} is damaged ({error}). Fetch it again.") from None
        if _pieces_against_bare_king(board) > 2:
            return [mate_score(_without_distance(each)) if each else 0 for each in distances]
        nearest_win = min((each for each in distances if each > 0), default=0)
        excess = max((nearest_win or -min(distances)) - _FARTHEST_BEST, 0)
        return [
            0 if not each else mate_score(each - excess if each > 0 else min(each + excess * (not nearest_win), -1))
            for each in distances
        ]

    def _distance(self, board: chess.Board, move: chess.Move) -> int:
        """Positive for a win, negative for a loss, and 0 for a draw."""
        board.push(move)
        try:
            if board.is_checkmate():
                return 1
            plies = -self._tables.probe_dtz(board)
            if not plies or board.halfmove_clock + abs(plies) > _FIFTY_MOVES:
                return 0
            moves, loser = (abs(plies) + 1) // 2, board.turn == (plies > 0)
            is_last_phase = 0 < (pieces := _pieces_against_bare_king(board)) <= 2
            if pieces == 2:
                moves = moves_to_mate(board, not loser) or moves
            if plies < 0:
                return -moves if is_last_phase else -_LAST_PHASE - moves
            if board.halfmove_clock:
                return 1 + moves if is_last_phase else 1 + _LAST_PHASE + moves
            return min(1 + moves, _LAST_PHASE) if is_last_phase else 1 + _LAST_PHASE
        finally:
            board.pop()

    def close(self) -> None:
        self._tables.close()
