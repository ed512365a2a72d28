"""Whether a player can finish: seeded won endgames, played out against Stockfish under the fifty-move rule."""

import random
from collections import Counter

import chess

from oneply.board.endgames import random_endgame
from oneply.core.progress import progress
from oneply.eval.referee import Referee
from oneply.eval.tournament import Game, play_games
from oneply.play.spec import load_player

POSITIONS = 200
_DEFENDER = "stockfish:depth=12"


def won_positions(piece: chess.PieceType, count: int) -> list[chess.Board]:
    """King and `piece` against king. With the stronger side to move, every legal such position is won."""
    rng = random.Random(piece)
    boards = [random_endgame(rng, f"K{chess.piece_symbol(piece).upper()}k") for _ in range(count)]
    return [board.mirror() if index % 2 else board for index, board in enumerate(boards)]


def run(player: str) -> dict[str, object]:
    results: dict[str, object] = {}
    with load_player(player) as attacker, load_player(_DEFENDER) as defender:
        for piece in (chess.QUEEN, chess.ROOK):
            games = (
                Game("", "attacker", "defender", board) if board.turn else Game("", "defender", "attacker", board)
                for board in won_positions(piece, POSITIONS)
            )
            endings = Counter[str]()
            with progress(f"King and {chess.piece_name(piece)}", POSITIONS) as bar:
                for _, ending in play_games({"attacker": attacker, "defender": defender}, games, Referee("off")):
                    endings[ending.reason] += 1
                    bar.advance()
            results[chess.piece_name(piece)] = {"mated": endings["checkmate"] / POSITIONS, "endings": dict(endings)}
    return results
