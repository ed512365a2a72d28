"""Test data stays test data, in every command that trains."""

import itertools
import json
import shutil

import chess
import numpy as np
import pytest

import oneply
from oneply import OneplyError
from oneply.board.tokens import decode_fen, encode_fens, identity_hashes
from oneply.cli.main import run
from oneply.data_gen.exclusions import read_exclusions
from oneply.datasets.exclusions import Exclusions
from oneply.train.pipeline import Pipeline
from oneply.train.sources import TrainingData
from tests.support import MATE_IN_ONE, labels_of, random_model, write_random_games, write_rated_games
from tests.train.support import micro_config, train


def identities(fens):
    return {" ".join(fen.split()[:4]) for fen in fens}


def trained_on(data, exclusions, steps, **settings):
    config = micro_config({"recipe.batch_size": 128} | settings)
    sources = TrainingData(data, config)
    with Pipeline(sources.parts, config.model, config.recipe, sources.to_pass_over(exclusions)).batches(0) as batches:
        return identities(decode_fen(row) for each in itertools.islice(batches, steps) for row in each.boards[0])


@pytest.fixture(scope="module")
def tests_file(tmp_path_factory):
    """The first half of the games of `dataset`."""
    return write_random_games(tmp_path_factory.mktemp("tests") / "tests.pgn", count=60, plies=24)


def test_all_other_positions_are_read_and_no_excluded_one(dataset, tests_file):
    exclusions, stored = read_exclusions(tests_file), list(labels_of(dataset, "train"))
    allowed = identities(np.array(stored)[~exclusions.holds(encode_fens(stored))])
    assert 0.4 < len(allowed) / len(stored) < 0.6
    assert trained_on([dataset], exclusions, 50, **{"recipe.mirror": False}) == allowed
    assert oneply.count_overlap(dataset, tests_file).overlap == len(stored) - len(allowed)


def test_mirroring_never_makes_an_excluded_position(tmp_path):
    image = chess.Board(MATE_IN_ONE).transform(chess.flip_horizontal).fen()
    (tmp_path / "one.fen").write_text(MATE_IN_ONE)
    oneply.generate(tmp_path / "one.fen", data := tmp_path / "data", labels="fast")
    assert trained_on([data], Exclusions(), 2) == identities([MATE_IN_ONE, image])
    assert trained_on([data], Exclusions().including([identity_hashes(encode_fens([image]))]), 2) == identities(
        [MATE_IN_ONE]
    )


def test_data_that_is_all_excluded_is_refused(dataset, games, tmp_path):
    with pytest.raises(OneplyError, match="Every position to train on is excluded"):
        train(dataset, tmp_path, 1, exclude=games)


def test_one_datasets_test_positions_are_not_read_from_anothers_training_split(dataset, tmp_path):
    held_out = labels_of(dataset, "test")
    (tmp_path / "same.fen").write_text("\n".join(held_out))
    oneply.generate(tmp_path / "same.fen", other := tmp_path / "other", labels="fast")
    assert identities(held_out) & trained_on([other], Exclusions(), 1)
    assert not identities(held_out) & trained_on([dataset, other], Exclusions(), 50)


@pytest.mark.slow
def test_a_model_remembers_its_exclusions_by_their_content(dataset, tests_file, tmp_path, capsys):
    train(dataset, tmp_path / "run", 1, exclude=tests_file)
    oneply.save_model(oneply.load_model(tmp_path / "run"), file := tmp_path / "first.oneply")
    assert [each["name"] for each in oneply.load_model(file).provenance["excluded"]] == ["tests.pgn"]
    with pytest.raises(OneplyError, match=r"without tests\.pgn .* --exclude again"):
        train(dataset, tmp_path / "next", 1, init_from=file)
    with pytest.raises(OneplyError, match=r"started with tests\.pgn .* now nothing"):
        train(dataset, tmp_path / "run", 1)
    assert train(
        dataset, tmp_path / "next", 1, init_from=file, exclude=shutil.copy(tests_file, tmp_path / "b.pgn")
    ).finished

    assert run(["export", str(file), "--to", str(tmp_path / "free.oneply"), "--forget-exclusions"]) == 0
    assert "excluded" not in oneply.load_model(tmp_path / "free.oneply").provenance


def test_what_every_dataset_was_made_without_counts_as_excluded(games, dataset, tests_file, tmp_path):
    oneply.generate(games, clean := tmp_path / "clean", labels="fast", max_games=62, exclude=tests_file)
    records = list(read_exclusions(tests_file).records)
    assert TrainingData([clean], micro_config()).kept_out(Exclusions()) == records
    assert TrainingData([clean, dataset], micro_config()).kept_out(Exclusions()) == []
    assert oneply.count_overlap(clean, tests_file).overlap == 0


@pytest.mark.parametrize("command", ["distil", "selfplay", "human train", "human personalise"])
def test_every_command_refuses_to_drop_a_models_exclusions_before_any_work(command, tests_file, tmp_path, capsys):
    is_personal = command.endswith("personalise")
    model = random_model(**({"target": "behavioral_cloning", "rated": True} if is_personal else {}))
    model.provenance = {"excluded": [{"name": "secret.csv", "positions": 3, "fingerprint": "0"}]}
    oneply.save_model(model, start := tmp_path / "start.oneply")
    games, out = write_rated_games(tmp_path / "games.pgn", 12, lambda moves: moves[0]), tmp_path / "out"
    arguments = {
        "distil": [games, "--minutes", 1, "--init-from", start, "--out", out],
        "selfplay": ["--init-from", start, "--out", out],
        "human train": [games, "--init-from", start, "--out", out],
        "human personalise": [games, "--base", start, "--to", out],
    }
    assert run([*command.split(), *map(str, arguments[command]), "--exclude", str(tests_file)]) == 2
    assert "was trained without secret.csv (3 positions)" in capsys.readouterr().err
    assert not list(tmp_path.glob("out*/*"))


def test_exclude_takes_all_that_generate_takes(dataset, tmp_path):
    wanted = read_exclusions(dataset).fingerprint
    for name in ("labels.parquet", "labels.csv", "labels@2_data.bag"):
        oneply.export_data(dataset, tmp_path / name)
        assert read_exclusions(tmp_path / name).fingerprint == wanted

    (folder := tmp_path / "tests").mkdir()
    line = {"fen": " ".join(MATE_IN_ONE.split()[:4]), "evals": [{"depth": 9, "pvs": [{"mate": 1, "line": "a1a8"}]}]}
    (folder / "evals.jsonl").write_text(json.dumps(line))
    (folder / "game.pgn").write_text("1. e4 *")
    (folder / "puzzles.csv").write_text("FEN;Moves\n7k/5ppp/8/8/8/8/8/R3K3 b - - 0 1;h7h6 a1a8\n")
    (folder / "index.csv").write_text("file,games\ngame.pgn,1\n")
    assert [len(read_exclusions(each).hashes) for each in (folder / "evals.jsonl", folder / "*.pgn", folder)] == [
        1,
        2,
        6,
    ]
    with pytest.raises(OneplyError, match="Found no file to exclude"):
        read_exclusions(tmp_path / "absent.csv")


def test_overlap_counts_distinct_positions_and_only_the_training_split(dataset, capsys):
    assert run(["data", "overlap", *[str(dataset)] * 3, "--json"]) == 0
    data = oneply.open_data(dataset)
    assert json.loads(capsys.readouterr().out) == {"positions": data.count(), "overlap": data.count("train")}
    assert data.count("test")
