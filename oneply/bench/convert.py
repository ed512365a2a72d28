"""Whether a player can finish: seeded won endgames, played out against Stockfish under the fifty-move rule."""

import itertools
from collections import Counter

import chess

from oneply.board.endgames import TESTED_ENDINGS, conversion_starts
from oneply.core.progress import progress
from oneply.engines.engine import Engine, best_move
from oneply.engines.stockfish import find_stockfish, read_scores
from oneply.eval.referee import Referee
from oneply.eval.tournament import Game, play_games
from oneply.play.spec import load_player

POSITIONS = 200
_WON = 200  # Centipawns.
_DEFENDER = "stockfish:depth=12"


def won_positions(pieces: str, count: int) -> list[chess.Board]:
    """The stronger side is to move. A queen or a rook always beats a bare king; Stockfish judges the rest."""
    with Engine([find_stockfish()]) as judge:

        def is_won(board: chess.Board) -> bool:
            if pieces in ("KQk", "KRk"):
                return True
            if pieces == "KBBk" and board.bishops & chess.BB_LIGHT_SQUARES in (0, board.bishops):
                return False
            judge.new_game()
            output = judge.search(f"fen {board.fen()}", "depth 12", timeout=60)
            return read_scores(output)[best_move(output)] > _WON

        boards = list(itertools.islice(filter(is_won, conversion_starts(pieces)), count))
    return [board.mirror() if index % 2 else board for index, board in enumerate(boards)]


def run(player: str) -> dict[str, object]:
    results: dict[str, object] = {}
    with load_player(player) as attacker, load_player(_DEFENDER) as defender:
        for name, pieces in TESTED_ENDINGS.items():
            boards = won_positions(pieces, POSITIONS)
            games = (
                Game("", "attacker", "defender", board) if board.turn else Game("", "defender", "attacker", board)
                for board in boards
            )
            endings, mates = Counter[str](), 0
            with progress(name.replace("_", " ").capitalize(), len(boards)) as bar:
                for game, ending in play_games({"attacker": attacker, "defender": defender}, games, Referee("off")):
                    endings[ending.reason] += 1
                    mates += ending.reason == "checkmate" and game.to_move == "defender"
                    bar.advance()
            results[name] = {"mated": mates / len(boards), "endings": dict(endings)}
    return results
