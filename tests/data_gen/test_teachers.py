"""Labels from a player, and what a job costs."""

import itertools
import os
import re
import subprocess
import sys
import types
from pathlib import Path

import chess
import numpy as np
import pytest

import oneply
from oneply import OneplyError
from oneply.board.values import MATE, win_probability
from oneply.data_gen import job, teacher_speed
from oneply.data_gen.estimate import estimate_job
from oneply.data_gen.runners.task import Task
from oneply.data_gen.teacher import PlayerLabeller, describe_teacher
from oneply.engines import builds
from oneply.engines.engine import final_score
from oneply.engines.stockfish import Search, find_stockfish
from tests.support import MATE_IN_ONE, labels_of, random_model, write_random_games


@pytest.fixture(scope="module")
def few_games(tmp_path_factory):
    return write_random_games(tmp_path_factory.mktemp("few") / "games.pgn", count=3, plies=12)


def assert_labels_are_values(data, spec):
    labels = labels_of(data, "train")
    assert len(labels) > 20
    with oneply.load_player(spec) as player:
        for (_, scores), evaluation in zip(labels.items(), player.evaluate(list(labels)), strict=True):
            found = win_probability(np.array([scores[move.uci()] for move in evaluation.moves]))
            assert found == pytest.approx(evaluation.win_probabilities, abs=5e-4)  # Half a centipawn.


@pytest.mark.parametrize(
    ("options", "workers"), [("", 1), (":search=4", 1), pytest.param("", 2, marks=pytest.mark.slow)]
)
def test_a_model_teachers_labels_are_its_values(few_games, model_file, tmp_path, monkeypatch, options, workers):
    monkeypatch.chdir(model_file.parent)
    manifest = oneply.generate(few_games, tmp_path / "data", teacher=f"{model_file.name}{options}", workers=workers)
    assert_labels_are_values(tmp_path / "data", f"{model_file}{options}")
    teacher = manifest.settings["teacher"]
    assert (teacher["name"], teacher["weights_sha256"]) == (f"{model_file.name}{options}", random_model().sha256)
    assert oneply.generate(few_games, tmp_path / "data", teacher=f"{model_file}{options}") == manifest
    with pytest.raises(OneplyError, match="other settings"):
        oneply.generate(few_games, tmp_path / "data", teacher=f"{model_file}:rules=paper")


def test_a_folder_named_stockfish_is_no_teacher(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stockfish").mkdir()
    assert describe_teacher("stockfish:depth=1")["depth"] == 1


def test_a_worker_with_other_weights_stops(model_file):
    with pytest.raises(OneplyError, match="same teacher"):
        PlayerLabeller(describe_teacher(str(model_file)) | {"weights_sha256": "0" * 64}, None).label(np.zeros((0, 77)))


@pytest.mark.parametrize("limit", ["nodes=3000", "depth=5"])
def test_a_uci_engine_scores_each_move_for_the_mover(tmp_path, limit):
    (tmp_path / "a.fen").write_text(f"{MATE_IN_ONE}\n7k/8/8/8/8/8/R7/1R2K3 w - - 0 1\n")
    spec = f"uci:cmd={find_stockfish()},{limit},option.Hash=8"
    manifest = oneply.generate(tmp_path / "a.fen", tmp_path / "data", teacher=spec, workers=1)
    back_rank, ladder = sorted(labels_of(tmp_path / "data", "train").values(), key=lambda each: "b1b7" in each)
    assert (back_rank["a1a8"], ladder["a2a7"]) == (MATE - 1, MATE - 2)
    assert (manifest.engine[:9], manifest.settings["teacher"]["options"]) == ("Stockfish", {"hash": "8"})


@pytest.mark.parametrize(
    ("output", "probability"),
    [
        ("info depth 2 score cp 31 pv e2e4\ninfo depth 3 score cp 100 pv e2e4\ninfo string score cp 9", 0.591),
        ("info depth 3 multipv 1 score cp 100 pv e2e4\ninfo depth 3 multipv 2 score cp 0 pv d2d4", 0.591),
        ("info depth 3 score cp 100 pv e2e4\ninfo depth 4 score cp 900 lowerbound pv e2e4", 0.591),
        ("info depth 1 seldepth 2 time 5 nodes 9 score cp 5650 wdl 300 600 100 nps 90 tbhits 0 pv e2e4", 0.6),
        ("info depth 1 score mate -2 wdl 0 0 1000 pv e2e4", 0),
    ],
)
def test_an_engines_score_is_its_last_exact_one_or_its_expected_result(output, probability):
    assert win_probability(np.array(final_score(output))) == pytest.approx(probability, abs=1e-3)


def test_a_player_without_values_is_refused_before_any_work(few_games, rated_file, tmp_path):
    silent = tmp_path / "silent.py"
    silent.write_text(
        "import sys\nfor line in sys.stdin:\n"
        "    print({'uci': 'uciok', 'isr': 'readyok', 'go ': 'bestmove e7e5'}.get(line[:3], ''), flush=True)"
    )
    for spec in ("random", str(rated_file), "stockfish:elo=1500", f"uci:cmd={sys.executable} {silent},nodes=1"):
        with pytest.raises(OneplyError, match="cannot teach"):
            oneply.generate(few_games, tmp_path / "data", teacher=spec)
        with pytest.raises(OneplyError, match="cannot teach"):
            oneply.distil_model(few_games, tmp_path / "data", minutes=1, teacher=spec)
    assert not (tmp_path / "data").exists()


def test_a_job_that_was_begun_keeps_its_search_when_its_preset_changes(few_games, tmp_path, monkeypatch):
    first = oneply.generate(few_games, tmp_path / "data", labels="light", workers=1)
    assert (first.settings["labels"], first.settings["search"]["best_moves"]) == ("light", 1)
    monkeypatch.setitem(job.LABEL_PRESETS, "light", Search(depth=2))
    assert oneply.generate(few_games, tmp_path / "data", labels="light") == first
    with pytest.raises(OneplyError, match="other settings"):
        oneply.generate(few_games, tmp_path / "data", labels="fast")


def test_the_best_line_finds_what_depth_1_misses_and_is_the_only_best(tmp_path):
    board = chess.Board("r1b2k1r/ppp1bppp/8/1B1Q4/5q2/2P5/PPP2PPP/R3R1K1 w - - 1 1")
    (tmp_path / "a.fen").write_text(board.fen())
    for preset, sees_the_sacrifice in (("fast", False), ("tactical", True), ("standard", True)):
        oneply.generate(tmp_path / "a.fen", tmp_path / preset, labels=preset, workers=1)
        (scores,) = labels_of(tmp_path / preset, "train").values()
        assert ([move for move, score in scores.items() if score == MATE - 2] == ["d5d8"]) == sees_the_sacrifice


@pytest.mark.parametrize(("built_for", "seconds", "warns"), [("SSE2", 1e4, 1), ("AVX2 SSE2", 1e4, 0), ("SSE2", 9, 0)])
def test_a_slow_build_is_named_before_a_long_job(tmp_path, monkeypatch, caplog, built_for, seconds, warns):
    answers = {"uci": "uciok", "isready": "readyok", "compiler": f"Compilation settings include:  64bit {built_for}"}
    engine = tmp_path / "engine"
    engine.write_text(f"#!{sys.executable}\nimport sys\nfor x in sys.stdin: print({answers}[x.strip()], flush=True)")
    engine.chmod(0o755)
    monkeypatch.setattr(builds, "_processor_has_avx2", lambda: True)
    builds.warn_of_slow_build(str(engine), seconds)
    assert caplog.text.count("oneply stockfish install") == warns


@pytest.mark.parametrize("name", ["labels.bag", "labels.csv", "labels.parquet"])
def test_labelled_inputs_have_a_cost_too(dataset, tmp_path, name):
    oneply.export_data(dataset, tmp_path / name)
    cost = estimate_job([tmp_path / name])
    assert cost["cpu_hours"] > 0
    assert cost["positions"] == pytest.approx(oneply.open_data(dataset).count(), rel=0.25)


def test_a_slow_teacher_gets_units_that_it_can_finish(few_games, tmp_path, monkeypatch):
    sizes, label = [], PlayerLabeller.label
    clock = itertools.count(step=100)  # Seconds a position.
    monkeypatch.setattr(teacher_speed, "time", types.SimpleNamespace(monotonic=clock.__next__))
    monkeypatch.setattr(PlayerLabeller, "label", lambda *given: sizes.append(len(given[1])) or label(*given))
    manifest = oneply.generate(few_games, tmp_path / "slow", teacher="stockfish:depth=1", workers=1)
    assert max(sizes) == 1
    monkeypatch.undo()
    assert oneply.generate(few_games, tmp_path / "quick", teacher="stockfish:depth=1", workers=1) == manifest


def test_a_worker_leaves_a_gpus_memory_to_the_others(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    stage = types.SimpleNamespace(stop_if_abandoned=lambda: None, is_done=lambda _: False)
    stage.run = lambda _: seen.append(os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"])
    seen = []
    Task(stage, {}).run(0)
    assert seen == ["false"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's count of memory")
def test_loading_a_large_teacher_holds_its_weights_once(model_file, tmp_path):
    oneply.save_model(random_model(attention="full", width=512, layers=24, widening=4), large := tmp_path / "large")
    script = (
        "import re, sys, oneply\n"
        "from oneply.model.model import Model\n"
        "Model.check_probe = lambda *_: None\n"
        "for file in sys.argv[1:]:\n"
        "    oneply.load_model(file)\n"
        "    print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    )
    before, after = map(int, subprocess.check_output([sys.executable, "-c", script, model_file, large]).split())
    assert 0.8 < 1024 * (after - before) / large.stat().st_size < 1.4


def test_dataflows_driver_and_its_workers_get_one_version_of_beam():
    root = Path(__file__).parents[2]
    pins = {
        "pyproject.toml": r"apache-beam\[gcp\]==([\d.]+)",
        "constraints.txt": r"apache-beam==([\d.]+)",
        "docker/worker.Dockerfile": r"BEAM_VERSION=([\d.]+)",
    }
    assert len({re.search(pattern, (root / name).read_text())[1] for name, pattern in pins.items()}) == 1
