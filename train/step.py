"""One optimiser step, as a single compiled program whose shapes never change."""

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
from oneply.model.features.inputs import board_features, move_features, survey_boards
from oneply.model.features.records import Features, FeatureSet
from oneply.model.network import Scores, Weights, build, initial_weights, weight_shapes
from oneply.model.runtime import QUICK_COMPILE
from oneply.train.config import Recipe
from oneply.train.devices import Devices
from oneply.train.examples import Batch
from oneply.train.losses import OwnLoss, loss_terms, own_terms
from oneply.train.optimizer import OwnOptimizer, make_optimizer
from oneply.train.widths import narrowest, step_widths

# XLA would merge a layer's projections into one product, and then copy the parts out of its result.
_GPU_OPTIONS = {"xla_gpu_dot_merger_threshold_mb": 0}

State = dict[str, Any]  # "weights", "optimizer" and, if the recipe averages, "averaged".


class Signals(NamedTuple):
    """What a host tells the others. Each device holds its host's, and the step returns the largest."""

    stop: Any
    seconds: Any


class Report(NamedTuple):
    loss: Any
    terms: dict[str, Any]  # Of the loss.
    gradient_norm: Any
    finite: Any
    moves: Any
    signals: Signals


@dataclasses.dataclass(frozen=True)
class Stepper:
    model: ModelConfig
    recipe: Recipe
    execution: Execution
    devices: Devices
    microbatches: int
    own_loss: OwnLoss | None = None
    own_optimizer: OwnOptimizer | None = None
    given_widths: tuple[int, ...] = ()  # By a feed, whose rows are as wide as the first.
    is_brief: bool = False  # Whether optimising its programs would take a CPU longer than it saves.

    @property
    def widths(self) -> tuple[int, ...]:
        usual = step_widths(self.model, self.recipe.batch_size, self.devices.platform, is_brief=self.is_brief)
        return self.given_widths or usual

    @property
    def _optimizer(self) -> optax.GradientTransformation:
        return make_optimizer(self.recipe, self.devices, self.own_optimizer)

    def initial_state(self, weights: Weights | None = None) -> State:
        """Fresh, or around given weights. Each device allocates only its own part of the optimiser's state."""
        quickly = QUICK_COMPILE if self.is_brief else None
        draw = jax.jit(initial_weights, static_argnums=0, compiler_options=quickly) if quickly else initial_weights
        weights = jax.device_get(weights or draw(self.model, jax.random.key(self.recipe.seed)))
        return jax.jit(self._state_around, out_shardings=self._state_shardings, compiler_options=quickly)(dict(weights))

    def _state_around(self, weights: Weights) -> State:
        state = {"weights": weights, "optimizer": self._optimizer.init(weights)}
        return state | ({"averaged": jax.tree.map(jnp.copy, weights)} if self.recipe.average_decay else {})

    @functools.cached_property
    def abstract_state(self) -> State:
        weights = {name: jax.ShapeDtypeStruct(shape, np.float32) for name, shape in weight_shapes(self.model).items()}
        shapes = jax.eval_shape(self._state_around, weights)
        return jax.tree.map(
            lambda s: jax.ShapeDtypeStruct(s.shape, s.dtype, sharding=self.devices.for_weight(s.shape)), shapes
        )

    @property
    def _state_shardings(self) -> State:
        return jax.tree.map(lambda leaf: leaf.sharding, self.abstract_state)

    def abstract_arguments(self) -> tuple[State, Batch, Any, Signals]:
        leading, width = (self.microbatches, self.recipe.batch_size // self.microbatches), self.widths[0]

        def rows(dtype: type, *trailing: int) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct((*leading, *trailing), dtype, sharding=self.devices.for_batch)

        batch = Batch(
            rows(np.uint8, BOARD_TOKENS),
            rows(np.int16, width),
            rows(np.float32, width),
            rows(np.int32),
            rows(np.float32),
            rows(np.int16, CONTEXT_FIELDS) if self.model.rated else None,
            rows(np.int16, width) if self.recipe.from_visits else None,
        )
        signal = jax.ShapeDtypeStruct((1, self.devices.count), np.float32, sharding=self.devices.for_batch)
        rate = jax.ShapeDtypeStruct((), np.float32, sharding=self.devices.replicated)
        return self.abstract_state, batch, rate, Signals(signal, signal)

    def jitted(self) -> Any:
        options = _GPU_OPTIONS if self.devices.platform == "gpu" else QUICK_COMPILE if self.is_brief else None
        return jax.jit(
            self._step,
            donate_argnums=0,
            out_shardings=(self._state_shardings, self.devices.replicated),
            compiler_options=options,
        )

    def compile(self) -> Callable[[State, Batch, float, Signals], tuple[State, Report]]:
        """Compiles ahead of time, so that another shape would be an error and not a silent pause."""
        compiled = self.jitted().lower(*self.abstract_arguments()).compile()

        def step(state: State, batch: Batch, rate: float, signals: Signals) -> tuple[State, Report]:
            by_device = Signals(*(np.full((1, self.devices.local_count), each, np.float32) for each in signals))
            batch, by_device = self.devices.put((batch, by_device))
            return compiled(state, batch, np.float32(rate), by_device)

        return step

    def _step(self, state: State, batch: Batch, rate: Array, signals: Signals) -> tuple[State, Report]:
        batch = batch._replace(importance=batch.importance / batch.importance.sum())
        terms, gradient = self.devices.summed_over_examples(self._accumulate, state["weights"], batch)
        return self.update(state, gradient, terms, rate, batch.counts.sum(), signals)

    def update(
        self, state: State, gradient: Weights, terms: dict[str, Array], rate: Array, moves: Array, signals: Signals
    ) -> tuple[State, Report]:
        weights, loss = state["weights"], sum(terms.values())
        with jax.named_scope("update"):
            updates, optimizer = self._optimizer.update(gradient, state["optimizer"], weights)
            weights = jax.tree.map(lambda weight, update: weight + rate * update, weights, updates)
            following = {"weights": weights, "optimizer": optimizer}
            if self.recipe.average_decay:
                following["averaged"] = optax.incremental_update(
                    weights, state["averaged"], 1 - self.recipe.average_decay
                )
        finite = jnp.isfinite(loss + optax.tree.norm(weights))
        return following, Report(loss, terms, optax.tree.norm(gradient), finite, moves, Signals(*map(jnp.max, signals)))

    def _accumulate(self, weights: Weights, batch: Batch) -> tuple[dict[str, Array], Weights]:
        def add(total: Weights, microbatch: Batch) -> tuple[Weights, dict[str, Array]]:
            terms, gradient = self._loss_and_gradient(weights, microbatch)
            return jax.tree.map(jnp.add, total, gradient), terms

        gradient, terms = jax.lax.scan(add, jax.tree.map(jnp.zeros_like, weights), batch)
        return jax.tree.map(jnp.sum, terms), gradient

    def _loss_and_gradient(self, weights: Weights, batch: Batch) -> tuple[dict[str, Array], Weights]:
        """The moves' part runs at the narrowest width that holds them all, chosen on the device.

        Differentiating through that choice would keep every width's intermediate values. So each branch
        differentiates itself, and its gradient is then carried back through the board's part.
        """
        read, score = self._parts(batch)
        board, through_board = jax.vjp(read, weights)

        def moves_loss(width: int, weights: Weights, board: Array) -> tuple[Any, dict[str, Array]]:
            narrow = batch.narrowed(width)
            return self.summed_loss(score(weights, board, narrow.actions), narrow)

        branches = [jax.grad(functools.partial(moves_loss, width), (0, 1), has_aux=True) for width in self.widths]
        (direct, of_board), terms = jax.lax.switch(narrowest(batch.counts, self.widths), branches, weights, board)
        return terms, jax.tree.map(jnp.add, direct, through_board(of_board)[0])

    def summed_loss(self, scores: Scores, batch: Batch) -> tuple[Any, dict[str, Array]]:
        """Over the examples, each by its importance: the loss, and its terms."""
        terms = loss_terms(scores, batch, self.model, self.recipe)
        terms = own_terms(self.own_loss, scores, batch, terms, model=self.model) if self.own_loss else terms
        sums = {name: term @ batch.importance for name, term in terms.items()}
        return sum(sums.values()), sums

    def _parts(self, batch: Batch) -> tuple[Callable[..., Array], Callable[..., Scores]]:
        """The board's part and the moves', as functions of the weights. Other networks are all in the second."""
        network, wanted = functools.partial(build, self.model, execution=self.execution), FeatureSet.of(self.model)
        if not wanted or self.model.network:
            return lambda _: jnp.zeros(()), lambda w, _, actions: network(w)(batch.boards, actions, batch.context)
        survey = survey_boards(wanted, batch.boards, batch.context)
        of_board = board_features(survey)

        def score(weights: Weights, board: Array, actions: Array) -> Scores:
            return network(weights).score(Features(of_board, move_features(wanted, survey, actions)), board)

        return lambda weights: network(weights).read(of_board), score
