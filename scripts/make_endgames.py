"""Prints seeded endgames as FEN: python scripts/make_endgames.py COUNT [PIECES ...] [--mate-in-at-least N]

Without PIECES, such as KRk, it prints the mix that the shipped model learns to finish from. No position of
`oneply bench convert` is among them, however it is turned.
"""

import argparse
import random
from collections.abc import Iterator

import chess

from oneply.bench.convert import POSITIONS, won_positions
from oneply.board.endgames import exact_scores, random_endgame
from oneply.board.values import mate_score


def turned(board: chess.Board) -> Iterator[str]:
    for _ in range(4):
        for flip in (chess.flip_diagonal, chess.flip_horizontal):
            board = board.transform(flip)
            yield from (board.epd(), board.mirror().epd())


def material(rng: random.Random) -> str:
    if rng.random() < 0.5:
        return rng.choice(["KQk", "KRk", "KRk", "KRk"])
    if rng.random() < 0.3:
        return "K" + "P" * rng.randint(1, 3) + "k" + "p" * rng.randint(0, 2)
    ours, theirs = rng.choices("QRRBNPPP", k=rng.randint(2, 4)), rng.choices("pppbnr", k=rng.choice([0, 0, 1, 1, 2]))
    return "".join(["K", *ours, "k", *theirs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("pieces", nargs="*")
    parser.add_argument("--mate-in-at-least", type=int, help="for KQk and KRk")
    asked = parser.parse_args()
    tested = [board for piece in (chess.QUEEN, chess.ROOK) for board in won_positions(piece, POSITIONS)]
    rng, kept_out, printed = random.Random(0), {epd for board in tested for epd in turned(board)}, 0
    while printed < asked.count:
        board = random_endgame(rng, rng.choice(asked.pieces) if asked.pieces else material(rng))
        scores = exact_scores(board, list(board.legal_moves)) if asked.mate_in_at_least else None
        if board.epd() not in kept_out and not (scores and max(scores) > mate_score(asked.mate_in_at_least)):
            board.halfmove_clock = 0 if asked.mate_in_at_least else rng.randrange(60)
            print(board.fen())
            printed += 1


if __name__ == "__main__":
    main()
