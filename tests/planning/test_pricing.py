import json
import os
import re
import subprocess
import sys

import pytest
from hypothesis import given, strategies

from oneply import OneplyError, open_data
from oneply.cli.main import run
from oneply.data_gen.estimate import estimate_job
from oneply.planning import training
from oneply.planning.accelerators import ACCELERATORS, parse_devices
from oneply.planning.roofline import Program
from oneply.train.config import RECIPES, resolve_config
from oneply.train.sizing import Machine, size_step
from tests.planning.support import assert_only_weights_gradients_and_scalars_cross, price

H100 = ACCELERATORS["H100"]


def test_the_command_needs_no_data_and_no_device(capsys):
    assert run(["plan", "--preset", "270m", "--devices", "8xH100", "--cores", "1000", "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["parameters"], figures["microbatch"], figures["fits"]) == (270_730_368, 512, True)
    assert figures["flops"] == pytest.approx(6 * 270e6 * 79 * 4096 * 10**7, rel=0.1)
    assert figures["training_days"] == pytest.approx(figures["step_seconds"] * 10**7 / 86_400)
    assert figures["step_seconds"] > figures["flops_a_step"] / (8 * 989e12)
    assert 16 * figures["parameters"] < figures["bytes_a_device"] < 0.75 * 85e9
    assert figures["positions"] == pytest.approx(530e6, rel=0.01)  # As in the paper.
    assert figures["dataset_bytes"] == pytest.approx(120 * figures["positions"])
    assert figures["label_days"] == pytest.approx(figures["label_core_hours"] / 24_000)
    assert {"step_seconds", "training_days", "bytes_a_device"} <= set(figures["modelled"])


def test_people_get_round_numbers_and_are_told_what_is_modelled(capsys):
    assert run(["plan", "--preset", "270M", "--devices", "4 x v5e", "--days", "7"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "271 million parameters" in text
    assert "does not fit into 7 days" in text
    assert "modelled from a formula" in text
    assert not re.search(r"[\d,]{8}|\[", text)


def test_labelling_and_training_share_the_days():
    budget = {"days": 7, "cores": 50}
    asked = price("270M", "8xH100", **budget)
    within = asked["within_days"]
    assert 2.5 < asked["label_days"] < 3.5  # 3,500 core-hours.
    shorter = price("270M", "8xH100", settings={"recipe.steps": within["steps"]}, **budget)
    assert shorter["label_days"] + shorter["training_days"] == pytest.approx(7, rel=1e-3)
    assert within["games"] == 0  # Its training alone takes two weeks.
    assert within["presets"] == ["9M", "9M-shared", "136M-shared", "270M-shared"]  # 136M needs nearly all seven days.

    days = [price("270M", f"{within['devices_needed'] // part}xH100")["training_days"] for part in (1, 2)]
    assert days[0] <= 7 - asked["label_days"] < days[1]
    assert price("270M", "8xH100", days=0.01)["within_days"]["devices_needed"] is None

    more = price("9M", "8xH100", games=price("9M", "8xH100", **budget)["within_days"]["games"], **budget)
    assert more["label_days"] + more["training_days"] == pytest.approx(7, rel=1e-3)


@pytest.mark.parametrize(("games", "is_warned"), [(1000, True), (10**7, False)])
def test_too_many_epochs_are_warned_of(games, is_warned, caplog):
    assert run(["plan", "--preset", "9M", "--devices", "H100", "--games", str(games)]) == 0
    assert ("go through its data" in caplog.text) == is_warned


def test_more_cores_help_only_while_the_batch_has_a_microbatch_for_each():
    one, two, four, many = (price("base", "cpu", cores=cores)["step_seconds"] for cores in (1, 2, 4, 64))
    assert one == pytest.approx(2 * two) == pytest.approx(4 * four)
    assert many == four  # A batch of 128 is four microbatches.


def test_a_model_too_large_for_the_card_does_not_fit():
    assert not price("270M", "L4", settings={"model.width": 4096})["fits"]
    assert not price("270M", "H100", settings={"hardware.microbatch": 4096})["fits"]


def test_the_features_cost_time_and_memory():
    plainer = {"model.after_move": False}
    full, without = price("9M-shared", "H100"), price("9M-shared", "H100", settings=plainer)
    assert 1.05 < full["step_seconds"] / without["step_seconds"] < 4 / 3
    assert full["bytes_a_device"] - without["bytes_a_device"] > 0.5e9


def test_a_run_in_minutes_gets_its_steps_from_the_step_time():
    figures = price("9M", "H100", settings={"recipe.minutes": 144})
    assert figures["training_days"] == pytest.approx(0.1, rel=1e-3)


@given(
    strategies.sampled_from(sorted(RECIPES)),
    strategies.sampled_from(sorted(ACCELERATORS)),
    strategies.sampled_from([1, 2, 8, 64]),
)
def test_a_default_microbatch_divides_the_batch_and_fits(preset, name, devices):
    config, kind = resolve_config(preset), ACCELERATORS[name]
    sizing = size_step(config, Machine(kind.platform, devices, kind.usable_bytes))
    assert sizing.microbatch * sizing.microbatches * devices == config.recipe.batch_size
    assert sizing.bytes_a_device < kind.usable_bytes
    assert sizing.execution.fused_attention == (kind.platform == "gpu")


@pytest.mark.parametrize(
    ("text", "count", "name"),
    [("8 X h100", 8, "H100"), ("A100-80GB", 1, "A100"), ("2*a100-40gb", 2, "A100-40GB"), ("4xTPU v6e", 4, "v6e")],
)
def test_devices_as_people_type_them(text, count, name):
    assert parse_devices(text) == (count, ACCELERATORS[name])


@pytest.mark.parametrize(
    ("devices", "options", "cause"),
    [
        ("8xH1000", {}, "Did you mean 'H100'"),
        ("0xH100", {}, "number of devices"),
        ("3xH100", {}, "does not divide among 3"),
        ("H100", {"days": 0}, "--days"),
        ("H100", {"hlo": "step.hlo"}, "Add --compile"),
        ("v4", {"compiled": True}, "is a TPU"),
        ("cpu", {"compiled": True}, "NVIDIA GPU"),
    ],
)
def test_mistakes_are_named(devices, options, cause):
    with pytest.raises(OneplyError, match=cause):
        price("9M", devices, **options)


def test_both_dry_runs_agree_with_the_plan(games, dataset, monkeypatch):
    monkeypatch.setattr(training, "this_machine", lambda: Machine("gpu", 8, H100.usable_bytes))
    monkeypatch.setattr(training, "recognise", lambda _: H100)
    dry, planned = training.estimate_run([dataset], resolve_config("136M")), price("136M", "8xH100")
    for name in ("flops", "microbatch", "bytes_a_device", "step_seconds", "training_days"):
        assert getattr(dry, name) == planned[name]
    assert dry.epochs == pytest.approx(10**7 * 4096 / open_data(dataset).manifest.action_values, rel=0.1)

    job = estimate_job([games], stockfish="/no/stockfish")
    assert job["cpu_hours"] / job["positions"] == pytest.approx(
        planned["label_core_hours"] / planned["positions"], rel=0.01
    )


PROGRAM = """
%narrow (p: bf16[8]) -> bf16[8] {
  %p = bf16[8]{0} parameter(0)
  ROOT %small = bf16[8]{0} fusion(%p), kind=kLoop, calls=%ignored
}
%wide (a: bf16[8192,4096]) -> bf16[8192,8192] {
  %a = bf16[8192,4096]{1,0} parameter(0)
  %product = (bf16[8192,8192]{1,0}, s8[4194304]{0}) custom-call(%a, %a), custom_call_target="__cublas$lt$matmul", \
backend_config={"gemm_backend_config":{"dot_dimension_numbers":{"lhs_contracting_dimensions":["1"]}}}
}
%body (q: f32[1000,1000,100]) -> f32[] {
  %q = f32[1000,1000,100]{2,1,0} parameter(0)
  %doubled = (f32[1000,1000,100]{2,1,0}, /*index=1*/pred[1000000]{0}) fusion(%q), kind=kLoop, calls=%ignored
  %chosen = f32[] conditional(%q), branch_computations={%wide, %narrow}
}
ENTRY %main (w: f32[1000000]) -> f32[1000000] {
  %w = f32[1000000]{0} parameter(0)
  %loop = f32[] while(%w), condition=%ignored, body=%body, backend_config={"known_trip_count":{"n":"4"}}
  %sum = f32[1000000]{0} all-reduce-start(%w), to_apply=%ignored
  ROOT %done = f32[1000000]{0} all-reduce-done(%sum)
}
"""


def test_the_roofline_of_a_small_program_by_hand():
    cost = Program(PROGRAM).cost(H100, 8, [0.25, 0.75])
    by_memory, by_arithmetic = 801e6 / (0.6 * 3352e9), 2 * 8192 * 8192 * 4096 / (0.76 * 989e12)
    assert cost.kernels == 8
    assert cost.kernel_seconds == pytest.approx(4 * by_memory + by_arithmetic + 3 * 3e-6)
    assert cost.exchange_seconds == pytest.approx(2 * 4e6 * 7 / 8 / 450e9)


def test_cudnns_attention_takes_time_for_each_head_besides_its_traffic():
    program = """ENTRY %main (q: bf16[4096,80,8,32]) -> bf16[4096,8,80,32] {
  %q = bf16[4096,80,8,32]{3,2,1,0} parameter(0)
  %forward = bf16[4096,8,80,32]{3,1,2,0} custom-call(%q), custom_call_target="__cudnn$fmhaSoftmax"
}"""
    by_memory, by_heads = 2 * 2 * 4096 * 80 * 256 / (0.6 * 3352e9), 4096 * 8 * 2e7 / (0.76 * 989e12)
    assert Program(program).cost(H100, 1, [1]).seconds == pytest.approx(by_memory + by_heads)


@pytest.mark.parametrize(
    ("preset", "milliseconds"),
    [("9M", 69), ("136M", 431), ("270M", 935), ("9M-shared", 93), ("136M-shared", 449), ("270M-shared", 906)],
)
def test_the_formula_gives_the_steps_that_an_h200_took(preset, milliseconds):
    assert 1000 * price(preset, "H200")["step_seconds"] == pytest.approx(milliseconds, rel=0.12)


@pytest.mark.slow
def test_four_sharded_cpu_devices_exchange_no_features():
    settings = {"hardware.layout": "sharded", "recipe.batch_size": 128}
    script = (
        "from oneply.train.config import resolve_config; from oneply.train.hardware import make_stepper\n"
        f"stepper = make_stepper(resolve_config('tiny', settings={settings}))\n"
        "print(stepper.jitted().lower(*stepper.abstract_arguments()).compile().as_text())"
    )
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    text = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert_only_weights_gradients_and_scalars_cross(text, resolve_config("tiny", settings=settings), 4)


@pytest.mark.parametrize("command", ["plan --preset tiny --devices H100", "export {model} --to {folder}/copy.oneply"])
def test_commands_that_need_no_accelerator_do_not_wait_for_one(command, model_file, tmp_path):
    arguments = [each.format(model=model_file, folder=tmp_path) for each in command.split()]
    environment = os.environ | {"JAX_PLATFORMS": "tpu"}  # Which is not there.
    assert subprocess.run([sys.executable, "-m", "oneply", *arguments], env=environment).returncode == 0
