"""The transformer, in both attention forms.

`read` does the work that a position's moves share, and `score` the work that each move needs for itself. In the full
form that is all of it: each move is a sequence of 79 tokens. In the shared form the 64 squares take every layer but
the last, and a move token, built from its two squares, takes only the last, where it attends to the squares.
"""

import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from oneply.core.encoding import ACTIONS, SEQUENCE_TOKENS
from oneply.model import features, geometry
from oneply.model.config import ModelConfig
from oneply.model.layers import Layer, layer_norm
from oneply.model.linear import linear

Weights = Mapping[str, Array | np.ndarray]  # By dotted name, such as "layers.0.query.kernel".


class Execution(NamedTuple):
    """How to compute. None of it changes what is computed, beyond rounding."""

    dtype: str = "float32"  # Of the arithmetic. Weights are always float32.
    rematerialise: bool = False
    fused_attention: bool = False


class Scores(NamedTuple):
    bin_logits: Float[Array, "batch moves bins"]
    policy_logits: Float[Array, "batch moves"] | None


class SquareBias(nnx.Module):
    """Steers one layer's attention: by the offset between two squares, and along attacks."""

    def __init__(self, heads: int) -> None:
        self.offsets = nnx.Param(jnp.zeros((heads, geometry.OFFSETS)))
        self.attacks = nnx.Param(jnp.full(heads, 2.0))

    def _by_offset(self) -> Float[Array, "heads 64 64"]:
        # Scaled up, so that it learns at the pace of attention logits rather than of single weights.
        return 4 * self.offsets[...][:, geometry.OFFSET]

    def _alternating(self, even: Array, odd: Array) -> Array:
        is_even = np.arange(len(self.attacks[...]))[:, None, None] % 2 == 0
        return jnp.where(is_even, even[:, None], odd[:, None])

    def between_squares(self, attacks: Float[Array, "batch 64 64"]) -> Float[Array, "batch heads 64 64"]:
        """Even heads favour a square's attackers, and odd heads what its piece attacks."""
        return self._by_offset() + self.attacks[...][:, None, None] * self._alternating(attacks.mT, attacks)

    def from_moves(self, attacks: Array, moves: features.Moves) -> Float[Array, "batch heads moves 64"]:
        """Even heads look out from the move's target, and odd heads from its origin."""
        return self._alternating(moves.target, moves.origin) @ self.between_squares(attacks)


class Network(nnx.Module):
    def __init__(self, config: ModelConfig, execution: Execution, rngs: nnx.Rngs) -> None:
        self.config, self.execution = config, execution
        width = config.width
        matrix = functools.partial(linear, dtype=execution.dtype, rngs=rngs)
        small, by_fan_in = nnx.initializers.truncated_normal(0.02), nnx.initializers.lecun_normal()
        if config.attention == "full":
            self.tokens = nnx.Embed(len(ACTIONS), width, embedding_init=small, rngs=rngs)
            places = SEQUENCE_TOKENS - (config.target == "state_value")
            self.places = nnx.Param(small(rngs.params(), (places, width)))
        else:
            normal = nnx.initializers.normal
            self.places = nnx.Param(normal(0.2)(rngs.params(), (64, width)))
            self.square_embedding = matrix(features.SQUARE_FEATURES, width, normal(0.25))
            self.board_embedding = matrix(features.BOARD_FEATURES, width, normal(0.1))
            self.move_embedding = matrix(features.MOVE_FEATURES, width, normal(0.25))
            self.origin, self.target = (matrix(width, width, by_fan_in) for _ in range(2))
            self.biases = nnx.List([SquareBias(config.heads) for _ in range(config.layers)])
        self.layers = nnx.List(
            [Layer(config, execution.dtype, execution.fused_attention, rngs) for _ in range(config.layers)]
        )
        self.final_norm = layer_norm(width, "float32", rngs)
        head = by_fan_in if config.attention == "full" else small
        self.head = matrix(width, config.bins, head, dtype="float32", bias=True)
        if config.has_policy:
            self.policy_head = matrix(width, 1, head, dtype="float32")

    def __call__(self, boards: Int[Array, "batch 77"], actions: Int[Array, "batch moves"]) -> Scores:
        """Scores each move on its own: no output depends on the other moves of its row, or on padding.

        A state-value network takes one placeholder move a row, and scores the position itself.
        """
        view = self.view(boards)
        return self.score(view, self.read(view), actions)

    def view(self, boards: Int[Array, "batch 77"]) -> Array | features.View:
        """The part of the work that involves no weights."""
        boards = boards.astype(jnp.int32)
        return boards if self.config.attention == "full" else features.view_boards(boards)

    @jax.named_scope("read")
    def read(self, view: Array | features.View) -> Float[Array, "batch tokens width"]:
        if not isinstance(view, features.View):
            return self._embed(jnp.pad(view, ((0, 0), (1, 0))), self.places[: view.shape[1] + 1])
        squares = self.square_embedding(view.squares) + self.board_embedding(view.board)[:, None] + self.places[...]
        squares = squares.astype(self.execution.dtype)
        for layer, bias in zip(self.layers[:-1], self.biases, strict=False):
            squares = self._through(layer, squares, bias.between_squares(view.attacks))
        return squares

    @jax.named_scope("score")
    def score(self, view: Array | features.View, board: Array, actions: Int[Array, "batch moves"]) -> Scores:
        actions = actions.astype(jnp.int32)
        moves = (
            self._shared_moves(view, board, actions)
            if isinstance(view, features.View)
            else self._full_moves(board, actions)
        )
        moves = self.final_norm(moves)
        return Scores(self.head(moves), self.policy_head(moves)[..., 0] if self.config.has_policy else None)

    def _shared_moves(self, view: features.View, squares: Array, actions: Array) -> Array:
        if self.config.target == "state_value":
            return self._through(self.layers[-1], squares.mean(axis=1, keepdims=True), None, squares)
        moves = features.view_moves(view, actions)
        origins, targets = (chosen.astype(squares.dtype) @ squares for chosen in (moves.origin, moves.target))
        tokens = self.origin(origins) + self.target(targets) + self.move_embedding(moves.features)
        return self._through(self.layers[-1], tokens, self.biases[-1].from_moves(view.attacks, moves), squares)

    def _full_moves(self, board: Array, actions: Array) -> Array:
        tokens = jnp.repeat(board, actions.shape[1], axis=0)
        if self.config.target != "state_value":
            tokens = jnp.concatenate([tokens, self._embed(actions.reshape(-1, 1), self.places[-1:])], axis=1)
        for layer in self.layers[:-1]:
            tokens = self._through(layer, tokens)
        # Only the last place is read, so the last layer need not compute the others.
        return self._through(self.layers[-1], tokens[:, -1:], None, tokens).reshape(*actions.shape, -1)

    def _embed(self, tokens: Array, places: Array) -> Array:
        return (self.tokens(tokens) * math.sqrt(self.config.width) + places).astype(self.execution.dtype)

    def _through(self, layer: Layer, tokens: Array, bias: Array | None = None, context: Array | None = None) -> Array:
        return (nnx.remat(Layer.__call__) if self.execution.rematerialise else Layer.__call__)(
            layer, tokens, bias, context
        )


def _named(state: nnx.State) -> dict[str, Array]:
    return {".".join(map(str, path)): variable.get_value() for path, variable in nnx.to_flat_state(state)}


def initial_weights(config: ModelConfig, seed: int | Array) -> dict[str, Array]:
    return _named(nnx.state(Network(config, Execution(), nnx.Rngs(seed))))


@functools.cache
def _skeleton(config: ModelConfig, execution: Execution) -> tuple[nnx.GraphDef[Network], nnx.State]:
    return nnx.split(nnx.eval_shape(lambda: Network(config, execution, nnx.Rngs(0))))


def weight_shapes(config: ModelConfig) -> dict[str, tuple[int, ...]]:
    """Allocates nothing."""
    return {name: weight.shape for name, weight in _named(_skeleton(config, Execution())[1]).items()}


def count_parameters(config: ModelConfig) -> int:
    return sum(map(math.prod, weight_shapes(config).values()))


def build(config: ModelConfig, weights: Weights, execution: Execution = Execution()) -> Network:  # noqa: B008
    """A network around `weights`, which may be traced. Everything outside this module holds plain dictionaries."""
    graph, state = _skeleton(config, execution)
    return nnx.merge(graph, nnx.map_state(lambda path, _: nnx.Param(weights[".".join(map(str, path))]), state))
