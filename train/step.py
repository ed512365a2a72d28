"""One optimiser step, as a single compiled program whose shapes never change.

A batch arrives as [microbatch, example, ...]. The step adds up the microbatches' gradients, sums them over the devices,
and updates the weights. A single CPU device runs the same parts from `cpu_step`, with a microbatch on each core.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from oneply.board.context import CONTEXT_FIELDS
from oneply.board.tokens import BOARD_TOKENS
from oneply.model.config import ModelConfig
from oneply.model.execution import Execution
from oneply.model.features.inputs import analyse_boards, board_features, move_features
from oneply.model.features.records import Features, FeatureSet
from oneply.model.network import Scores, Weights, build, initial_weights, weight_shapes
from oneply.model.runtime import GPU_COMPILE, QUICK_COMPILE
from oneply.train.config import Recipe
from oneply.train.devices import Devices
from oneply.train.examples import Batch
from oneply.train.losses import OwnLoss, loss_terms, own_terms
from oneply.train.optimizer import OwnOptimizer, make_optimizer
from oneply.train.widths import narrowest, step_widths

# XLA would merge a layer's projections into one product, and then copy the parts out of its result.
_GPU_OPTIONS = GPU_COMPILE | {"xla_gpu_dot_merger_threshold_mb": 0}

State = dict[str, Any]  # "weights", "optimizer" and, if the recipe averages, "averaged".


class Signals(NamedTuple):
    """What a host tells the others. Each device holds its host's, and the step returns the largest."""

    stop: Any
    seconds: Any


class Report(NamedTuple):
    """Of one step. It is the same on every host."""

    loss: Any
    terms: dict[str, Any]  # Of the loss.
    gradient_norm: Any
    finite: Any  # Whether the loss and all the weights are.
    moves: Any  # How many were trained on, without padding.
    signals: Signals


TakeStep = Callable[[State, Batch, float, Signals], tuple[State, Report]]  # The float is the learning rate.


@dataclasses.dataclass(frozen=True)
class Stepper:
    """Makes the training state and the step, for one network and recipe on some devices."""

    model: ModelConfig
    recipe: Recipe
    execution: Execution
    devices: Devices
    microbatches: int
    own_loss: OwnLoss | None = None
    own_optimizer: OwnOptimizer | None = None
    given_widths: tuple[int, ...] = ()  # In place of the usual ones, for the batches of a `Feed`.
    compiles_unoptimised: bool = False  # For a very short run on a CPU.

    @property
    def widths(self) -> tuple[int, ...]:
        """The numbers of moves to which a microbatch may be padded, from the widest."""
        usual = step_widths(
            self.model, self.recipe.batch_size, self.devices.platform, compiles_unoptimised=self.compiles_unoptimised
        )
        return self.given_widths or usual

    @property
    def _optimizer(self) -> optax.GradientTransformation:
        return make_optimizer(self.recipe, self.devices, self.own_optimizer)

    def initial_state(self, weights: Weights | None = None) -> State:
        """Fresh, or around given weights. Each device allocates only its own part of the optimiser's state."""
        quickly = QUICK_COMPILE if self.compiles_unoptimised else None
        draw = jax.jit(initial_weights, static_argnums=0, compiler_options=quickly) if quickly else initial_weights
        weights = jax.device_get(weights or draw(self.model, jax.random.key(self.recipe.seed)))
        return jax.jit(self._state_around, out_shardings=self._state_shardings, compiler_options=quickly)(dict(weights))

    def _state_around(self, weights: Weights) -> State:
        state = {"weights": weights, "optimizer": self._optimizer.init(weights)}
        return state | ({"averaged": jax.tree.map(jnp.copy, weights)} if self.recipe.average_decay else {})

    @functools.cached_property
    def abstract_state(self) -> State:
        """The state's shapes and shardings, with nothing allocated."""
        weights = {name: jax.ShapeDtypeStruct(shape, np.float32) for name, shape in weight_shapes(self.model).items()}
        shapes = jax.eval_shape(self._state_around, weights)
        return jax.tree.map(
            lambda s: jax.ShapeDtypeStruct(s.shape, s.dtype, sharding=self.devices.for_weight(s.shape)), shapes
        )

    @property
    def _state_shardings(self) -> State:
        return jax.tree.map(lambda leaf: leaf.sharding, self.abstract_state)

    def abstract_arguments(self) -> tuple[State, Batch, Any, Signals]:
        """The shapes that the step is compiled for."""
        leading, width = (self.microbatches, self.recipe.batch_size // self.microbatches), self.widths[0]

        def rows(dtype: type, *trailing: int) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct((*leading, *trailing), dtype, sharding=self.devices.for_batch)

        batch = Batch(
            boards=rows(np.uint8, BOARD_TOKENS),
            actions=rows(np.int16, width),
            values=rows(np.float32, width),
            counts=rows(np.int32),
            importance=rows(np.float32),
            context=rows(np.int16, CONTEXT_FIELDS) if self.model.rated else None,
            visits=rows(np.int16, width) if self.recipe.from_visits else None,
        )
        signal = jax.ShapeDtypeStruct((1, self.devices.count), np.float32, sharding=self.devices.for_batch)
        rate = jax.ShapeDtypeStruct((), np.float32, sharding=self.devices.replicated)
        return self.abstract_state, batch, rate, Signals(signal, signal)

    def jitted(self) -> Any:
        options: Any = QUICK_COMPILE if self.compiles_unoptimised else None
        if self.devices.platform == "gpu":
            options = _GPU_OPTIONS
        return jax.jit(
            self._step,
            donate_argnums=0,
            out_shardings=(self._state_shardings, self.devices.replicated),
            compiler_options=options,
        )

    def compile(self) -> TakeStep:
        """Compiles ahead of time, so that another shape would be an error and not a silent pause."""
        compiled = self.jitted().lower(*self.abstract_arguments()).compile()

        def step(state: State, batch: Batch, rate: float, signals: Signals) -> tuple[State, Report]:
            by_device = Signals(*(np.full((1, self.devices.local_count), each, np.float32) for each in signals))
            batch, by_device = self.devices.put((batch, by_device))
            return compiled(state, batch, np.float32(rate), by_device)

        return step

    def _step(self, state: State, batch: Batch, rate: Array, signals: Signals) -> tuple[State, Report]:
        # The examples' weights sum to 1 over the whole batch, so that adding up the microbatches gives a mean.
        batch = batch._replace(importance=batch.importance / batch.importance.sum())
        terms, gradient = self.devices.summed_over_examples(self._accumulate, state["weights"], batch)
        return self.update(state, gradient, terms, rate, batch.counts.sum(), signals)

    def update(
        self, state: State, gradient: Weights, terms: dict[str, Array], rate: Array, moves: Array, signals: Signals
    ) -> tuple[State, Report]:
        """The optimiser has a learning rate of 1, and `rate` scales its result, so a schedule needs no compiling."""
        weights, loss = state["weights"], sum(terms.values())
        with jax.named_scope("update"):
            updates, optimizer = self._optimizer.update(gradient, state["optimizer"], weights)
            weights = jax.tree.map(lambda weight, update: weight + rate * update, weights, updates)
            updated = {"weights": weights, "optimizer": optimizer}
            if self.recipe.average_decay:
                updated["averaged"] = optax.incremental_update(
                    weights, state["averaged"], 1 - self.recipe.average_decay
                )
        finite = jnp.isfinite(loss + optax.tree.norm(weights))
        return updated, Report(loss, terms, optax.tree.norm(gradient), finite, moves, Signals(*map(jnp.max, signals)))

    def _accumulate(self, weights: Weights, batch: Batch) -> tuple[dict[str, Array], Weights]:
        """The loss's terms and its gradient, summed over one device's microbatches."""

        def add(total: Weights, microbatch: Batch) -> tuple[Weights, dict[str, Array]]:
            terms, gradient = self._loss_and_gradient(weights, microbatch)
            return jax.tree.map(jnp.add, total, gradient), terms

        gradient, terms = jax.lax.scan(add, jax.tree.map(jnp.zeros_like, weights), batch)
        return jax.tree.map(jnp.sum, terms), gradient

    def _loss_and_gradient(self, weights: Weights, batch: Batch) -> tuple[dict[str, Array], Weights]:
        """Of one microbatch. The board is encoded once, and the moves are cut to the narrowest width that holds them.

        The width is chosen on the device, by a `switch`. Differentiating through that would keep every branch's
        intermediate values. So each branch takes its own gradient, and the chain rule is applied by hand: a branch
        gives the gradient of the weights that score the moves, and that of the board's encoding, which then goes back
        through the board's layers.
        """
        read_board, score_moves = self._board_and_move_parts(batch)
        board, back_through_board = jax.vjp(read_board, weights)

        def moves_loss(width: int, weights: Weights, board: Array) -> tuple[Any, dict[str, Array]]:
            narrow = batch.narrowed(width)
            return self.summed_loss(score_moves(weights, board, narrow.actions), narrow)

        branches = [jax.grad(functools.partial(moves_loss, width), (0, 1), has_aux=True) for width in self.widths]
        gradients, terms = jax.lax.switch(narrowest(batch.counts, self.widths), branches, weights, board)
        via_moves, board_gradient = gradients
        (via_board,) = back_through_board(board_gradient)
        return terms, jax.tree.map(jnp.add, via_moves, via_board)

    def summed_loss(self, scores: Scores, batch: Batch) -> tuple[Any, dict[str, Array]]:
        """The loss and its terms, each summed over the examples with `batch.importance` as their weights."""
        terms = loss_terms(scores, batch, self.model, self.recipe)
        terms = own_terms(self.own_loss, scores, batch, terms, model=self.model) if self.own_loss else terms
        sums = {name: term @ batch.importance for name, term in terms.items()}
        return sum(sums.values()), sums

    def _board_and_move_parts(self, batch: Batch) -> tuple[Callable[..., Array], Callable[..., Scores]]:
        """`read_board(weights)` and `score_moves(weights, board, actions)`.

        Only our shared network divides so. For any other, the first does nothing and the second is the whole network.
        """
        network = functools.partial(build, self.model, execution=self.execution)
        wanted = FeatureSet.of(self.model)
        if not wanted or self.model.network:

            def whole_network(weights: Weights, _: Array, actions: Array) -> Scores:
                return network(weights)(batch.boards, actions, batch.context)

            return lambda _: jnp.zeros(()), whole_network

        analysis = analyse_boards(wanted, batch.boards, batch.context)
        of_board = board_features(analysis)

        def score(weights: Weights, board: Array, actions: Array) -> Scores:
            return network(weights).score(Features(of_board, move_features(wanted, analysis, actions)), board)

        return lambda weights: network(weights).read(of_board), score
