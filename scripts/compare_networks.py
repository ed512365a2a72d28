"""Additions to the network at equal time: python scripts/compare_networks.py OUT MINUTES TEST_LABELS LABELS...

Each arm trains `small` from random weights for MINUTES of CPU time, on rounds of `distil`. It is judged by its loss and
regret on TEST_LABELS, and by a match against the plain arm. Run it on one core. Running it again continues.
"""

import functools
import sys
import time
from pathlib import Path

import chess
import jax
import jax.numpy as jnp
import numpy as np
import optax
from compare_recipes import elo_gain
from flax import nnx
from jaxtyping import Array
from rich.progress import track

import oneply
from oneply.board.tokens import ACTIONS, decode_fen
from oneply.datasets.positions import Positions, pad_rows
from oneply.engines.engine import Engine
from oneply.engines.stockfish import ALL_MOVES, find_stockfish
from oneply.model.config import ModelConfig
from oneply.model.execution import Execution
from oneply.model.features.geometry import OFFSETS
from oneply.model.layers import Activation
from oneply.model.linear import linear
from oneply.model.model import Model
from oneply.model.model_file import write_model_file
from oneply.model.network import Network, Scores, Weights, build, initial_weights
from oneply.model.own_network import with_network
from oneply.train.config import resolve_config
from oneply.train.devices import Devices
from oneply.train.examples import Batch, make_batch
from oneply.train.losses import loss_terms
from oneply.train.optimizer import learning_rate, make_optimizer

TEST_POSITIONS, MICROBATCH, MICROBATCHES = 16_384, 16, 16
WIDTHS = np.array([24, 40, 56])  # Positions with more moves are left out.
NO_REPLY, REPLY_WEIGHT, SUMMARY = -1, 0.15, 32
SETTINGS = {"model.threats": True, "recipe.ranking_weight": 0.3, "recipe.regret_weight": 50, "recipe.decay_share": 0.6}


class BoardBias(Network):
    """Each layer generates, from the whole board, its attention bias for each offset between two squares."""

    def __init__(self, config: ModelConfig, execution: Execution, rngs: nnx.Rngs) -> None:
        super().__init__(config, execution, rngs)
        matrix, layers = functools.partial(linear, dtype="float32", rngs=rngs), range(config.board_layers)
        self.summaries = nnx.List([matrix(config.width, SUMMARY, nnx.initializers.lecun_normal()) for _ in layers])
        self.tables = nnx.List([matrix(SUMMARY, OFFSETS * config.heads, nnx.initializers.zeros) for _ in layers])

    def __call__(self, boards: Array, actions: Array, context: Array | None = None) -> Scores:
        inputs, seen = self.prepare(boards, context), {}

        def tap(layer: int, name: Activation, activation: Array) -> Array:
            seen[name] = activation
            if name != "attention":
                return activation
            assert inputs.view
            summary = jax.nn.silu(self.summaries[layer](jax.nn.standardize(seen["inputs"]))).mean(axis=1)
            table = self.tables[layer](jax.nn.standardize(summary)).reshape(len(boards), OFFSETS, -1)
            bias = jax.vmap(lambda own, offsets: own[offsets])(jax.nn.softmax(table, axis=1), inputs.view.links.offsets)
            weights = activation * jnp.moveaxis(bias, -1, 1)  # The same as adding `table` before the softmax.
            return weights / weights.sum(axis=-1, keepdims=True)

        return self.score(inputs, self.read(inputs, tap), actions)


class WithReply(Network):
    """Each move also predicts the two squares of the opponent's best reply."""

    def __init__(self, config: ModelConfig, execution: Execution, rngs: nnx.Rngs) -> None:
        super().__init__(config, execution, rngs)
        matrix = functools.partial(linear, initial=nnx.initializers.normal(0.02), dtype="float32", rngs=rngs)
        self.pointer_head, self.square_head = matrix(config.width, 2 * config.width), matrix(config.width, 2 * 64)

    def with_replies(self, boards: Array, actions: Array) -> tuple[Scores, Array]:
        inputs, seen = self.prepare(boards, None), {}

        def tap(_: int, name: Activation, activation: Array) -> Array:
            seen[name] = activation
            return activation

        scores = self.score(inputs, board := self.read(inputs), actions, tap)
        moves, shape = jax.nn.standardize(seen["hidden"]), (*actions.shape, 2, -1)
        assert inputs.view
        squares = jax.nn.one_hot(inputs.view.chosen, 64, axis=1) @ jax.nn.standardize(board)
        pointed = jnp.einsum("bmew,bsw->bmes", self.pointer_head(moves).reshape(shape), squares)
        return scores, pointed / self.config.width**0.5 + self.square_head(moves).reshape(shape)


ARMS: dict[str, type[Network]] = {"plain": Network, "board-bias": BoardBias, "reply": WithReply}


def read_labels(folders: list[str]) -> Positions:
    positions = Positions.concatenate([block for each in folders for block in oneply.open_data(each).blocks()])
    return positions.take(np.flatnonzero(positions.counts <= WIDTHS[-1]))


def best_replies(positions: Positions) -> np.ndarray:
    """For each move, 64 * origin + target of the reply in its line at depth 2, as the network numbers squares."""
    replies: list[int] = []
    with Engine([find_stockfish()], ALL_MOVES) as engine:
        for row in track(range(len(positions)), "Finding replies"):
            fen = decode_fen(positions.boards[row])
            output, flip = engine.search(f"fen {fen}", "depth 2", 60), 56 * (" w " in fen)
            lines = (line.partition(" pv ")[2].split() for line in output.split("\n"))
            found = {moves[0]: chess.Move.from_uci(moves[1]) for moves in lines if len(moves) > 1}
            own = (found.get(ACTIONS[action]) for action in positions.actions[positions.moves_of(row)])
            replies += [64 * (m.from_square ^ flip) + (m.to_square ^ flip) if m else NO_REPLY for m in own]
    return np.array(replies, np.int16)


def microbatches(positions: Positions, replies: np.ndarray, rows: np.ndarray) -> list[tuple[Batch, np.ndarray]]:
    parts = []
    for own in rows[np.argsort(positions.counts[rows])].reshape(-1, MICROBATCH):
        width = WIDTHS[np.searchsorted(WIDTHS, positions.counts[own].max())]
        batch = jax.tree.map(lambda each: each[0], make_batch(positions.take(own), np.ones(len(own)), config.model, 1))
        narrow = batch._replace(actions=batch.actions[:, :width], values=batch.values[:, :width])
        parts.append((narrow, replies[own, :width]))
    return parts


def loss(model: ModelConfig, weights: Weights, batch: Batch, replies: Array) -> tuple[Array, dict[str, Array]]:
    if isinstance(network := build(model, weights), WithReply):
        scores, logits = network.with_replies(batch.boards, batch.actions)
        errors = optax.softmax_cross_entropy(logits, jax.nn.one_hot(jnp.stack(jnp.divmod(replies, 64), axis=-1), 64))
        extra = {"reply": REPLY_WEIGHT * (errors.sum(axis=-1) * (replies != NO_REPLY)).mean(axis=-1, where=batch.real)}
    else:
        scores, extra = network(batch.boards, batch.actions), {}
    terms = loss_terms(scores, batch, model, config.recipe)
    return sum((terms | extra).values(), jnp.zeros(())).mean(), terms | extra


def trained(model: ModelConfig, positions: Positions, replies: np.ndarray) -> Model:
    weights, optimizer, rng = (
        initial_weights(model, 0),
        make_optimizer(config.recipe, Devices()),
        np.random.default_rng(0),
    )

    @jax.jit
    def add_gradient(total: Weights, weights: Weights, batch: Batch, replies: Array) -> Weights:
        gradient, _ = jax.grad(functools.partial(loss, model), has_aux=True)(weights, batch, replies)
        return optax.tree.add_scale(total, 1 / MICROBATCHES, gradient)

    @jax.jit
    def update(weights: Weights, state: optax.OptState, gradient: Weights, rate: float) -> tuple:
        updates, state = optimizer.update(gradient, state, weights)
        return optax.tree.add_scale(weights, rate, updates), state

    state, step, seconds, waiting = optimizer.init(weights), 0, 0.0, np.empty(0, int)
    while rate := learning_rate(config.recipe, step, seconds):
        started, gradient = time.process_time(), optax.tree.zeros_like(weights)
        if len(waiting) < MICROBATCH * MICROBATCHES:
            waiting = rng.permutation(len(positions))
        rows, waiting = np.split(waiting, [MICROBATCH * MICROBATCHES])
        for part in microbatches(positions, replies, rows):
            gradient = add_gradient(gradient, weights, *part)
        weights, state = jax.block_until_ready(update(weights, state, gradient, rate))
        step, seconds = step + 1, seconds + (time.process_time() - started) * (step > 4)  # The first ones compile.
        print(f"{seconds:.0f} seconds", end="\r", file=sys.stderr)
    return Model(model, jax.device_get(weights), {"samples": step * MICROBATCH * MICROBATCHES})


def test_terms(model: Model, test: Positions) -> dict[str, np.ndarray]:
    parts = microbatches(test, np.full((len(test), WIDTHS[-1]), NO_REPLY), np.arange(len(test)))
    judge = jax.jit(functools.partial(loss, model.config))
    terms = [judge(model.weights, *part)[1] for part in parts]
    return {name: np.concatenate([each[name] for each in terms]) for name in ("value", "ranking", "regret")}


if __name__ == "__main__":
    _, folder, minutes, test_labels, *labels = sys.argv
    config = resolve_config("small", settings=SETTINGS | {"recipe.minutes": float(minutes)})
    out, positions, test = Path(folder), read_labels(labels), read_labels([test_labels]).between(0, TEST_POSITIONS)
    out.mkdir(parents=True, exist_ok=True)
    if not (out / "replies.npy").exists():
        np.save(out / "replies.npy", best_replies(positions))
    replies, models, terms = pad_rows(np.load(out / "replies.npy"), positions.counts, WIDTHS[-1]), {}, {}
    for arm, network in ARMS.items():
        if not (file := out / f"{arm}.oneply").exists():
            write_model_file(trained(with_network(config.model, network), positions, replies), file)
        models[arm] = oneply.load_model(file, network=network)
        terms[arm] = test_terms(models[arm], test)
        print(f"{arm}: {models[arm].provenance['samples']:,} samples")
        for name, term in terms[arm].items():
            change = term - terms["plain"][name]
            margin = 1.96 * change.std() / len(term) ** 0.5
            print(f"  {name} loss {term.mean():.4f}: {change.mean():+.4f} ± {margin:.4f}")
        if arm != "plain":
            print(" ", elo_gain(models[arm], models["plain"], out / f"{arm}.pgn"), flush=True)
