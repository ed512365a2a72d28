"""The transformer, in both attention forms.

`read` does the work that a position's moves share, and `score` the work that each move needs for itself. In the full
form that is all of it: each move is a sequence of 79 tokens. In the shared form the board's tokens take the first
layers, and a move token, built from its two squares, takes the last, where it attends to the board's.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from oneply.board.tokens import ACTIONS, SEQUENCE_TOKENS
from oneply.core.errors import OneplyError
from oneply.model.config import ModelConfig
from oneply.model.execution import Execution
from oneply.model.features.after_move import AFTER_MOVE, view_after_moves
from oneply.model.features.answers import ANSWERS, view_answers
from oneply.model.features.bare import BareMoves, BareView, view_bare_boards, view_bare_moves
from oneply.model.features.context import MOVE_CONTEXT, TOKEN_CONTEXT, Context, view_context
from oneply.model.features.geometry import OFFSETS
from oneply.model.features.moves import Moves, view_moves
from oneply.model.features.squares import Links, View, offsets_between, view_boards
from oneply.model.features.threats import THREATS, Threats, view_threats
from oneply.model.features.widths import input_widths
from oneply.model.layers import Activation, Layer
from oneply.model.linear import linear
from oneply.model.norm import LayerNorm

Weights = Mapping[str, Array | np.ndarray]  # By dotted name, such as "layers.0.query.kernel".
Tap = Callable[[int, Activation, Array], Array]  # A `LayerTap` that is first told the layer's number.

_AFTER_MOVE_GAIN = 4  # So that a model that grows these inputs learns them even at a fine-tuning rate.


class Scores(NamedTuple):
    """What a network returns. The bins divide the values from 0 to 1 equally."""

    bin_logits: Float[Array, "batch moves bins"]
    policy_logits: Float[Array, "batch moves"] | None = None


class Inputs(NamedTuple):
    """The part of the work that involves no weights."""

    boards: Int[Array, "batch 77"]
    view: View | BareView | None  # In the shared form.
    context: Context | None  # For a rated network.
    threats: Threats | None


class RelationBias(nnx.Module):
    """Steers one layer's attention: by the offset between two squares, and along attacks."""

    def __init__(self, heads: int, relations: int) -> None:
        self.offsets = nnx.Param(jnp.zeros((OFFSETS, heads)))
        if relations:  # Each head starts out favouring one.
            self.relations = nnx.Param(2.0 * (jnp.arange(relations)[:, None] % 2 == jnp.arange(heads) % 2))

    def __call__(self, links: Links) -> Float[Array, "batch heads queries keys"]:
        # Scaled up, so that it learns at the pace of attention logits rather than of single weights.
        bias = _by_offset(4 * self.offsets[...], links)
        for weights, relation in zip(self.relations[...] if links.relations else (), links.relations, strict=True):
            bias += weights[:, None, None] * relation[:, None]
        return bias


def _by_offset(table: Float[Array, "offsets heads"], links: Links) -> Float[Array, "#batch heads queries keys"]:
    if links.keys is not None:
        assert links.queries is not None
        return jnp.moveaxis(table.at[offsets_between(links.queries, links.keys)].get(mode="promise_in_bounds"), -1, 1)
    # With a token for every square, all boards share one table. Its gradient then needs no scatter for each pair.
    squares = jnp.arange(64)
    pairs = table.at[offsets_between(squares, squares)].get(mode="promise_in_bounds").mT  # [query, head, key]
    rows = pairs[None] if links.queries is None else pairs.at[links.queries].get(mode="promise_in_bounds")
    return rows.swapaxes(1, 2)


class Network(nnx.Module):
    def __init__(self, config: ModelConfig, execution: Execution, rngs: nnx.Rngs) -> None:
        self.config, self.execution = config, execution
        width = config.width
        matrix = functools.partial(linear, dtype=execution.dtype, rngs=rngs, mixed=execution.mixed)
        small, by_fan_in = nnx.initializers.truncated_normal(0.02), nnx.initializers.lecun_normal()
        if config.attention == "full":
            self.tokens = nnx.Embed(len(ACTIONS), width, embedding_init=small, rngs=rngs)
            places = SEQUENCE_TOKENS - (config.target == "state_value")
            self.places = nnx.Param(small(rngs.params(), (places, width)))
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
        if config.rated:  # Zeros, so that it can start from a model that was never told.
            self.token_context = matrix(TOKEN_CONTEXT, width, nnx.initializers.zeros)
            self.move_context = matrix(MOVE_CONTEXT, width, nnx.initializers.zeros)
        self.layers = nnx.List([Layer(config, execution, rngs) for _ in range(config.layers)])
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
        self, boards: Int[Array, "batch 77"], actions: Int[Array, "batch moves"], context: Array | None = None
    ) -> Scores:
        """Scores each move on its own: no output depends on the other moves of its row, or on padding.

        A state-value network takes one placeholder move a row, and scores the position itself.
        """
        inputs = self.prepare(boards, context)
        return self.score(inputs, self.read(inputs), actions)

    def prepare(self, boards: Int[Array, "batch 77"], context: Int[Array, "batch fields"] | None) -> Inputs:
        boards = boards.astype(jnp.int32)
        if self.config.attention == "full":
            return Inputs(boards, None, None, None)
        if self.config.features == "none":
            return Inputs(boards, view_bare_boards(boards, self.config.squares), None, None)
        view = view_boards(boards, self.config.squares)
        threats = view_threats(view) if self.config.threats else None
        return Inputs(boards, view, None if context is None else view_context(view, context), threats)

    @jax.named_scope("read")
    def read(self, inputs: Inputs, tap: Tap | None = None) -> Float[Array, "batch tokens width"]:
        boards, view, context, threats = inputs
        if view is None:
            return jnp.zeros((boards.shape[0], 0, self.config.width))
        squares = self.square_embedding(view.of_tokens(view.squares)) + self.board_embedding(view.board)[:, None]
        if threats:
            squares += self.threat_embedding(view.of_tokens(threats.squares))
        if context:
            squares += self.token_context(context.at(view.chosen))
        for layer in range(self.config.board_layers):
            squares = self._through(layer, tap, squares, self.biases[layer](view.links))
        return squares

    @jax.named_scope("score")
    def score(self, inputs: Inputs, board: Array, actions: Int[Array, "batch moves"], tap: Tap | None = None) -> Scores:
        actions = actions.astype(jnp.int32)
        if inputs.view is None:
            moves = self._full_moves(inputs.boards, actions, tap)
        else:
            moves = self._shared_moves(inputs.view, inputs.context, inputs.threats, board, actions, tap)
        moves = self.final_norm(moves)
        return Scores(self.head(moves), self.policy_head(moves)[..., 0] if self.config.has_policy else None)

    def _shared_moves(
        self,
        view: View | BareView,
        context: Context | None,
        threats: Threats | None,
        squares: Array,
        actions: Array,
        tap: Tap | None,
    ) -> Array:
        layers = range(self.config.board_layers, self.config.layers)
        if self.config.target == "state_value":
            whole = squares.mean(axis=1, keepdims=True)
            for layer in layers:
                whole = self._through(layer, tap, whole, None, squares)
            return whole
        moves: Moves | BareMoves = (
            view_moves(view, actions) if isinstance(view, View) else view_bare_moves(view, actions)
        )
        origins, targets = (
            (end[..., None] == view.chosen[:, None]).astype(squares.dtype) @ squares  # Far faster than a gather.
            for end in (moves.origin, moves.target)
        )
        tokens = self.origin(origins) + self.target(targets) + self.move_embedding(moves.features)
        links = moves.links
        if isinstance(view, View) and isinstance(moves, Moves):
            if threats:
                tokens += self.answer_embedding(view_answers(view, threats, moves))
            if context:
                tokens += self.move_context(context.at(moves.origin, moves.target))
            if self.config.after_move:
                after = view_after_moves(view, moves)
                tokens += self.after_move_embedding(_AFTER_MOVE_GAIN * after.features)
                links = links._replace(relations=links.relations + after.relations)
        for layer in layers:
            tokens = self._through(layer, tap, tokens, self.biases[layer](links), squares)
        return tokens

    def _full_moves(self, boards: Array, actions: Array, tap: Tap | None) -> Array:
        sequences = jnp.repeat(boards, actions.shape[1], axis=0)
        if self.config.target != "state_value":
            sequences = jnp.concatenate([sequences, actions.reshape(-1, 1)], axis=1)
        length, last = len(self.places[...]), self.config.layers - 1
        padding = length % 2 if self.execution.fused_attention else 0  # cuDNN trains on even lengths only.
        real_keys = length if padding else None
        shifted = jnp.pad(sequences, ((0, 0), (1, padding)))
        places = jnp.pad(self.places[...], ((0, padding), (0, 0)))
        tokens = (self.tokens(shifted) * math.sqrt(self.config.width) + places).astype(self.execution.dtype)
        for layer in range(last):
            tokens = self._through(layer, tap, tokens, real_keys=real_keys)
        # Only the last place is read, so the last layer need not compute the others.
        read = tokens[:, length - 1 : length]
        return self._through(last, tap, read, None, tokens, real_keys=real_keys).reshape(*actions.shape, -1)

    def _through(
        self,
        index: int,
        tap: Tap | None,
        tokens: Array,
        bias: Array | None = None,
        context: Array | None = None,
        *,
        real_keys: int | None = None,
    ) -> Array:
        layer = self.layers[index]
        if tap:
            return layer(tokens, bias, context, real_keys, functools.partial(tap, index))

        def call(layer: Layer, tokens: Array, bias: Array | None, context: Array | None) -> Array:
            return layer(tokens, bias, context, real_keys)  # `remat` of the layer itself would trace its default `tap`.

        return (nnx.remat(call) if self.execution.rematerialise else call)(layer, tokens, bias, context)


def _named(state: nnx.State) -> dict[str, Array]:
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
