"""Compiled programs are kept between starts, and which one answers changes no result."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import chess
import jax
import numpy as np
import pytest

import oneply
from oneply.bench.workload import sample_boards, sample_positions
from oneply.board.tokens import encode_boards, encode_moves
from oneply.datasets.positions import pad_rows
from oneply.model import feature_programs, programs
from oneply.model.feature_programs import BATCH_ROWS, ROW_MOVES, FeaturePrograms
from oneply.model.features.records import FeatureSet
from oneply.model.programs import Program
from oneply.model.scoring import launches
from tests.support import MOST_MOVES, random_model

BARE = FeatureSet(is_bare=True, squares=32, threats=False, after_move=False, moves=True)
NUMBERS = np.arange(3, dtype=np.float32)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ONEPLY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def doubling():
    return Program.compile("doubling", lambda numbers, _: (2 * numbers, None), (NUMBERS, NUMBERS), {})


def rows(count):
    positions = sample_positions(count)
    return positions.boards, pad_rows(positions.actions, positions.counts, 218)[:, :ROW_MOVES], None


def test_a_program_is_loaded_until_it_is_damaged(cache):
    assert Program.load("doubling") is None
    doubling()
    doubled, nothing = Program.load("doubling")(NUMBERS, NUMBERS)
    assert (doubled.tolist(), nothing) == ([0, 2, 4], None)
    (file,) = (cache / "programs").iterdir()
    content = file.read_bytes()
    for damaged in (content[:-9], content[:-9] + bytes([content[-9] ^ 1]) + content[-8:], b""):
        file.write_bytes(damaged)
        assert Program.load("doubling") is None
    doubling()
    assert Program.load("doubling")


def test_a_cache_that_cannot_be_written_costs_only_time(cache):
    cache.write_text("A file is in the folder's place.")
    assert doubling()(NUMBERS, NUMBERS)[0].tolist() == [0, 2, 4]
    assert Program.load("doubling") is None


@pytest.mark.parametrize("other", ["processor", "_libraries"])
def test_another_processor_or_jax_has_its_own_programs(cache, monkeypatch, other):
    doubling()
    monkeypatch.setattr(programs, other, lambda: "another")
    assert Program.load("doubling") is None


def test_a_second_start_needs_no_flax_and_edited_code_is_noticed(model_file, tmp_path):
    package = Path(oneply.__file__).parent
    shutil.copytree(package, tmp_path / "oneply", ignore=shutil.ignore_patterns("weights"))
    load = f"import sys, oneply; oneply.load_model({str(model_file)!r}); print('flax' in sys.modules)"

    def start():
        return subprocess.run(
            [sys.executable, "-c", load], cwd=tmp_path, env=os.environ, text=True, capture_output=True
        )

    oneply.load_model(model_file)
    assert [start().stdout for _ in range(2)][1] == "False\n"
    geometry = tmp_path / "oneply/model/features/geometry.py"
    geometry.write_text(geometry.read_text().replace("[0, 1, 3, 3, 5, 9, 12,", "[0, 2, 4, 4, 6, 9, 12,"))
    assert "code has changed" in start().stderr


def test_programs_are_optimised_once_they_are_used_enough(cache, monkeypatch):
    monkeypatch.setattr(feature_programs, "_PATIENCE", BATCH_ROWS)
    features, counts = FeaturePrograms(BARE, is_rated=False), []
    for _ in range(2):
        features(*rows(BATCH_ROWS))
        counts.append(len(list((cache / "programs").iterdir())))
    assert counts == [1, 2]
    monkeypatch.delattr(Program, "compile")
    assert FeaturePrograms(BARE, is_rated=False)(*rows(BATCH_ROWS))[0][0].shape == (BATCH_ROWS,)


@pytest.mark.slow
def test_the_quick_and_the_optimised_features_are_the_same_to_the_bit(cache):
    features, inputs = FeaturePrograms(FeatureSet.of(oneply.load_model().config), is_rated=False), rows(200)

    def in_batches():
        batches = (
            jax.tree.map(lambda each, at=at: each[at : at + BATCH_ROWS], inputs) for at in range(0, 200, BATCH_ROWS)
        )
        return jax.device_get([features(*each) for each in batches])

    quick = in_batches()
    for size in (1, BATCH_ROWS):
        features.optimise(size).result()
        np.testing.assert_equal(in_batches(), quick)


def test_a_position_has_the_same_values_alone_and_in_any_batch():
    model, boards = random_model(), [*sample_boards(43), chess.Board(MOST_MOVES)]
    actions = [encode_moves(board.legal_moves) for board in boards]
    together = model.predict(encode_boards(boards), actions)
    for board, moves, found in zip(boards, actions, together, strict=True):
        (alone,) = model.predict(encode_boards([board]), [moves])
        np.testing.assert_allclose(found.values, alone.values, atol=1e-5)
        np.testing.assert_allclose(found.distributions, alone.distributions, atol=1e-5)


@pytest.mark.parametrize(("rows", "sizes"), [(5, [1] * 5), (6, [8]), (11, [8, 1, 1, 1]), (12, [8, 8])])
def test_the_five_rows_of_the_widest_position_need_no_program_for_batches(rows, sizes):
    assert list(map(len, launches(random_model().config, rows))) == sizes


def test_a_program_runs_on_the_device_that_loads_it(cache):
    """As on the second of two hosts that share a cache."""
    doubling()
    code = (
        "import jax, numpy; from oneply.model import programs; programs._device = lambda: jax.devices()[1];"
        "print(programs.Program.load('doubling')(*numpy.ones((2, 3), 'float32'))[0])"
    )
    ran = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"}, capture_output=True
    )
    assert ran.stdout == b"[2. 2. 2.]\n"


def test_weights_of_another_type_get_a_program_of_their_own():
    model, inputs = random_model(), (encode_boards([chess.Board()]), [np.arange(3)])
    (exact,) = model.predict(*inputs)
    model.weights = {name: weight.astype(np.float16) for name, weight in model.weights.items()}
    np.testing.assert_allclose(model.predict(*inputs)[0].values, exact.values, atol=0.01)
