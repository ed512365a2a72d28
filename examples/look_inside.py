"""A linear probe of each layer, and a knock-out of each head: python examples/look_inside.py GAMES.pgn [MODEL]"""

import itertools
import sys

import chess
import chess.pgn
import numpy as np

import oneply


def read_boards(pgn: str, games: int) -> list[chess.Board]:
    """One position from each game, so that no test position has a near copy among the probe's training positions."""
    rng, boards = np.random.default_rng(0), []
    with open(pgn, encoding="utf-8-sig", errors="replace") as file:
        for game in itertools.islice(iter(lambda: chess.pgn.read_game(file), None), games):
            if nodes := list(game.mainline())[10:-1]:
                boards.append(nodes[rng.integers(len(nodes))].board())
    return boards


def can_be_taken(board: chess.Board, move: chess.Move) -> bool:
    """What the probe is to find: whether the opponent can capture the piece that has just moved."""
    after = board.copy(stack=False)
    after.push(move)
    return any(reply.to_square == move.to_square for reply in after.legal_moves)


def probe_accuracy(features: list[np.ndarray], labels: list[np.ndarray]) -> float:
    """Fits a least-squares classifier to the moves of half of the positions, and tests it on the others."""
    (x, x_test), (y, y_test) = ((np.concatenate(each[::2]), np.concatenate(each[1::2])) for each in (features, labels))
    x, x_test = (np.column_stack([each, np.ones(len(each))]) for each in (x, x_test))
    weights = np.linalg.lstsq(x, 2.0 * y - 1, rcond=None)[0]
    return float(np.mean((x_test @ weights > 0) == y_test))


def move_layers(model) -> range:
    return range(model.config.layers - model.config.move_layers, model.config.layers)


def probe_layers(boards: list[chess.Board], model) -> dict[str, float]:
    seen = oneply.inspect(boards, model, keep=["inputs", "hidden"])
    labels = [np.array([can_be_taken(each.board, move) for move in each.moves]) for each in seen]
    layers = move_layers(model)
    accuracy = {"always no": 1 - float(np.concatenate(labels[1::2]).mean())}
    accuracy[f"before layer {layers[0]}"] = probe_accuracy([each.inputs[layers[0]] for each in seen], labels)
    return accuracy | {f"after layer {n}": probe_accuracy([each.hidden[n] for each in seen], labels) for n in layers}


def knock_out_heads(boards: list[chess.Board], model, layer: int) -> list[float]:
    """For each head, the share of the positions in which the model chooses another move without it."""

    def choices(model) -> np.ndarray:
        return np.array([each.win_probabilities.argmax() for each in oneply.inspect(boards, model, keep=[])])

    usual = choices(model)
    without = [
        oneply.replace_activation(model, "attention", layer, 0, heads=head) for head in range(model.config.heads)
    ]
    return [float(np.mean(choices(each) != usual)) for each in without]


def main(pgn: str, source: str = "default") -> None:
    """The model must have shared attention and predict action values."""
    boards, model = read_boards(pgn, games=600), oneply.load_model(source)
    print(f"Can the moved piece be taken? A linear probe, on {len(boards)} positions:")
    for where, accuracy in probe_layers(boards, model).items():
        print(f"  {where:16}{accuracy:.1%}")
    print("Moves that change without one head:")
    for layer in move_layers(model):
        for head, share in enumerate(knock_out_heads(boards, model, layer)):
            print(f"  {f'head {layer}.{head}':16}{share:.1%}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
