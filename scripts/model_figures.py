"""Two figures of a model that no command gives: python scripts/model_figures.py MODEL CHESSBENCH_TEST.csv"""

import sys

import chess

import oneply

MAIN_LINES = (
    *("e4", "d4", "c4", "Nf3", "e4 e5", "e4 c5", "e4 e6", "e4 c6"),
    *("d4 d5 c4", "d4 Nf6 c4", "e4 e5 Nf3 Nc6 Bb5", "e4 e5 Nf3 Nc6 Bc4"),
)


def main(model: str, reference: str) -> None:
    with oneply.load_player(model, rules="paper") as player, oneply.load_player("stockfish:depth=14") as judge:
        found = oneply.measure_player(player, reference)
        print(
            f"Of {found.positions:,} positions: regret {found.regret:.4f}, action accuracy {found.action_accuracy:.1%}"
        )
        for line in MAIN_LINES:
            board = chess.Board()
            for san in line.split():
                board.push_san(san)
            (move,), (verdict,) = player.play([board]), judge.evaluate([board])
            loss = verdict.win_probabilities.max() - verdict.win_probabilities[verdict.moves.index(move)]
            print(f"After {line}, {board.san(move)} gives away {loss:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
