"""What H100s would run, through XLA's real GPU compiler. `make test-cuda-compile` runs these, and needs no GPU."""

import json
import subprocess

import jax
import numpy as np
import pytest

from oneply.board.tokens import BOARD_TOKENS
from oneply.model.config import PRESETS
from oneply.model.network import weight_shapes
from oneply.model.runtime import jitted
from oneply.model.scoring import Rows, launch_sizes, predict, row_moves
from oneply.planning.accelerators import ACCELERATORS
from oneply.planning.compiler import absent_gpus, peak_bytes, stepper_on
from oneply.train.config import resolve_config
from tests.planning.support import assert_only_weights_gradients_and_scalars_cross, price
from tests.support import ONEPLY

H100 = ACCELERATORS["H100"]
LARGE = [name for name in PRESETS if name[0].isdigit()]
MACHINES = [(1, "data"), (8, "data"), (8, "sharded"), (32, "data"), (32, "sharded")]
# Modelled seconds, exchanges included, which later changes must not give back.
BUDGETS = {("9M", 1): 0.105, ("270M", 8): 0.155, ("9M-shared", 1): 0.130}
FEATURE_SHARES = {("9M-shared", 1, "data"): 1 / 3, ("270M-shared", 8, "data"): 1 / 10}  # That they may add to a step.


def planned(preset, devices, settings, folder):
    """By the formula, and from the compiled program; and that program's text."""
    compiled = price(preset, devices, settings=settings, compiled=True, hlo=folder / "step.hlo")
    return price(preset, devices, settings=settings), compiled, (folder / "step.hlo").read_text()


def assert_close(quick, compiled):
    for name in ("bytes_a_device", "step_seconds"):
        assert quick[name] == pytest.approx(compiled[name], rel=0.25), name


@pytest.mark.parametrize(("devices", "layout"), MACHINES)
@pytest.mark.parametrize("preset", LARGE)
def test_the_training_step(preset, devices, layout, tmp_path):
    settings = {"hardware.layout": layout}
    quick, compiled, text = planned(preset, f"{devices}xH100", settings, tmp_path)
    assert compiled["bytes_a_device"] < H100.usable_bytes
    assert_only_weights_gradients_and_scalars_cross(text, resolve_config(preset, settings=settings), devices)
    assert text.count('custom_call_target="__cudnn$fmha') >= 2 * (PRESETS[preset].layers - 1)
    assert_close(quick, compiled)
    if budget := BUDGETS.get((preset, devices)):
        assert compiled["step_seconds"] < budget
        assert compiled["kernels"] < 7500
    if share := FEATURE_SHARES.get((preset, devices, layout)):
        plainer = settings | {"model.after_move": False}
        without = price(preset, f"{devices}xH100", settings=plainer, compiled=True)
        assert 1 < compiled["step_seconds"] / without["step_seconds"] < 1 + share


@pytest.mark.parametrize("preset", sorted(PRESETS.keys() - LARGE))
def test_the_small_presets_send_no_activations_either(preset, tmp_path):
    settings = {"hardware.layout": "sharded", "recipe.batch_size": 4096}
    quick, compiled, text = planned(preset, "8xH100", settings, tmp_path)
    assert_only_weights_gradients_and_scalars_cross(text, resolve_config(preset, settings=settings), 8)
    assert_close(quick, compiled)


@pytest.mark.parametrize(
    ("devices", "settings"),
    [
        ("1xH100", {"hardware.fused_attention": False}),
        ("1xH100", {"hardware.rematerialise": True}),
        ("1xH100", {"hardware.dtype": "float32"}),
        ("1xH100", {"model.target": "state_value"}),
        *((f"2x{name}", {}) for name, kind in ACCELERATORS.items() if kind.chip),
    ],
    ids=str,
)
def test_other_settings_and_gpus(devices, settings, tmp_path):
    quick, compiled, _ = planned("9M", devices, settings, tmp_path)
    assert compiled["fits"]
    assert_close(quick, compiled)


@pytest.mark.parametrize("preset", LARGE)
def test_the_largest_launch_in_play_is_exact_and_fits_a_small_gpu(preset, monkeypatch):
    monkeypatch.setattr("oneply.model.scoring.on_cpu", lambda: False)
    config, on_gpu = PRESETS[preset], jax.sharding.SingleDeviceSharding(absent_gpus(1, H100)[0])
    rows = launch_sizes(config, cpu=False)[-1]
    weights = {
        name: jax.ShapeDtypeStruct(shape, np.float32, sharding=on_gpu) for name, shape in weight_shapes(config).items()
    }
    boards, actions = np.zeros((rows, BOARD_TOKENS), np.uint8), np.zeros((rows, row_moves(config)), np.int16)
    program = jitted(predict, static_argnums=(0, 1, 2), platform="gpu")
    compiled = program.lower(config, "float32", row_moves(config), weights, Rows(boards, actions, None)).compile()
    assert peak_bytes(compiled) < ACCELERATORS["L4"].usable_bytes
    products = [line for line in compiled.as_text().splitlines() if 'custom_call_target="__cublas' in line]
    assert products
    assert all('"operand_precision":["HIGHEST","HIGHEST"]' in line for line in products)


def test_a_sharded_step_with_fused_attention_can_be_found_in_the_compilation_cache():
    """JAX partitions cuDNN's kernel through a callback, whose address would be part of the cache's key."""

    def lowered():
        jax.clear_caches()
        stepper = stepper_on(resolve_config("9M", settings={"hardware.layout": "sharded"}), 8, H100)
        return stepper.jitted().lower(*stepper.abstract_arguments()).as_text()

    first = lowered()
    assert "__cudnn$fmha" in first
    assert "CustomSPMDPartitioning" not in first
    assert lowered() == first


def test_the_command_prints_one_object_and_saves_the_program(tmp_path):
    arguments = ["plan", "--preset", "9M", "--devices", "8xH100", "--compile", "--hlo", tmp_path / "9M.hlo", "--json"]
    figures = json.loads(subprocess.check_output([*ONEPLY, *arguments]))
    assert (figures["compiled"], figures["microbatch"], figures["fits"]) == (True, 512, True)
    assert (tmp_path / "9M.hlo").read_text().startswith("HloModule")
