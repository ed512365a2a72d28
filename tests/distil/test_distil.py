import dataclasses
import itertools
import os
import random
import shutil
import signal
import threading
from collections import Counter

import chess
import pytest

from oneply import OneplyError, UnfinishedError, count_overlap, distil_model, load_model, open_data
from oneply.data_gen.job import LABEL_PRESETS
from oneply.data_gen.labeller import engine_name
from oneply.data_gen.sources import find_sources
from oneply.datasets.exclusions import Exclusions
from oneply.distil import labelling
from oneply.distil.history import history_of
from oneply.distil.inputs import Reader
from oneply.distil.labelling import Labelling, labelled_so_far
from oneply.distil.processes import serve_workers
from oneply.distil.sampler import held_out_samples, mixed_samples, usable_inputs
from oneply.distil.samples import samples_in
from oneply.distil.teacher import TeacherSettings
from oneply.train import rounds
from tests.data_gen.test_teachers import assert_labels_are_values
from tests.support import labels_of, wait_until, write_random_games

SMALL_STEPS = {"recipe.batch_size": 16, "recipe.warmup_steps": 2}


def distil(games, out, model_file, **options):
    return distil_model(games, out, minutes=0.01, init_from=model_file, settings=SMALL_STEPS, **options)


@pytest.mark.slow
def test_it_continues_from_the_model_file_alone(games, model_file, tmp_path):
    first = distil(games, tmp_path / "here", model_file)
    seen = set(labels_of(tmp_path / "here/work/round-1/labels"))
    (tmp_path / "there").mkdir()
    shutil.copy(first.model, tmp_path / "there")
    before = load_model(first.model)
    shutil.rmtree(tmp_path / "here")

    second = distil(shutil.copy(games, tmp_path / "renamed.pgn"), tmp_path / "there", model_file)
    after = load_model(second.model)
    assert second.rounds[:1] == first.rounds
    assert [each.round for each in second.rounds] == [1, 2]
    assert after.sha256 != before.sha256
    (earlier,), (later,) = (history_of(each, "").read.values() for each in (before, after))
    assert 0 < earlier.entries < later.entries
    # The student's own games share their first moves.
    fresh = {fen for fen in labels_of(tmp_path / "there/work/round-2/labels") if int(fen.split()[-1]) > 2}
    assert fresh
    assert fresh.isdisjoint(seen)


@pytest.mark.slow
def test_the_model_file_alone_remembers_what_is_kept_out(games, model_file, tmp_path):
    tests = write_random_games(tmp_path / "tests.pgn", count=3, plies=24)
    (tmp_path / "there").mkdir()
    shutil.copy(distil(games, tmp_path / "here", model_file, exclude=tests).model, tmp_path / "there")
    result = distil(games, tmp_path / "there", model_file)
    assert (len(result.rounds), count_overlap(result.labels, tests).overlap) == (2, 0)
    assert [each["name"] for each in load_model(result.model).provenance["excluded"]] == ["tests.pgn"]


@pytest.mark.slow
def test_an_interrupted_round_keeps_its_labels_and_excluded_positions_stay_out(
    games, model_file, tmp_path, monkeypatch
):
    def stop(*_):
        raise UnfinishedError

    with monkeypatch.context() as patch, pytest.raises(UnfinishedError):
        patch.setattr(rounds, "run_training", stop)
        distil(games, tmp_path, model_file, exclude=games)
    labels = tmp_path / "work/round-1/labels"
    labelled = open_data(labels).count()  # Not distinct positions: two workers may reach the same opening.
    with pytest.raises(OneplyError, match="other --exclude files"):
        distil(games, tmp_path, model_file)
    monkeypatch.setattr(labelling, "serve_workers", stop)
    (done,) = distil(games, tmp_path, model_file, exclude=games).rounds
    assert sum(done.positions.values()) == labelled > 0
    assert "games" not in done.positions
    assert count_overlap(labels, games).overlap == 0


@pytest.mark.parametrize("dtype", ["float32", "mixed"])
def test_most_of_the_first_round_goes_to_labelling(games, model_file, tmp_path, monkeypatch, dtype):
    def stop(self, folder, student, read, seconds):
        raise TimeoutError(seconds, self.dtype)

    monkeypatch.setattr(Labelling, "run", stop)
    with pytest.raises(TimeoutError) as stopped:
        distil_model(
            games, tmp_path, minutes=50, round_minutes=50, init_from=model_file, settings={"hardware.dtype": dtype}
        )
    assert stopped.value.args == (pytest.approx(0.68 * 50 * 60, rel=0.06), dtype)


@pytest.mark.slow
def test_a_later_round_is_divided_by_the_speeds_of_the_last(games, model_file, tmp_path, monkeypatch):
    label, train = Labelling.run, rounds.run_training

    def at_a_hundred_a_second(self, folder, student, read, seconds):
        if folder.parent.name == "round-2":
            raise TimeoutError(seconds)
        record = label(self, folder, student, read, 0)
        record.seconds = sum(record.positions.values()) / 100
        return record

    def at_eight_hundred_a_second(*arguments):
        result = train(*arguments)
        return dataclasses.replace(result, seconds=result.step * 16 / 800)

    monkeypatch.setattr(Labelling, "run", at_a_hundred_a_second)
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


def test_a_reader_goes_on_from_its_bookmarks_and_then_starts_again(tmp_path):
    for name, lines in (("a", "a1 a2 a3"), ("b", "b1"), ("empty", "")):
        (tmp_path / f"{name}.fen").write_text(lines.replace(" ", "\n"))
    sources, bookmarks = find_sources(tmp_path), {}
    assert list(itertools.islice(Reader(sources, bookmarks, Counter()), 2)) == [("a1", 0), ("b1", 0)]
    assert list(itertools.islice(Reader(sources, bookmarks, Counter()), 4)) == [
        ("a2", 0),
        ("a3", 0),
        ("a1", 1),
        ("b1", 1),
    ]


def test_of_two_files_with_one_start_the_longer_is_read(tmp_path, caplog):
    for name, lines in (("a", 40_000), ("b", 35_000)):
        (tmp_path / f"{name}.fen").write_text("x\n" * lines)
    assert len(list(Reader(find_sources(tmp_path), {}, Counter()).passes(1))) == 40_000
    assert "b.fen, which starts exactly as" in caplog.text


def test_input_with_nothing_usable_is_named(tmp_path):
    (tmp_path / "bad.pgn").write_text("1. e4 e4 1-0\n")
    with pytest.raises(OneplyError, match=r"bad\.pgn \(illegal move"):
        usable_inputs(find_sources(tmp_path))


def sampled(path, count):
    inputs = {kind: iter(Reader(files, {}, Counter())) for kind, files in usable_inputs(find_sources(path)).items()}
    return list(itertools.islice(mixed_samples(inputs, [], None, random.Random(0), Counter()), count))


def test_held_out_games_are_scored_and_never_taught(tmp_path):
    games = write_random_games(tmp_path / "games.pgn", 150, 30)
    held_out = {each.board.epd() for each in held_out_samples(find_sources(games), 1000)}
    assert held_out
    assert held_out.isdisjoint(each.board.epd() for each in sampled(games, 150 * 30))


def test_seven_passes_take_every_position_of_a_game_once(games):
    (game, _), *_ = itertools.islice(Reader(find_sources(games), {}, Counter()), 1)
    assert sorted(each.board.ply() for passes in range(7) for each in samples_in(game, passes, Counter())[0]) == list(
        range(24)
    )


def test_a_puzzle_gives_its_mistake_and_one_move_of_its_solution(tmp_path):
    (tmp_path / "puzzles.csv").write_text("FEN,Moves\nr3k3/p7/8/3N4/8/8/7P/4K3 b - - 0 1,a7a6 d5c7 e8d7 c7a8\n")
    played = [each.played.uci() for each in sampled(tmp_path, 200) if each.kind == "puzzles"]
    assert set(played[::2]) == {"a7a6"}
    assert set(played[1::2]) == {"d5c7", "c7a8"}


def fast_labelling(games, workers):
    teacher = TeacherSettings(LABEL_PRESETS["fast"], engine_name(None))
    return Labelling(usable_inputs(find_sources(games)), teacher, Exclusions(), workers)


def test_interrupted_labelling_keeps_what_was_delivered_and_goes_on_with_other_workers(games, tmp_path, monkeypatch):
    deliver, delivered = labelling._Driver.deliver, []

    def interrupt_the_third(driver, positions, *counts):
        if len(delivered) == 2:
            raise KeyboardInterrupt
        delivered.append(len(positions))
        return deliver(driver, positions, *counts)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(labelling._Driver, "deliver", interrupt_the_third)
        fast_labelling(games, 2).run(tmp_path, None, {}, 600)
    before = labelled_so_far(tmp_path)
    assert sum(before.positions.values()) == sum(delivered)

    after = fast_labelling(games, 1).run(tmp_path, None, {}, before.seconds + 0.001)
    assert sum(after.positions.values()) == open_data(tmp_path).count() > sum(delivered)
    (earlier,), (later,) = before.read.values(), after.read.values()
    assert 0 < earlier.entries < later.entries
    assert "own games" not in after.positions
    assert all(len(moves) == chess.Board(fen).legal_moves.count() for fen, moves in labels_of(tmp_path).items())


@pytest.mark.slow
def test_a_student_on_the_drivers_accelerator_gives_the_same_labels(games, model_file, tmp_path, monkeypatch):
    for on_cpu in (True, False):
        monkeypatch.setattr(labelling, "on_cpu", lambda on_cpu=on_cpu: on_cpu)
        record = fast_labelling(games, 1).run(tmp_path / str(on_cpu), load_model(model_file), {}, 0)
        assert record.positions["own games"] > record.positions["games"] > 0
    assert labels_of(tmp_path / "True") == labels_of(tmp_path / "False")


def refuse(call):
    raise OneplyError("No engine here.")


def die(call):
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.slow
@pytest.mark.parametrize(("job", "message"), [(refuse, "No engine here"), (die, "worker was killed")])
def test_a_workers_failure_is_the_drivers(job, message):
    with pytest.raises(OneplyError, match=message):
        serve_workers([job], None, threading.Event())


def test_a_fault_in_a_worker_is_not_taken_for_a_kill():
    with pytest.raises(RuntimeError, match="TypeError"):
        serve_workers([int], None, threading.Event())


@pytest.mark.slow
def test_labels_wait_for_the_next_call_and_a_dataset_is_trained_on_once(games, dataset, model_file, tmp_path):
    waiting = distil(games, tmp_path, model_file, label_only=True, workers=1)
    count = open_data(waiting.labels).count()
    assert (waiting.rounds, os.path.exists(waiting.model)) == ([], False)
    for datasets in (2, 1):
        result = distil(games, tmp_path, model_file, labelled=dataset, workers=1)
        assert len(load_model(result.model).provenance["data"]) == datasets
    assert sum(result.rounds[0].positions.values()) == count


@pytest.mark.slow
def test_with_a_lookahead_on_an_accelerator_the_next_round_is_labelled_meanwhile(
    games, model_file, tmp_path, monkeypatch
):
    monkeypatch.setattr("oneply.distil.rounds.on_cpu", lambda: False)
    train = rounds.run_training

    def once_there_are_labels(data, run, *rest):
        wait_until(lambda: labelled_so_far(run.parent.parent / f"round-{len(data) + 1}/labels"))
        return train(data, run, *rest)

    monkeypatch.setattr(rounds, "run_training", once_there_are_labels)
    monkeypatch.setattr(labelling, "_SHARD_SECONDS", 0)
    for number in (1, 2):
        result = distil(games, tmp_path, model_file, lookahead=True, workers=1)
        assert len(load_model(result.model).provenance["data"]) == number  # Earlier rounds are replayed.
        assert labelled_so_far(tmp_path / f"work/round-{number + 1}/labels").positions["own games"] > 0
    assert load_model(result.model).sha256 != load_model(model_file).sha256


@pytest.mark.slow
@pytest.mark.parametrize("on_accelerator", [False, True])
def test_a_model_teaches_in_the_workers_or_from_the_drivers_accelerator(
    games, model_file, tmp_path, monkeypatch, on_accelerator
):
    monkeypatch.setattr(TeacherSettings, "uses_accelerator", on_accelerator)
    result = distil_model(games, tmp_path, minutes=0.01, teacher=model_file, label_only=True, preset="tiny", workers=1)
    assert_labels_are_values(result.labels, model_file)
