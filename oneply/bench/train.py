"""Whole optimiser steps: the shared form against the full form, with the same layers at 9M size."""

import time

import numpy as np

from oneply.bench.workload import with_real_move_counts
from oneply.core.allocator import keep_freed_memory
from oneply.model.arithmetic import training_flops
from oneply.model.runtime import on_cpu
from oneply.train.config import resolve_config
from oneply.train.examples import make_batch, reduce_to_target
from oneply.train.hardware import compile_step, make_stepper
from oneply.train.sizing import SORTED_MICROBATCH
from oneply.train.step import Signals
from oneply.train.timing import best_seconds, peak_flops
from oneply.train.widths import WIDTHS, padding_share


def run() -> dict[str, object]:
    shared, full = measure_step("9M-shared", 256 if on_cpu() else 4096), measure_step("9M", 128 if on_cpu() else 4096)
    speedup = shared["action_values_per_second"] / full["action_values_per_second"]
    return {"speedup": speedup, "padding": accelerator_padding(), "shared": shared, "full": full}


def accelerator_padding() -> float:
    """The share of padding among the moves of a batch of 4,096 positions, as one accelerator divides it."""
    return padding_share(np.sort(with_real_move_counts(4096).counts).reshape(-1, SORTED_MICROBATCH), WIDTHS)


def measure_step(preset: str, batch_size: int, settings: dict[str, object] | None = None) -> dict[str, float]:
    """The optimiser's arithmetic and padding cost time, but do not count as work."""
    keep_freed_memory()
    config = resolve_config(preset, settings={"recipe.batch_size": batch_size} | (settings or {}))
    stepper = make_stepper(config)
    positions, importance = reduce_to_target(with_real_move_counts(batch_size), config.model, np.random.default_rng(0))
    order = np.argsort(positions.counts)
    batch = make_batch(positions.take(order), importance[order], config.model, stepper.microbatches)
    state, started = stepper.initial_state(), time.perf_counter()
    step = compile_step(config, stepper)
    compile_seconds = time.perf_counter() - started

    def take_step() -> object:
        nonlocal state
        state, _ = step(state, batch, 1e-4, Signals(False, 0))
        return state

    seconds = best_seconds(take_step, repeats=2)
    flops = training_flops(config.model, batch_size, len(positions.actions)) / seconds
    peak = peak_flops(stepper)
    return {
        "step_seconds": seconds,
        "compile_seconds": compile_seconds,
        "action_values_per_second": len(positions.actions) / seconds,
        "examples_per_second": batch_size / seconds,
        "padding": padding_share(batch.counts, stepper.widths),
        "gflops": flops / 1e9,
        "matmul_gflops": peak / 1e9,
        "matmul_fraction": flops / peak,
    }
