import dataclasses
import json
import os
import shutil
from types import SimpleNamespace

import msgspec
import pytest

from oneply import OneplyError, UnfinishedError, count_overlap, distil_model, load_model, open_data, verify_data
from oneply.cli.main import run
from oneply.data_gen.definition import define_job
from oneply.data_gen.pack import Pack
from oneply.data_gen.sources import find_sources
from oneply.datasets.filters import Filters
from oneply.distil import distillation, labelling
from oneply.distil.held_out import held_out_fens
from oneply.distil.history import History, history_of
from oneply.distil.labelling import Labelling
from oneply.train import rounds
from tests.data_gen.test_teachers import assert_labels_are_values
from tests.support import labels_of, wait_until, write_random_games

SMALL_STEPS = {"recipe.batch_size": 16, "recipe.warmup_steps": 2}


def distil(games, out, model_file, **options):
    return distil_model(games, out, minutes=0.01, init_from=model_file, settings=SMALL_STEPS, **options)


@pytest.fixture(scope="module")
def first_round(games, model_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("distil") / "out"
    return out, distil(games, out, model_file, workers=1)


def test_a_round_keeps_its_labels_as_an_ordinary_dataset(first_round, model_file):
    out, result = first_round
    manifest, (record,) = verify_data(out / "labels/round-1").manifest, result.rounds
    assert (result.labels, result.held_out) == (str(out / "labels/round-1"), str(out / "held-out/games"))
    assert manifest.settings["student"]["weights_sha256"] == load_model(model_file).sha256
    assert record.positions == manifest.origins
    assert record.positions["own games"] > record.positions["games"] > 0
    assert (record.round, record.labels) == (1, "tactical")
    assert 0 <= record.regret <= 1
    assert [path.name for path in (out / "work").iterdir()] == ["settings.json"]


@pytest.mark.slow
def test_a_parents_rounds_are_not_listed_and_neither_are_those_of_other_held_out_positions(
    first_round, games, tmp_path, capsys
):
    command = ["distil", games, "--out", tmp_path / "out", "--minutes=0.01", "--init-from", first_round[1].model]
    command = [*map(str, command), "--workers=1", "--set=recipe.batch_size=16"]
    assert run([*command, "--json"]) == 0
    assert [each["round"] for each in json.loads(capsys.readouterr().out)["rounds"]] == [1]

    shutil.rmtree(tmp_path / "out/held-out")
    assert run([*command, "--labels=fast"]) == 0
    printed = capsys.readouterr().out
    assert [line.split()[0] for line in printed.splitlines() if line[:1].isdigit()] == ["2"]
    assert "other held-out positions" in printed
    assert len(history_of(load_model(tmp_path / "out/model.oneply"), "").rounds) == 3
    assert open_data(tmp_path / "out/labels/round-1").count()


@pytest.mark.slow
def test_it_continues_from_the_model_file_alone(first_round, games, model_file, tmp_path):
    _, first = first_round
    (tmp_path / "there").mkdir()
    shutil.copy(first.model, tmp_path / "there")
    second = distil(shutil.copy(games, tmp_path / "renamed.pgn"), tmp_path / "there", model_file)
    before, after = load_model(first.model), load_model(second.model)
    assert msgspec.to_builtins(second.rounds[:1]) == msgspec.to_builtins(first.rounds)
    assert [(each.round, each.held_out) for each in second.rounds] == [(n, first.rounds[0].held_out) for n in (1, 2)]
    assert after.sha256 != before.sha256
    (earlier,), (later,) = (history_of(each, "").read.values() for each in (before, after))
    assert 0 < earlier.entries < later.entries
    # The student's own games share their first moves.
    fresh = {fen for fen in labels_of(second.labels) if int(fen.split()[-1]) > 2}
    assert fresh
    assert fresh.isdisjoint(labels_of(first.labels))


@pytest.mark.slow
def test_the_model_file_alone_remembers_what_is_kept_out(games, model_file, tmp_path):
    tests = write_random_games(tmp_path / "tests.pgn", count=30, plies=24)
    (tmp_path / "there").mkdir()
    shutil.copy(distil(games, tmp_path / "here", model_file, exclude=tests).model, tmp_path / "there")
    result = distil(games, tmp_path / "there", model_file)
    assert (len(result.rounds), count_overlap(result.labels, tests).overlap) == (2, 0)
    assert open_data(result.labels).manifest.positions_left_out["excluded"] > 0
    assert [each["name"] for each in load_model(result.model).provenance["excluded"]] == ["tests.pgn"]


@pytest.mark.slow
def test_an_interrupted_round_keeps_its_job_whatever_the_time_that_is_left(games, model_file, tmp_path, monkeypatch):
    def stop(*_):
        raise UnfinishedError

    def stop_a_rounds_job(folder, *rest, **options):
        return stop() if "round-1" in folder.root else Pack(folder, *rest, **options)

    with monkeypatch.context() as patch, pytest.raises(UnfinishedError):
        patch.setattr("oneply.data_gen.generate.Pack", stop_a_rounds_job)
        distil(games, tmp_path, model_file, exclude=games)
    asked = json.loads((tmp_path / "labels/round-1/job.json").read_text())["positions"]
    with monkeypatch.context() as patch, pytest.raises(UnfinishedError):
        patch.setattr(rounds, "run_training", stop)
        distil_model(games, tmp_path, minutes=100, exclude=games)
    manifest = open_data(tmp_path / "labels/round-1").manifest
    assert manifest.settings["positions"] == asked
    monkeypatch.setattr(labelling, "run_job", stop)
    result = distil(games, tmp_path, model_file, exclude=games)
    assert sum(result.rounds[0].positions.values()) == manifest.positions
    assert "games" not in result.rounds[0].positions
    assert count_overlap(result.labels, games).overlap == 0


@pytest.mark.parametrize(("workers", "epochs"), [(1, 2), (4, 1)])
def test_the_first_job_and_its_epochs_fill_their_round(model_file, tmp_path, monkeypatch, workers, epochs):
    def stop(job, *_):
        raise TimeoutError(job.positions)

    monkeypatch.setattr(labelling, "seconds_a_position", lambda *_: 0.01)
    monkeypatch.setattr(distillation, "modelled_sample_seconds", lambda _: 0.003)
    monkeypatch.setattr(labelling, "run_job", stop)
    games = write_random_games(tmp_path / "games.pgn", 2, 10)  # None is held out.
    with pytest.raises(TimeoutError) as stopped:
        distil_model(
            games, tmp_path / "out", minutes=50, round_minutes=50, init_from=model_file, workers=workers, epochs=epochs
        )
    seconds_each = 0.01 / workers + epochs * 0.003
    assert stopped.value.args[0] * seconds_each == pytest.approx(50 * 60, rel=0.03)


@pytest.mark.slow
def test_a_total_is_reached_once_and_counts_earlier_calls(games, model_file, tmp_path, monkeypatch):
    def until(total):
        options = {"init_from": model_file, "settings": SMALL_STEPS, "workers": 1}
        return distil_model(games, tmp_path, total_minutes=total, epochs=1, own_games=False, **options)

    first = until(0.01)
    (record,), weights = first.rounds, load_model(first.model).sha256
    assert "own games" not in record.positions
    assert record.samples < open_data(first.labels).count("train") + 16
    assert load_model(until(0.01).model).sha256 == weights

    def stop(self, out, student, start, seconds):
        raise TimeoutError(seconds)

    monkeypatch.setattr(Labelling, "label", stop)
    monkeypatch.setattr(distillation, "balanced_share", lambda *_: 1)
    monkeypatch.setattr("oneply.distil.schedule.time", SimpleNamespace(monotonic=lambda: 0))
    with pytest.raises(TimeoutError) as stopped:
        until(10)
    assert stopped.value.args[0] == pytest.approx(60 * (10 - record.minutes))


def test_a_call_that_ended_early_has_reached_its_total(first_round):
    history = History([msgspec.structs.replace(first_round[1].rounds[0], minutes=28)], total_minutes_reached=30)
    assert [history.minutes_left_of(total) for total in (20, 30, 60)] == [0, 0, 32]


@pytest.mark.parametrize("times", [{}, {"minutes": 1, "total_minutes": 2}])
def test_it_needs_one_kind_of_time(games, tmp_path, times):
    with pytest.raises(OneplyError, match="either --minutes or --total-minutes"):
        distil_model(games, tmp_path, **times)


@pytest.mark.slow
def test_a_later_round_is_divided_by_the_speeds_of_the_last(games, model_file, tmp_path, monkeypatch):
    label, train = Labelling.label, rounds.run_training

    def at_a_hundred_a_second(self, out, student, start, seconds):
        if out.name == "round-2":
            raise TimeoutError(seconds)
        manifest = label(self, out, student, start, 0)
        self.seconds_each = 1 / 100
        return manifest

    def at_eight_hundred_a_second(*arguments):
        result = train(*arguments)
        return dataclasses.replace(result, seconds=result.step * 16 / 800)

    monkeypatch.setattr(Labelling, "label", at_a_hundred_a_second)
    monkeypatch.setattr(rounds, "run_training", at_eight_hundred_a_second)
    with pytest.raises(TimeoutError) as stopped:
        distil_model(games, tmp_path, minutes=1000, round_minutes=100, init_from=model_file, settings=SMALL_STEPS)
    assert stopped.value.args[0] == pytest.approx(0.8 * 100 * 60, rel=0.02)


def test_another_folder_and_another_start_are_refused(games, model_file, tmp_path):
    with pytest.raises(OneplyError, match="something else"):
        distil(games, games.parent, model_file)
    shutil.copy(model_file, tmp_path / "model.oneply")
    with pytest.raises(OneplyError, match="something else"):
        distil(games, tmp_path, model_file)


def test_held_out_positions_are_of_held_out_games_and_never_taught(games, dataset, first_round):
    fens = held_out_fens(find_sources(games), 1000)
    assert set(fens) <= labels_of(dataset, "test").keys()
    assert set(fens) >= labels_of(first_round[1].held_out, "test").keys() != set()
    assert count_overlap(first_round[1].labels, first_round[1].held_out).overlap == 0


def test_of_a_held_out_puzzle_the_solvers_moves_are_scored(tmp_path, monkeypatch):
    monkeypatch.setattr("oneply.datasets.entry_positions.is_test_game", lambda *_: True)
    (tmp_path / "puzzles.csv").write_text("FEN,Moves\nr3k3/p7/8/3N4/8/8/7P/4K3 b - - 0 1,a7a6 d5c7 e8d7 c7a8\n")
    assert [fen.split()[1] for fen in held_out_fens(find_sources(tmp_path), 9)] == ["w", "w"]


@pytest.mark.slow
def test_labels_wait_for_the_next_call_and_a_dataset_is_trained_on_once(games, dataset, model_file, tmp_path):
    waiting = distil(games, tmp_path, model_file, label_only=True, workers=1)
    count = open_data(waiting.labels).count()
    assert (waiting.rounds, os.path.exists(waiting.model)) == ([], False)
    for datasets in (2, 1):
        result = distil(games, tmp_path, model_file, labelled=dataset, workers=1)
        assert len(load_model(result.model).provenance["data"]) == datasets
    assert sum(result.rounds[0].positions.values()) == count
    elsewhere = distil(games, tmp_path.with_name("elsewhere"), result.model, labelled=dataset, workers=1)
    assert len(load_model(elsewhere.model).provenance["data"]) == 2


@pytest.mark.slow
def test_with_a_lookahead_on_an_accelerator_the_next_round_is_labelled_meanwhile(
    games, model_file, tmp_path, monkeypatch
):
    monkeypatch.setattr("oneply.distil.distillation.on_cpu", lambda: False)
    train = rounds.run_training

    def once_there_are_labels(data, *rest):
        wait_until((tmp_path / f"labels/round-{len(data) + 1}/manifest.json").exists)
        return train(data, *rest)

    monkeypatch.setattr(rounds, "run_training", once_there_are_labels)
    for number in (1, 2):
        result = distil(games, tmp_path, model_file, lookahead=True, workers=1)
        assert len(load_model(result.model).provenance["data"]) == number  # Earlier rounds are replayed.
        assert open_data(tmp_path / f"labels/round-{number + 1}").manifest.origins["own games"] > 0
    assert load_model(result.model).sha256 != load_model(model_file).sha256


@pytest.mark.slow
def test_labelling_meanwhile_stops_with_its_block_and_is_finished_later(games, model_file, tmp_path):
    jobs = Labelling(define_job(games, "fast", None, None, Filters()), tmp_path / "work", seconds_each=1 / 1500)
    out = tmp_path / "labels"
    with jobs.meanwhile(out, load_model(model_file), {}, 1):
        wait_until((out / "work/positions").exists)
    assert not (out / "manifest.json").exists()
    assert jobs.label(out, None, {}, 1000).positions == pytest.approx(1500, rel=0.15)


@pytest.mark.slow
def test_a_model_teaches(games, model_file, tmp_path):
    result = distil_model(games, tmp_path, minutes=0.01, teacher=model_file, label_only=True, preset="tiny", workers=1)
    assert_labels_are_values(result.labels, model_file)
