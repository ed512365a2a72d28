"""Recognising a user's loss, network or optimiser by what it computes. An edit changes neither a name nor a shape."""

import functools
import math
from collections.abc import Callable, Mapping

import chess
import jax
import msgspec
import numpy as np

from oneply.board.tokens import encode_boards, encode_moves
from oneply.model.config import ModelConfig
from oneply.model.model import probe_inputs
from oneply.model.network import Scores, Weights, build, weight_shapes
from oneply.model.runtime import QUICK_COMPILE, on_cpu
from oneply.train.config import TrainConfig
from oneply.train.examples import Batch
from oneply.train.losses import OwnLoss, loss_terms, own_terms
from oneply.train.optimizer import OwnOptimizer, own_rule

Outputs = dict[str, list[float]]

_GAME = "e4 e5 Nf3 Nc6 Bb5 a6 Bxc6 dxc6"
_MOVES, _BINS_KEPT, _EXTRAS_KEPT = 6, 4, 32
_PROBED_RATE, _PROBED_SIZE, _PROBED_STEPS = 0.01, 3, 3
_TOLERANCE = 1e-3  # Of an output's largest number. It allows for another processor's rounding.


class OwnCode(msgspec.Struct, frozen=True):
    """The outputs for fixed inputs. They are empty where the code is oneply's."""

    network: Outputs = {}
    loss: Outputs = {}
    gradient_transformation: Outputs = {}  # The optimiser.


def probe_own_code(config: TrainConfig, loss: OwnLoss | None, optimizer: OwnOptimizer | None) -> OwnCode:
    with jax.default_matmul_precision("highest"):
        return OwnCode(
            _probe_network(config.model) if config.model.network else {},
            _probe_loss(config, loss) if loss else {},
            _probe_optimizer(config.model, optimizer) if optimizer else {},
        )


def computes_the_same(one: Mapping[str, list[float]], other: Mapping[str, list[float]]) -> bool:
    return one.keys() == other.keys() and all(
        len(one[name]) == len(other[name])
        and np.allclose(one[name], other[name], rtol=0, atol=_TOLERANCE * np.abs(one[name]).max())
        for name in one
    )


def _random(seed: int) -> np.random.RandomState:
    return np.random.RandomState(seed)  # Unlike a Generator's, its numbers are the same in every version of NumPy.


def _probe_network(model: ModelConfig) -> Outputs:
    """With random weights, since initial ones may be zeros that hide an edit."""
    rng, batch = _random(0), _batch(model)
    weights = {
        name: rng.normal(0, 1 / math.sqrt(math.prod(shape[:-1])), shape).astype(np.float32)
        for name, shape in sorted(weight_shapes(model).items())
    }
    scores = _scores_of(model)(weights, batch)
    outputs = {"bin_logits": scores.bin_logits[:, 0, :_BINS_KEPT], "policy_logits": scores.policy_logits}
    outputs |= {f"extra.{name}": each.ravel()[:_EXTRAS_KEPT] for name, each in (scores.extra or {}).items()}
    return {name: _listed(each) for name, each in outputs.items() if each is not None}


def _scores_of(model: ModelConfig) -> Callable[[Weights, Batch], Scores]:
    return jax.jit(
        lambda weights, batch: build(model, weights)(batch.boards, batch.actions, batch.context),
        compiler_options=QUICK_COMPILE if on_cpu() else None,
    )


def _probe_optimizer(model: ModelConfig, optimizer: OwnOptimizer) -> Outputs:
    """The weights keep their names and axes, by which a rule may choose, but not their size."""
    rng, rule = _random(3), own_rule(optimizer, _PROBED_RATE)
    shapes = {name: np.minimum(shape, _PROBED_SIZE).astype(int) for name, shape in sorted(weight_shapes(model).items())}

    def drawn() -> Weights:
        return {name: rng.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}

    weights, sums = drawn(), []
    state, update = rule.init(weights), jax.jit(rule.update, compiler_options=QUICK_COMPILE if on_cpu() else None)
    for _ in range(_PROBED_STEPS):
        updates, state = update(drawn(), state, weights)
        sums += [np.abs(updates[name]).sum() for name in shapes]
    return {"updates": _listed(np.array(sums))}


def _probe_loss(config: TrainConfig, loss: OwnLoss) -> Outputs:
    rng, model, batch = _random(1), config.model, _batch(config.model)
    if config.recipe.from_visits:
        batch = batch._replace(visits=(rng.randint(1, 9, batch.actions.shape) * batch.real).astype(np.int16))
    logits = jax.numpy.asarray(rng.normal(0, 2, (*batch.actions.shape, model.bins + 1)), np.float32)
    scores = Scores(logits[..., 1:], logits[..., 0] if model.has_policy else None)
    if model.network:
        weights = {name: jax.ShapeDtypeStruct(shape, np.float32) for name, shape in weight_shapes(model).items()}
        extra = jax.eval_shape(_scores_of(model), weights, batch).extra
        scores = scores._replace(extra=jax.tree.map(lambda each: rng.normal(size=each.shape).astype(each.dtype), extra))
    # Made-up terms, so that the result depends on none of the recipe's weights, and on none of oneply's code.
    names = sorted(jax.eval_shape(functools.partial(loss_terms, model=model, recipe=config.recipe), scores, batch))
    usual = {name: rng.uniform(0.1, 4, batch.counts.shape).astype(np.float32) for name in names}
    terms = jax.jit(functools.partial(own_terms, loss, model=model))(scores, batch, usual)
    return {name: _listed(term) for name, term in terms.items()}


def _batch(model: ModelConfig) -> Batch:
    board, boards = chess.Board(), []
    for move in _GAME.split():
        board.push_san(move)
        boards.append(board.copy())
    width = 1 if model.one_move_an_example else _MOVES
    actions = np.stack([np.sort(encode_moves(each.legal_moves))[:width] for each in boards])
    counts = np.maximum(width - np.arange(len(boards), dtype=np.int32) % 3, 1)
    values = _random(2).uniform(0, 1, actions.shape).astype(np.float32)
    importance, (_, context) = np.ones(len(boards), np.float32), probe_inputs(model, len(boards))
    return Batch(encode_boards(boards), actions, values, counts, importance, context)


def _listed(numbers: jax.Array | np.ndarray) -> list[float]:
    """As JSON can hold them."""
    return [float(f"{each:.6g}") for each in np.nan_to_num(np.asarray(numbers, np.float32)).ravel()]
