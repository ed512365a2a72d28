"""The step that a CPU takes, held to the one program that accelerators run."""

import dataclasses

import chess
import jax
import numpy as np
import pytest

from oneply.bench.workload import sample_positions
from oneply.board.tokens import encode_boards, encode_moves
from oneply.datasets.positions import Positions
from oneply.train.config import resolve_config
from oneply.train.cpu_step import CpuStep
from oneply.train.examples import make_batch
from oneply.train.hardware import make_stepper
from oneply.train.sizing import Machine, size_step
from oneply.train.step import Signals
from tests.support import MOST_MOVES, random_model
from tests.train.support import micro_config


def test_it_matches_the_single_program_and_is_the_same_on_any_number_of_cores():
    config = micro_config({"recipe.batch_size": 30, "hardware.microbatch": 10, "recipe.optimizer": "adam"})
    stepper = dataclasses.replace(make_stepper(config), compiles_unoptimised=True)
    widest = encode_moves(chess.Board(MOST_MOVES).legal_moves)
    crowded = Positions(encode_boards([chess.Board(MOST_MOVES)]), np.array([218], np.uint8), widest, widest)
    positions = Positions.concatenate([sample_positions(29), crowded])
    batch = make_batch(positions.take(np.argsort(positions.counts)), np.ones(30), config.model, 3)
    as_on_a_gpu = dataclasses.replace(stepper, execution=stepper.execution._replace(for_cpu=False))

    def after(step):
        return jax.device_get(step(stepper.initial_state(random_model().weights), batch, 0.01, Signals(False, 1.5)))

    one, three, whole = map(after, (CpuStep(stepper, threads=1), CpuStep(stepper, threads=3), as_on_a_gpu.compile()))
    assert jax.tree.all(jax.tree.map(np.array_equal, one, three))
    # Adam's moments hold the gradient.
    found, expected = (jax.tree.leaves([state["optimizer"], report]) for state, report in (one, whole))
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.abs(theirs).max())


@pytest.mark.parametrize(
    ("preset", "has_instructions", "dtype"),
    [("base", True, "mixed"), ("base", False, "float32"), ("tiny", True, "float32")],
)
def test_mixed_precision_is_taken_only_where_it_is_faster(preset, has_instructions, dtype):
    assert size_step(resolve_config(preset), Machine("cpu", 1, 2**34, has_instructions)).execution.precision == dtype
