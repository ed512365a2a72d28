"""Trains a small PyTorch network on a dataset, and makes it a player: python examples/pytorch_model.py DATA FILE.onnx

It needs `pip install torch onnxscript 'oneply[onnx]'`. Afterwards every command takes FILE.onnx as a player.
"""

import sys

import torch

import oneply

EPOCHS, WIDTH = 3, 128


class Mlp(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.moves = torch.nn.Embedding(31, 8), torch.nn.Embedding(1968, WIDTH)
        self.board = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(77 * 8, WIDTH))
        self.head = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Linear(WIDTH, 1), torch.nn.Sigmoid())

    def forward(self, boards: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        """The win probability of each move."""
        return self.head(self.board(self.tokens(boards))[:, None] + self.moves(actions)).squeeze(-1)


def train(data: str) -> Mlp:
    torch.manual_seed(0)
    network = Mlp()
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)
    for epoch in range(EPOCHS):
        for arrays in oneply.open_data(data).batches(32, seed=epoch):
            batch = {name: torch.from_numpy(array) for name, array in arrays.items()}
            chances, real = network(batch["boards"], batch["actions"]), batch["mask"]
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy(chances[real], batch["win_probabilities"][real]).backward()
            optimizer.step()
    return network


def export(network: Mlp, file: str) -> None:
    example = (torch.zeros(2, 77, dtype=torch.int32), torch.zeros(2, 3, dtype=torch.int32))
    torch.onnx.export(
        network.eval(),
        example,
        file,
        output_names=["win_probabilities"],
        dynamic_shapes={"boards": {0: "batch"}, "actions": {0: "batch", 1: "moves"}},
        external_data=False,
        verbose=False,
    )


def main(data: str, file: str) -> None:
    export(train(data), file)
    print(f"Mean absolute error: {oneply.measure_player(file, data).mean_absolute_error:.4f}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
