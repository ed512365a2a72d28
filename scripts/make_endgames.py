"""Prints seeded endgames as FEN: python scripts/make_endgames.py COUNT PIECES... [--mate-in-at-least N]

PIECES is such as KRk. No position of `oneply bench convert` is among them, however it is turned.
"""

import argparse
import random

from oneply.board.endgames import conversion_hashes, exact_scores, random_endgame
from oneply.board.tokens import encode_boards, identity_hashes
from oneply.board.values import mate_score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("pieces", nargs="+")
    parser.add_argument("--mate-in-at-least", type=int, help="for KQk and KRk")
    asked = parser.parse_args()
    rng, kept_out, printed = random.Random(0), set(conversion_hashes()), 0
    while printed < asked.count:
        board = random_endgame(rng, rng.choice(asked.pieces))
        scores = exact_scores(board, list(board.legal_moves)) if asked.mate_in_at_least else None
        is_tested = identity_hashes(encode_boards([board]))[0] in kept_out
        if not is_tested and not (scores and max(scores) > mate_score(asked.mate_in_at_least)):
            board.halfmove_clock = 0 if asked.mate_in_at_least else rng.randrange(60)
            print(board.fen())
            printed += 1


if __name__ == "__main__":
    main()
