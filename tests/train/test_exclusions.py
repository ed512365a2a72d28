"""Test data stays test data, in every command that trains."""

import itertools
import json

import chess
import msgspec
import numpy as np
import pytest

import oneply
from oneply import OneplyError
from oneply.board.tokens import decode_fen, encode_fens, identity_hashes
from oneply.cli.main import run
from oneply.datasets.excluded_files import read_exclusions
from oneply.datasets.exclusions import Exclusions
from oneply.model import kept_out
from oneply.model.kept_out import guarded_by
from oneply.train.guarding import kept_out_of_run, to_pass_over
from oneply.train.pipeline import Pipeline
from oneply.train.start import resolve_start
from oneply.train.training_data import TrainingData
from tests.support import MATE_IN_ONE, labels_of, random_model, write_random_games, write_rated_games
from tests.train.support import micro_config, train


def identities(fens):
    return {" ".join(fen.split()[:4]) for fen in fens}


def trained_on(data, exclusions, steps, **settings):
    config = micro_config({"recipe.batch_size": 128} | settings)
    sources = TrainingData(data, config)
    with Pipeline(sources.parts, config.model, config.recipe, to_pass_over(exclusions, sources, exclusions)).batches(
        0
    ) as batches:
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


def claims(model):
    return {each.name: each.always for each in guarded_by(oneply.load_model(model)).records}


def test_a_model_guards_its_test_sets_with_no_file_and_no_flag(dataset, games, tests_file, tmp_path):
    train(dataset, tmp_path / "run", 1, exclude=tests_file, validation=dataset)
    assert train(dataset, tmp_path / "run", 1, validation=dataset).finished
    oneply.save_model(oneply.load_model(tmp_path / "run"), file := tmp_path / "first.oneply")
    assert claims(file) == {"tests.pgn": True, "data": True}

    oneply.generate(tests_file, leaked := tmp_path / "leaked", labels="fast", max_games=3, workers=1)
    with pytest.raises(OneplyError, match="Every position to train on is excluded"):
        train(leaked, tmp_path / "leaking", 1, init_from=file)

    (tmp_path / "later.fen").write_text(MATE_IN_ONE)
    part = write_random_games(tmp_path / "part.pgn", count=5, plies=24)
    train(dataset, tmp_path / "next", 1, init_from=file, exclude=[tmp_path / "later.fen", part])
    assert claims(tmp_path / "next") == {"later.fen": False, "part.pgn": True, "tests.pgn": True, "data": True}
    oneply.export_model(tmp_path / "next", tmp_path / "next.oneply", card=tmp_path / "card.md")
    rows = dict(
        line.strip("| ").split(" | ") for line in (tmp_path / "card.md").read_text().splitlines() if "Kept" in line
    )
    assert "later.fen" not in rows["Kept out of training"]
    assert rows["Kept out of at least part of its training"] == "later.fen (1 positions)"
    with pytest.raises(OneplyError, match=r"started without excluding games\.pgn"):
        train(dataset, tmp_path / "next", 1, exclude=games)

    assert run(["export", str(file), "--to", str(tmp_path / "free.oneply"), "--forget-exclusions"]) == 0
    assert (claims(tmp_path / "free.oneply"), oneply.load_model(tmp_path / "free.oneply").excluded_sets) == ({}, {})


def guarding(exclusions, **changes):
    model = random_model(**changes)
    model.provenance = {"excluded": [msgspec.to_builtins(each) | {"always": True} for each in exclusions.records]}
    model.excluded_sets = exclusions.sets
    return model


def test_a_set_past_the_limit_must_be_named_again(dataset, tests_file, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(kept_out, "MOST_CARRIED", 100)
    oneply.save_model(guarding(read_exclusions(tests_file)), file := tmp_path / "model.oneply")
    assert "will need --exclude for tests.pgn" in caplog.text
    start, data = resolve_start(parent=file), TrainingData([dataset], micro_config())
    with pytest.raises(OneplyError, match="--exclude again"):
        kept_out_of_run(tmp_path, start, data, Exclusions())
    assert kept_out_of_run(tmp_path, start, data, read_exclusions(tests_file)).records[0].always


def test_a_model_of_people_still_learns_the_openings(tmp_path):
    games = write_rated_games(tmp_path / "games.pgn", 3, lambda moves: moves[0])
    oneply.prepare_human_moves(games, tmp_path / "moves", workers=1)
    people = {"model.target": "behavioral_cloning", "model.rated": True}
    start = resolve_start(parent=guarding(read_exclusions(games)), overrides=people)
    data = TrainingData([tmp_path / "moves"], start.config)
    found = kept_out_of_run(tmp_path, start, data, Exclusions())
    (block,) = data.training_blocks()
    allowed = block.boards[~to_pass_over(found, data, Exclusions()).holds(block.boards)]
    assert {chess.Board(decode_fen(each)).fullmove_number for each in allowed} == {1, 2, 3, 4, 5}
    assert not found.records[0].always


def test_what_every_dataset_was_made_without_counts_as_excluded(games, dataset, tests_file, tmp_path):
    oneply.generate(games, clean := tmp_path / "clean", labels="fast", max_games=62, exclude=tests_file)
    wanted, found = read_exclusions(tests_file), TrainingData([clean], micro_config()).made_without()
    assert (found.records, found.fingerprint) == (wanted.records, wanted.fingerprint)
    assert not TrainingData([clean, dataset], micro_config()).made_without().records
    assert oneply.count_overlap(clean, tests_file).overlap == 0


PUZZLE = "6k1/5ppp/8/8/8/8/8/RB2K3 b - - 0 1"


@pytest.mark.parametrize("moves", ["g8h8 b1c2 h8g8 a1a8", "Kh8 Bc2 Kg8 Ra8#", "\"['g8h8', 'B1C2', 'h8g8', 'a1a8']\""])
def test_a_puzzles_whole_line_is_read_in_any_notation(moves, tmp_path):
    (file := tmp_path / "puzzles.csv").write_text(f"FEN,Moves\n{PUZZLE},{moves}\n")
    assert len(read_exclusions(file).hashes) == 5
    assert oneply.solve_puzzles("random", file).overall.total == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", f"FEN,Moves\n{PUZZLE},g8h8 b1b2\n"),
        ("a.pgn", "1. e4 *\n\n1. d4 Ke3 *\n"),
        ("a.fen", f"{PUZZLE}\nk7/8 w"),
    ],
)
def test_a_test_set_that_cannot_be_read_whole_is_refused(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(OneplyError, match=r"cannot be read \(illegal"):
        read_exclusions(tmp_path / name)


def test_reports_say_whether_the_model_was_kept_from_their_test_set(dataset, tmp_path, capsys):
    (puzzles := tmp_path / "puzzles.csv").write_text(f"FEN,Moves\n{PUZZLE},g8h8 a1a8\n")
    (suite := tmp_path / "suite.epd").write_text(f"{chess.Board(MATE_IN_ONE).epd()} bm Ra8#;")
    tests = {oneply.solve_puzzles: puzzles, oneply.solve_suite: suite, oneply.measure_player: dataset}
    for evaluate, file in tests.items():
        players = (guarding(read_exclusions(file)), random_model(), "random")
        found = [evaluate(player, file, limit=2).test_set for player in players]
        assert [(each.name, each.kept_out) for each in found] == [(file.name, each) for each in (True, False, None)]

    oneply.save_model(guarding(read_exclusions(puzzles)), model := tmp_path / "model.oneply")
    (figure := tmp_path / "lr=0.1" / "report").parent.mkdir()
    run(["puzzles", str(puzzles), "--player", str(model), "--json"])
    figure.write_text(capsys.readouterr().out)
    oneply.export_model(model, tmp_path / "copy.oneply", card=tmp_path / "card.md", figures=[str(figure)])
    card = (tmp_path / "card.md").read_text()
    assert ("puzzles from puzzles.csv (kept out of training)" in card, tmp_path.name in card) == (True, False)


@pytest.mark.real_data
def test_the_shipped_model_guards_the_readmes_test_sets(real_data):
    files = [real_data / each for each in ("puzzles/lichess-10k.csv", "chessbench/test-2k.csv", "suites/sts.epd")]
    assert guarded_by(oneply.load_model("default")).fingerprint == read_exclusions(files).fingerprint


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
    for name in ("labels.parquet", "labels.csv"):
        oneply.export_data(dataset, tmp_path / name)
        assert read_exclusions(tmp_path / name).fingerprint == wanted
    bags = {split: tmp_path / f"{split}@2_data.bag" for split in ("train", "test")}
    for split, name in bags.items():
        oneply.export_data(dataset, name, split=split)
    assert read_exclusions(list(bags.values())).fingerprint == wanted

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
