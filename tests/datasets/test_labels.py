"""Labels out to Parquet and CSV, and back in."""

import io

import numpy as np
import pandas
import pytest
from hypothesis import given, strategies

from oneply import OneplyError, export_data, open_data
from oneply.bench.workload import sample_positions
from oneply.board.tokens import ACTIONS, decode_fen
from oneply.board.values import MAX_CENTIPAWNS, UNKNOWN_MATE_DISTANCE, mate_score
from oneply.datasets import parquet
from oneply.datasets.bag import BagRecord, write_bag
from oneply.datasets.entries import form_of
from oneply.datasets.forms import PUZZLE_TABLE
from oneply.datasets.labels import BadRows, load_test_labels, read_labels
from oneply.datasets.positions import Positions
from tests.eval.test_puzzles import HEADER, ROWS
from tests.support import MATE_IN_ONE, labels_of

KINGS = "7k/8/8/8/8/8/8/K7 w - - 0 1"
CASTLING = "4k3/8/8/8/8/8/8/4K2R w K - 0 1"
CLEAN = f"fen,move,win_probability\n{KINGS},a1a2,0.5\n{CASTLING},e1g1,0.75\n{KINGS},a1b1,0.25\n"
EXPECTED = {KINGS: {"a1b1": -298, "a1a2": 0}, CASTLING: {"e1g1": 298}}


def by_fen(positions):
    spans = map(positions.moves_of, range(len(positions)))
    return {
        decode_fen(board): dict(
            zip([ACTIONS[a] for a in positions.actions[span]], positions.scores[span].tolist(), strict=True)
        )
        for board, span in zip(positions.boards, spans, strict=True)
    }


def loaded(folder, text):
    (folder / "labels.csv").write_text(text)
    positions, skipped = load_test_labels(folder / "labels.csv")
    return by_fen(positions), skipped


def test_a_dataset_comes_back_from_parquet_that_pandas_has_shuffled(dataset, tmp_path):
    assert export_data(dataset, tmp_path / "all.parquet") == open_data(dataset).manifest.action_values
    frame = pandas.read_parquet(tmp_path / "all.parquet")
    assert list(frame.columns) == ["fen", "move", "win_probability", "bin", "centipawns", "mate", "split"]
    assert (frame.centipawns.isna() == frame.mate.notna()).all()
    frame[frame.split == "test"].sample(frac=1, random_state=0).to_parquet(tmp_path / "shuffled.parquet")
    assert by_fen(load_test_labels(tmp_path / "shuffled.parquet")[0]) == labels_of(dataset, "test")
    parts = list(read_labels(tmp_path / "all.parquet", bad_rows := BadRows()))
    train = Positions.concatenate([positions for positions, split in parts if split == "train"])
    assert (by_fen(train.joined()), bad_rows.counts) == (labels_of(dataset, "train"), {})


scores = strategies.integers(-MAX_CENTIPAWNS, MAX_CENTIPAWNS) | strategies.integers(
    -UNKNOWN_MATE_DISTANCE, UNKNOWN_MATE_DISTANCE
).filter(bool).map(mate_score)
ONE = sample_positions(1)


@given(strategies.lists(scores, min_size=len(ONE.actions), max_size=len(ONE.actions)))
def test_every_score_survives_parquet(tmp_path_factory, values):
    positions = Positions(ONE.boards, ONE.counts, ONE.actions, np.array(values, np.int16))
    with parquet.open_writer(file := io.BytesIO()) as writer:
        writer.write_table(parquet.table_of_positions(positions, "test"))
    (path := tmp_path_factory.getbasetemp() / "scores.parquet").write_bytes(file.getvalue())
    assert by_fen(load_test_labels(path)[0]) == by_fen(positions)


@pytest.mark.parametrize(("move", "chance"), [("a1a8", 0.123456789), (None, 1.0), ("a1a8", None)])
def test_each_kind_of_bag_goes_to_parquet(tmp_path, move, chance):
    with (tmp_path / "some.bag").open("wb") as file:
        write_bag(file, [BagRecord(MATE_IN_ONE, move, chance)])
    export_data(tmp_path / "some.bag", tmp_path / "some.parquet")
    (row,) = parquet.pyarrow.parquet.read_table(tmp_path / "some.parquet").to_pylist()
    assert [row[key] for key in ("fen", "move", "win_probability", "split")] == [MATE_IN_ONE, move, chance, None]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Labels, March\n\n" + CLEAN.replace(",", ";").replace(".", ",").replace("fen", "FEN") + ";;\n",
        CLEAN.replace("0.75", "75%").replace("e1g1", "O-O").replace("a1a2", "A1A2").replace("a1b1", "Kb1"),
        f"FEN,Move,Win Probability\n{KINGS},\"['a1a2', 'a1b1']\",\"[0.5, 0.25]\"\n{CASTLING},['e1h1'],[0.75]\n",
        f",fen,move,centipawns,mate\n0,{KINGS},a1a2,0.0,\n1,{CASTLING},e1g1,+298,NaN\n2,{KINGS},a1b1,\u2212298,0\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert loaded(tmp_path, text) == (EXPECTED, {})


def test_lists_in_parquet(tmp_path):
    columns = {"FEN": [KINGS, CASTLING], "Move": [["a1a2", "a1b1"], ["e1g1"]], "Win Probability": [[0.5, 0.25], [0.75]]}
    pandas.DataFrame(columns).to_parquet(tmp_path / "lists.parquet")
    assert by_fen(load_test_labels(tmp_path / "lists.parquet")[0]) == EXPECTED


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("8/8 w,a1b2,0.5", "illegal position"),
        (f"{KINGS},a1a3,0.5", "illegal move"),
        (f"{KINGS},--,0.5", "illegal move"),
        (f"{KINGS},a1b2,55", "bad value"),
        (f"{KINGS},a1b2,,1.000", "bad value"),
        (f"{KINGS},a1b2,,0.350", "bad value"),
        (f"{KINGS},a1b2,", "no value"),
        (f"{KINGS},a1b2,0.9,-300", "conflicting values"),
        (f"{KINGS},a1b2,0,5,0,train", "too many cells"),
        (f"{KINGS},a1b2,0.5,,dev", "unknown split"),
        (f"{KINGS},['a1b2'],[0.5 0.4]", "uneven lists"),
        (f"{KINGS},a1b1,0.9", "repeated move"),
        (f"{KINGS},a1a2,0.9", "repeated move"),
    ],
)
def test_a_bad_row_is_counted_under_its_reason(tmp_path, caplog, row, reason):
    text = CLEAN.replace("win_probability", "win_probability,centipawns,split") + row
    assert loaded(tmp_path, text) == (EXPECTED, {reason: 1})
    assert reason in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("0.75", "75").replace("0.25", "25"), "line 3 .bad value '75'"),
        (CLEAN.replace("win_probability", "score"), "no value"),
        (CLEAN.replace("win_probability", "mate,Mate"), "two columns"),
        ("fen,move,win_probability\n", "no rows"),
    ],
)
def test_a_table_that_is_mostly_wrong_is_refused(tmp_path, text, cause):
    with pytest.raises(OneplyError, match=cause):
        loaded(tmp_path, text)


def test_cut_off_parquet_is_refused(dataset, tmp_path):
    export_data(dataset, path := tmp_path / "cut.parquet", split="test")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(OneplyError, match="cut off"):
        load_test_labels(path)


@pytest.mark.parametrize(("text", "expected"), [(CLEAN, True), (HEADER + ROWS, False), (ROWS, False)])
def test_the_header_tells_labels_from_puzzles(tmp_path, text, expected):
    (tmp_path / "some.csv").write_text(text)
    assert (form_of(str(tmp_path / "some.csv"), PUZZLE_TABLE).holds == "labels") == expected


@pytest.mark.real_data
def test_chessbenchs_table_agrees_with_its_bag(real_data):
    table, skipped = load_test_labels(real_data / "chessbench/test-2k.csv")
    bag = Positions.concatenate(list(open_data(real_data / "chessbench/action_value_data.bag").blocks())).joined()
    known = by_fen(table)
    assert (len(table), skipped) == (2000, {})
    assert all(known[fen] == moves for fen, moves in by_fen(bag).items())
