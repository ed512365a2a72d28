"""Several devices, several processes, kills and the large presets."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest

from oneply import load_model, train_model
from oneply.bench.workload import sample_positions
from oneply.model.config import PRESETS
from oneply.train import loop
from oneply.train.config import resolve_config
from oneply.train.devices import Devices, bind_address, slurm_task_gpus
from oneply.train.examples import make_batch, reduce_to_target
from oneply.train.hardware import compile_step, make_stepper
from oneply.train.step import Signals
from oneply.train.timing import peak_flops
from tests.support import start, wait_until
from tests.train.support import SETTINGS, command, logged, saved_steps, train

LARGE = [name for name in PRESETS if name[0].isdigit()]
STEPS = 8


@pytest.fixture(scope="module")
def one_device(dataset, tmp_path_factory):
    return train(dataset, folder := tmp_path_factory.mktemp("one device"), STEPS), load_model(folder)


def finish(process, code=0):
    output = process.communicate(timeout=600)[0]
    assert process.returncode == code
    lines = [line for line in output.splitlines() if line.startswith("{")]
    return json.loads(lines[0]) if lines else None


def assert_matches(one_device, result, run):
    expected, model = one_device
    assert (result["loss"], result["action_values"]) == (pytest.approx(expected.loss, rel=1e-4), expected.action_values)
    np.testing.assert_allclose(load_model(run).weights["head.kernel"], model.weights["head.kernel"], atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{"hardware.microbatch": 2}, {"hardware.layout": "sharded"}], ids=["data", "sharded"]
)
def test_four_devices_match_one(one_device, dataset, tmp_path, settings):
    process = start(
        *command(dataset, tmp_path, STEPS, settings),
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "4"},
        stdout=subprocess.PIPE,
    )
    assert_matches(one_device, finish(process), tmp_path)


def test_cpu_devices_of_one_host_share_the_yardstick(monkeypatch):
    stepper = make_stepper(resolve_config("tiny"))
    alone = peak_flops(stepper)
    monkeypatch.setattr(Devices, "count", 4)
    assert peak_flops(stepper) == alone


@pytest.fixture
def two_hosts():
    processes = []

    def launch(arguments):
        with socket.create_server(("127.0.0.1", 0)) as free:
            cluster = {"ONEPLY_COORDINATOR": f"127.0.0.1:{free.getsockname()[1]}", "ONEPLY_HOSTS": "2"}
        for host in "01":
            environment = os.environ | cluster | {"ONEPLY_HOST": host}
            processes.append(start(*arguments, "--distributed", env=environment, stdout=subprocess.PIPE))
        return processes

    yield launch
    for process in processes:
        process.kill()


@pytest.mark.slow
def test_two_processes_match_one_and_only_one_reports(
    one_device, two_hosts, dataset, tmp_path, tmp_path_factory, monkeypatch
):
    monkeypatch.setenv("ONEPLY_CACHE", str(cache := tmp_path_factory.mktemp("cache")))
    first, second = map(finish, two_hosts(command(dataset, tmp_path, STEPS, {"hardware.layout": "sharded"})))
    assert second is None
    assert not (cache / "jax").exists()
    assert len(list(tmp_path.glob("tensorboard/*"))) == 1
    assert_matches(one_device, first, tmp_path)


@pytest.mark.slow
def test_sigterm_to_one_process_stops_both_and_one_device_continues(two_hosts, dataset, tmp_path):
    processes = two_hosts(command(dataset, tmp_path, 1500, {"hardware.layout": "sharded"}))
    wait_until((tmp_path / "metrics.jsonl").exists, processes[0])
    processes[1].send_signal(signal.SIGTERM)
    stopped, _ = (finish(process, 130) for process in processes)
    assert (stopped["finished"], saved_steps(tmp_path)) == (False, [stopped["step"]])
    assert train(dataset, tmp_path, 1500).action_values == train(dataset, tmp_path / "unbroken", 1500).action_values


@pytest.mark.slow
def test_a_run_killed_outright_ends_with_the_same_weights(dataset, tmp_path):
    arguments = command(dataset, killed := tmp_path / "killed", 600, {"saving.every_steps": 100})
    with start(*arguments) as process:
        wait_until(lambda: saved_steps(killed) and list(killed.glob("checkpoints/*tmp*")), process)
        process.kill()
    assert saved_steps(killed)[-1] < 600
    assert start(*arguments).wait() == 0
    train(dataset, tmp_path / "unbroken", 600)
    assert load_model(killed).sha256 == load_model(tmp_path / "unbroken").sha256


@pytest.mark.parametrize("preset", [name for name in LARGE if name != "270M"])  # Which the next test trains.
@pytest.mark.slow
def test_large_presets_take_steps(preset):
    config = resolve_config(preset, settings={"recipe.batch_size": 2, "recipe.warmup_steps": 0})
    stepper = make_stepper(config)
    batch = make_batch(
        *reduce_to_target(sample_positions(2), config.model, np.random.default_rng(0)),
        config.model,
        stepper.microbatches,
    )
    step, state, losses = compile_step(config, stepper), stepper.initial_state(), []
    for _ in range(2):
        state, report = step(state, batch, 1e-5, Signals(False, 0))
        losses.append(float(report.loss))
    assert losses[1] < losses[0]


@pytest.mark.slow
def test_270m_is_saved_and_restored(dataset, tmp_path, monkeypatch):
    settings, rate = {"recipe.batch_size": 2, "recipe.steps": 3, "saving.keep": 1}, loop.learning_rate
    try:
        with monkeypatch.context() as patch:
            patch.setattr(
                loop, "learning_rate", lambda *arguments: signal.raise_signal(signal.SIGTERM) or rate(*arguments)
            )
            assert train_model(dataset, tmp_path, preset="270M", settings=settings).step == 2
        result = train_model(dataset, tmp_path, preset="270M", settings=settings)
        assert (result.step, result.parameters, np.isfinite(logged(tmp_path, "loss")).all()) == (3, 270_730_368, True)
        assert load_model(tmp_path).config == PRESETS["270M"]
    finally:
        shutil.rmtree(tmp_path)


@pytest.mark.parametrize("preset", LARGE)
@pytest.mark.slow
def test_the_step_lowers_for_accelerators(preset):
    stepper = make_stepper(resolve_config(preset, settings={"hardware.dtype": "bfloat16", "hardware.microbatch": 512}))
    exported = jax.export.export(stepper.jitted(), platforms=["tpu", "cuda"])(*stepper.abstract_arguments())
    module = exported.mlir_module()
    assert "xbf16>" in module
    assert "tf.aliasing_output" in module or "jax.buffer_donor" in module


@pytest.mark.parametrize(
    ("coordinator", "resolved", "bound"),
    [
        ("127.0.0.1:70", None, "127.0.0.1:70"),
        ("[::1]:70", None, "[::1]:70"),
        ("localhost:70", None, "localhost:70"),
        ("node:70", "192.0.2.1", "node:70"),
        ("node:70", "127.0.1.1", "[::]:70"),
    ],
)
def test_the_coordinator_listens_where_other_hosts_can_reach_it(monkeypatch, coordinator, resolved, bound):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (resolved, 0))])
    assert bind_address(coordinator) == bound


@pytest.mark.parametrize(
    ("visible", "tasks", "per_task", "taken"),
    [
        ("0,1,2,3", "4(x2)", None, [1]),
        ("0,1,2,3", "4,2(x3)", None, [2, 3]),
        ("0", "8(x4)", "1", [0]),
        ("5", "8(x4)", None, [0]),
        ("4,5,6,7", "2(x2)", "h100:4", [0, 1, 2, 3]),
        ("0,1,2,3", "4(x2)", "1", [1]),  # With --gpu-bind=none.
        ("", "4(x2)", None, None),
    ],
)
def test_the_second_task_of_the_second_node_takes_its_own_gpus(visible, tasks, per_task, taken):
    task = {
        "CUDA_VISIBLE_DEVICES": visible,
        "SLURM_STEP_TASKS_PER_NODE": tasks,
        "SLURM_NODEID": "1",
        "SLURM_LOCALID": "1",
    }
    assert slurm_task_gpus(task | ({"SLURM_GPUS_PER_TASK": per_task} if per_task else {})) == taken
    assert slurm_task_gpus(task | {"JAX_LOCAL_DEVICE_IDS": "3"}) is None


@pytest.mark.slow
def test_input_workers_survive_a_signal_to_the_whole_job_and_need_no_main_guard(dataset, tmp_path):
    settings = SETTINGS | {"recipe.steps": 10**6, "hardware.input_workers": 2}
    call = f"oneply.train_model({str(dataset)!r}, {str(tmp_path / 'run')!r}, preset='tiny', settings={settings!r})"
    (tmp_path / "script.py").write_text(f"import oneply\nprint('started', flush=True)\nprint({call}.finished)\n")
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        wait_until((tmp_path / "run/metrics.jsonl").exists, process)
        os.killpg(process.pid, signal.SIGTERM)
        assert process.communicate(timeout=120)[0].split() == ["started", "False"]
    assert saved_steps(tmp_path / "run")
