"""Writes eval/openings.txt: 500 distinct, level lines of eight plies, from Stockfish choosing among its good moves."""

import random
from pathlib import Path

import chess
import numpy as np

import oneply

LINES, PLIES, DEPTH = 500, 8, 5
GOOD_MOVE, LEVEL = 0.035, 0.08  # In win probability: from the best move, and from 50%.


def main() -> None:
    rng, lines, known = random.Random(0), dict[str, str](), dict[str, oneply.Evaluation]()
    with oneply.load_player(f"stockfish:depth={DEPTH}") as stockfish:
        while len(lines) < LINES:
            board = chess.Board()
            for _ in range(PLIES):
                if board.epd() not in known:
                    known[board.epd()] = stockfish.evaluate([board])[0]
                evaluation = known[board.epd()]
                chances = evaluation.win_probabilities
                assert chances is not None
                chosen = rng.choice(np.flatnonzero(chances >= chances.max() - GOOD_MOVE).tolist())
                board.push(evaluation.moves[chosen])
                chance = chances[chosen]
            if abs(chance - 0.5) <= LEVEL:
                lines[board.epd()] = chess.Board().variation_san(board.move_stack)
    (Path(__file__).parent.parent / "eval" / "openings.txt").write_text("\n".join(sorted(lines.values())) + "\n")


if __name__ == "__main__":
    main()
