import itertools

import pytest

import oneply
from oneply import OneplyError
from oneply.board.tokens import decode_fen
from oneply.datasets.exclusions import Exclusions
from oneply.train import held_out
from oneply.train.config import resolve_config
from oneply.train.guarding import to_pass_over
from oneply.train.hardware import compiles_unoptimised
from oneply.train.pipeline import Pipeline
from oneply.train.training_data import TrainingData
from oneply.train.validation import read_validation
from tests.support import labels_of
from tests.train.support import logged, micro_config, train


@pytest.fixture(scope="module")
def table(dataset, tmp_path_factory):
    """Labels of twenty positions that `dataset` trains on."""
    chosen = itertools.islice(labels_of(dataset, "train").items(), 20)
    rows = [f"{fen},{move},{max(min(score, 900), -900)}\n" for fen, scores in chosen for move, score in scores.items()]
    (path := tmp_path_factory.mktemp("validation") / "labels.csv").write_text("fen,move,centipawns\n" + "".join(rows))
    return path


def test_validation_positions_are_never_trained_on(dataset, table):
    config = micro_config({"recipe.batch_size": 128, "recipe.mirror": False, "logging.held_out_positions": 5})
    validation = read_validation(table, config)

    def overlap(sources):
        with Pipeline(
            sources.parts, config.model, config.recipe, to_pass_over(Exclusions(), sources, Exclusions())
        ).batches(0) as read:
            seen = {decode_fen(row) for each in itertools.islice(read, 50) for row in each.boards[0]}
        return len(seen & set(itertools.islice(labels_of(dataset, "train"), 20)))

    assert len(validation.positions) == 5
    assert read_validation(table, micro_config(), validation.record).record == validation.record
    assert (overlap(TrainingData([dataset], config)), overlap(TrainingData([dataset], config, validation))) == (20, 0)


@pytest.mark.slow
def test_a_run_without_fixed_features_is_scored_as_metrics_scores_it_and_keeps_its_set(dataset, table, tmp_path):
    bare = {"model.features": "none"}
    train(dataset, tmp_path, 3, bare, validation=table)
    assert logged(tmp_path, "held_out/positions") == [20]
    assert logged(tmp_path, "held_out/regret") == [pytest.approx(oneply.measure_player(tmp_path, table).regret)]
    for other in (None, dataset):
        with pytest.raises(OneplyError, match="other validation positions"):
            train(dataset, tmp_path, 3, bare, validation=other)


def test_a_run_that_cannot_afford_its_validation_at_every_gap_is_scored_less_often():
    for preset, length in itertools.product(("tiny", "9M"), ({"recipe.steps": 1000}, {"recipe.minutes": 5})):
        config = resolve_config(preset, settings=length | {"recipe.batch_size": 64})
        gaps = held_out.gaps_between_validations(config, 1, 2048)
        due = [step for step in range(1, 1001) if step % held_out.steps_between(config, step, gaps) == 0]
        assert len(due) >= 9 if preset == "tiny" else len(due) <= 1


def test_only_a_short_run_goes_without_optimised_programs():
    assert compiles_unoptimised(resolve_config("tiny", settings={"recipe.steps": 100}))
    for preset, length in (("tiny", {}), ("tiny", {"recipe.minutes": 1}), ("9M", {"recipe.steps": 1})):
        assert not compiles_unoptimised(resolve_config(preset, settings=length))
