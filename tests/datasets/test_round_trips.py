import pytest

import oneply
from oneply import OneplyError
from tests.support import labels_of

FEN = "7k/8/8/8/8/8/P7/K7 w - - 0 1"
MOVES = ("a2a4", "a2a3", "a1b1", "a1b2")


def table(path, *marked):
    rows = [f"{fen},{move},0.9,{split}\n" for fen, split in marked for move in MOVES]
    path.write_text("fen,move,win_probability,split\n" + "".join(rows))
    return path


def test_a_csv_keeps_the_split_and_the_distance_to_mate(dataset, tmp_path):
    oneply.export_data(dataset, file := tmp_path / "labels.csv")
    assert file.read_text().startswith("fen,move,win_probability,bin,centipawns,mate,split\n")
    oneply.generate(file, tmp_path / "again")
    for split in ("train", "test"):
        assert labels_of(tmp_path / "again", split) == labels_of(dataset, split)
    assert any(abs(score) > 31_000 for scores in labels_of(dataset).values() for score in scores.values())


def test_a_bag_is_credited_to_no_engine(dataset, tmp_path):
    oneply.export_data(dataset, tmp_path / "ours.bag", split="test")
    assert oneply.generate(tmp_path / "ours.bag", tmp_path / "again").engine == "unknown (imported labels)"


def test_metrics_never_score_a_position_that_is_marked_for_training(tmp_path):
    other = FEN.replace("7k", "6k1")
    for marked in ([(FEN, "train")], [(FEN, "test"), (other, ""), (FEN, "train")]):
        with pytest.raises(OneplyError, match="marked `train`"):
            oneply.measure_player("random", table(tmp_path / "none.csv", *marked))
    found = oneply.measure_player("random", table(tmp_path / "some.csv", (FEN, "train"), (other, "")))
    assert ([each.fen for each in found.outcomes], found.skipped) == ([other], {"not for testing": 4})
