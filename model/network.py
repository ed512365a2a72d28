"""The transformer, in both attention forms.

In the full form each move is a sequence of 79 tokens. The shared form starts from the fixed features: `read` takes the
board's tokens through the first layers, once for all moves. `score` then takes a token for each move, built from its
two squares, through the last layers, where it attends to the board's.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from oneply.board.tokens import ACTIONS, SEQUENCE_TOKENS
from oneply.core.errors import OneplyError
from oneply.model.attention_bias import AttentionPairs, RelationBias
from oneply.model.config import ModelConfig
from oneply.model.execution import Execution
from oneply.model.features.after_move.summary import AFTER_MOVE
from oneply.model.features.context import MOVE_CONTEXT, TOKEN_CONTEXT
from oneply.model.features.inputs import compute_features
from oneply.model.features.records import BoardFeatures, Features, FeatureSet
from oneply.model.features.threats.answers import ANSWERS
from oneply.model.features.threats.on_board import THREATS
from oneply.model.features.widths import input_widths
from oneply.model.layers import Activation, Layer
from oneply.model.linear import linear
from oneply.model.norm import LayerNorm

Weights = Mapping[str, Array | np.ndarray]  # By dotted name, such as "layers.0.query.kernel".
Tap = Callable[[int, Activation, Array], Array]  # Given a layer's activation, returns it or a replacement.

_AFTER_MOVE_GAIN = 4  # So that a model that grows these inputs learns them even at a fine-tuning rate.


class Scores(NamedTuple):
    """What a network returns. The bins divide the values from 0 to 1 equally."""

    bin_logits: Float[Array, "batch moves bins"]
    policy_logits: Float[Array, "batch moves"] | None = None
    extra: Mapping[str, Array] | None = None  # A user's further outputs, for their own loss.


class Network(nnx.Module):
    """A subclass may set `layer_class`, and override `read` or `heads`."""

    layer_class: ClassVar[type[Layer]] = Layer

    def __init__(self, config: ModelConfig, execution: Execution, rngs: nnx.Rngs) -> None:
        """Weights are drawn from `rngs` in this order, so reordering the lines would change what a seed gives."""
        self.config, self.execution = config, execution
        width = config.width
        matrix = functools.partial(linear, dtype=execution.dtype, rngs=rngs, mixed=execution.mixed)
        small, by_fan_in = nnx.initializers.truncated_normal(0.02), nnx.initializers.lecun_normal()
        if config.attention == "full":
            self.tokens = nnx.Embed(len(ACTIONS), width, embedding_init=small, rngs=rngs)
            places = SEQUENCE_TOKENS - (config.target == "state_value")
            self.places = nnx.Param(small(rngs.params(), (places, width)))  # The position embedding.
        else:
            normal, inputs = nnx.initializers.normal, input_widths(config)
            self.square_embedding = matrix(inputs.square, width, normal(0.2))
            self.board_embedding = matrix(inputs.board, width, normal(0.1))
            self.move_embedding = matrix(inputs.move, width, normal(0.2))
            self.origin, self.target = (matrix(width, width, by_fan_in) for _ in range(2))
            self.biases = nnx.List(
                [RelationBias(config.heads, inputs.square_relations) for _ in range(config.board_layers)]
                + [RelationBias(config.heads, inputs.move_relations) for _ in range(config.move_layers)]
            )
        if config.rated:  # Zeros, so that it can start from a model trained without ratings.
            self.token_context = matrix(TOKEN_CONTEXT, width, nnx.initializers.zeros)
            self.move_context = matrix(MOVE_CONTEXT, width, nnx.initializers.zeros)
        self.layers = nnx.List([self.layer_class(config, execution, rngs) for _ in range(config.layers)])
        if config.threats:
            self.threat_embedding = matrix(THREATS.width, width, nnx.initializers.normal(0.2))
            self.answer_embedding = matrix(ANSWERS.width, width, nnx.initializers.normal(0.2))
        if config.after_move:
            self.after_move_embedding = matrix(AFTER_MOVE.width, width, nnx.initializers.normal(0.2 / _AFTER_MOVE_GAIN))
        self.final_norm = LayerNorm(width, "float32", rngs)
        head = by_fan_in if config.attention == "full" else small
        self.head = matrix(width, config.bins, head, dtype="float32", mixed=False, bias=True)
        if config.has_policy:
            self.policy_head = matrix(width, 1, head, dtype="float32", mixed=False)

    def __call__(
        self,
        boards: Int[Array, "batch 77"],
        actions: Int[Array, "batch moves"],
        context: Array | None = None,
        features: Features | None = None,
        tap: Tap | None = None,
    ) -> Scores:
        """Scores each move on its own: no output depends on the other moves of its row, or on padding.

        A state-value network takes one placeholder move a row, and scores the position itself. The shared form
        computes its `features`, unless they are given.
        """
        features = features or self.features_of(boards, actions, context)
        if features is None:
            return self.heads(self._full_moves(boards.astype(jnp.int32), actions.astype(jnp.int32), tap))
        return self.score(features, self.read(features.board, tap), tap)

    def features_of(self, boards: Array, actions: Array, context: Array | None) -> Features | None:
        wanted = FeatureSet.of(self.config)
        return compute_features(wanted, boards, actions, context) if wanted else None

    @jax.named_scope("read")
    def read(self, board: BoardFeatures, tap: Tap | None = None) -> Float[Array, "batch tokens width"]:
        """Encodes the board: embeds each square's features, and applies the board's layers."""
        squares = self.square_embedding(board.squares) + self.board_embedding(board.whole)[:, None]
        if board.threats is not None:
            squares += self.threat_embedding(board.threats)
        if board.context is not None:
            squares += self.token_context(board.context)
        pairs = AttentionPairs(self._token_squares(board), self._token_squares(board), board.relations)
        for layer in range(self.config.board_layers):
            squares = self._apply_layer(layer, tap, squares, self.biases[layer](pairs, self.execution))
        return squares

    @jax.named_scope("score")
    def score(self, features: Features, squares: Float[Array, "batch tokens width"], tap: Tap | None = None) -> Scores:
        """Scores the moves, given what `read` returned."""
        return self.heads(self._shared_moves(features, squares, tap))

    def heads(self, moves: Float[Array, "batch moves width"]) -> Scores:
        """From each move's last hidden state to its outputs."""
        moves = self.final_norm(moves)
        return Scores(self.head(moves), self.policy_head(moves)[..., 0] if self.config.has_policy else None)

    def _token_squares(self, board: BoardFeatures) -> Array | None:
        """None if every square has a token."""
        return board.chosen if self.config.squares < 64 else None

    def _shared_moves(self, features: Features, squares: Array, tap: Tap | None) -> Array:
        """Each move's last hidden state in the shared form. A move attends to the squares, and never to a move."""
        board, moves = features
        layers = range(self.config.board_layers, self.config.layers)
        if moves is None:  # A state-value network has one query, for the whole board.
            whole = squares.mean(axis=1, keepdims=True)
            for layer in layers:
                whole = self._apply_layer(layer, tap, whole, None, squares)
            return whole

        def state_of(square: Int[Array, "batch moves"]) -> Array:
            """Zeros if the square has no token. A product with one-hot rows is far faster than a gather."""
            return (square[..., None] == board.chosen[:, None]).astype(squares.dtype) @ squares

        origins, targets = state_of(moves.origin), state_of(moves.target)
        tokens = self.origin(origins) + self.target(targets) + self.move_embedding(moves.basic)
        if moves.answers is not None:
            tokens += self.answer_embedding(moves.answers)
        if moves.context is not None:
            tokens += self.move_context(moves.context)
        if moves.after_move is not None:
            tokens += self.after_move_embedding(_AFTER_MOVE_GAIN * moves.after_move)
        pairs = AttentionPairs(moves.target, self._token_squares(board), moves.relations)
        for layer in layers:
            tokens = self._apply_layer(layer, tap, tokens, self.biases[layer](pairs, self.execution), squares)
        return tokens

    @jax.named_scope("score")
    def _full_moves(self, boards: Array, actions: Array, tap: Tap | None) -> Array:
        """Each move's last hidden state in the paper's form, where it is a sequence with a copy of the board."""
        sequences = jnp.repeat(boards, actions.shape[1], axis=0)
        if self.config.target != "state_value":
            sequences = jnp.concatenate([sequences, actions.reshape(-1, 1)], axis=1)
        length, last = len(self.places[...]), self.config.layers - 1
        padding = length % 2 if self.execution.fused_attention else 0  # cuDNN trains on even lengths only.
        real_keys = length if padding else None
        shifted = jnp.pad(sequences, ((0, 0), (1, padding)))  # As in the paper, a 0 comes first.
        position_embedding = jnp.pad(self.places[...], ((0, padding), (0, 0)))
        tokens = (self.tokens(shifted) * math.sqrt(self.config.width) + position_embedding).astype(self.execution.dtype)
        for layer in range(last):
            tokens = self._apply_layer(layer, tap, tokens, real_keys=real_keys)
        # Only the last place is read, so the last layer need not compute the others.
        read = tokens[:, length - 1 : length]
        return self._apply_layer(last, tap, read, None, tokens, real_keys=real_keys).reshape(*actions.shape, -1)

    def _apply_layer(
        self,
        index: int,
        tap: Tap | None,
        tokens: Array,
        bias: Array | None = None,
        attend_to: Array | None = None,
        *,
        real_keys: int | None = None,
    ) -> Array:
        """`tokens` attend to `attend_to`, or else to themselves. Keys after the first `real_keys` are padding."""
        layer = self.layers[index]
        if tap:
            return layer(tokens, bias, attend_to, real_keys, functools.partial(tap, index))

        def call(layer: Layer, tokens: Array, bias: Array | None, attend_to: Array | None) -> Array:
            return layer(
                tokens, bias, attend_to, real_keys
            )  # `remat` of the layer itself would trace its default `tap`.

        return (nnx.remat(call) if self.execution.rematerialise else call)(layer, tokens, bias, attend_to)


def _named(state: nnx.State) -> dict[str, Array]:
    """The weights by their dotted names."""
    return {".".join(map(str, path)): variable.get_value() for path, variable in nnx.to_flat_state(state)}


def _construct(config: ModelConfig, execution: Execution, seed: int | Array) -> Network:
    if config.network and not config.network_class:
        raise OneplyError(
            f"model.network only records a name. Pass the class {config.network!r} as `network`, in Python."
        )
    return (config.network_class or Network)(config, execution, nnx.Rngs(seed))


def initial_weights(config: ModelConfig, seed: int | Array) -> dict[str, Array]:
    return _named(nnx.state(_construct(config, Execution(), seed)))


@functools.cache
def _skeleton(config: ModelConfig, execution: Execution) -> tuple[nnx.GraphDef[Network], nnx.State]:
    """The network's structure and its weights' shapes, with nothing allocated."""
    return nnx.split(nnx.eval_shape(lambda: _construct(config, execution, 0)))


def weight_shapes(config: ModelConfig) -> dict[str, tuple[int, ...]]:
    """Allocates nothing."""
    return {name: weight.shape for name, weight in _named(_skeleton(config, Execution())[1]).items()}


def count_parameters(config: ModelConfig) -> int:
    return sum(map(math.prod, weight_shapes(config).values()))


def build(config: ModelConfig, weights: Weights, execution: Execution = Execution()) -> Network:  # noqa: B008
    """A network around `weights`, which may be traced. Everything outside this module holds plain dictionaries."""
    graph, state = _skeleton(config, execution)
    return nnx.merge(graph, nnx.map_state(lambda path, _: nnx.Param(weights[".".join(map(str, path))]), state))
