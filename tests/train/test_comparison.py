import json
import os
import shutil
from pathlib import Path

import pytest

from oneply import OneplyError, compare_runs
from oneply.cli.main import run
from oneply.model.network import count_parameters
from oneply.train.run import stored_run

FIRST_RELEASE = Path(__file__).parents[1] / "formats/version-1/run"


def edited_run(folder, recipe, rows, **model):
    stored = json.loads((shutil.copytree(FIRST_RELEASE, folder) / "run.json").read_text())
    origin = {"preset": "tiny", "data": ["games"], "version": "0.1.0"}
    stored["model"] |= model
    (folder / "run.json").write_text(json.dumps(stored | {"recipe": stored["recipe"] | recipe, "origin": origin}))
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(folder)


def log(loss, regret, positions=64):
    scored = [{"step": step, "held_out/positions": positions, "held_out/regret": regret / step} for step in (1, 2)]
    return [{"step": 1, "loss": 9.0}, *scored, {"step": 3, "seconds": 1.5, "loss": loss, "loss/value": loss - 1}]


def test_only_the_settings_that_differ_are_shown_beside_the_last_results(tmp_path, capsys, caplog):
    runs = [
        edited_run(tmp_path / "_a $x$", {"learning_rate": 0.0100001}, log(4.5, 0.25)),
        edited_run(tmp_path / "[b]", {"learning_rate": 0.01}, log(5.5, 0.5)),
    ]
    run(["compare", *runs, "--plot", str(tmp_path / "curves.svg")])
    header, _, *lines = capsys.readouterr().out.splitlines()
    assert header.split() == " ".join(runs).split()
    assert {name: values for name, *values in map(str.split, lines)} == {
        "recipe.learning_rate": ["0.0100001", "0.01"],
        "step": ["3", "3"],
        "finished": ["no", "no"],
        "seconds": ["1.5", "1.5"],
        "parameters": [f"{count_parameters(stored_run(FIRST_RELEASE).model):,}"] * 2,
        "positions": [str(3 * stored_run(FIRST_RELEASE).recipe.batch_size)] * 2,
        "flops": [f"{each.flops:.2e}" for each in compare_runs(runs).runs],
        "loss": ["4.5", "5.5"],
        "loss/value": ["3.5", "4.5"],
        "held_out/step": ["2", "2"],
        "held_out/positions": ["64", "64"],
        "held_out/regret": ["0.125", "0.25"],
    }
    picture = (tmp_path / "curves.svg").read_text()
    assert all(text in picture for text in ("Held-out regret", "Value loss", "_a $x$", "[b]"))
    assert caplog.text == ""


def test_a_run_of_the_first_release_can_be_compared(tmp_path, capsys):
    other = edited_run(tmp_path / os.fsdecode(b"caf\xe9"), {}, [])
    run(["compare", str(FIRST_RELEASE), other, "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result["differing"] == ["preset", "data", "version"]
    assert [(each["step"], list(each["losses"])) for each in result["runs"]] == [(4, ["loss"]), (0, [])]


def test_figures_that_cannot_be_compared_are_pointed_out(tmp_path, caplog):
    first = edited_run(tmp_path / "a", {}, log(4, 1))
    compare_runs([first, edited_run(tmp_path / "b", {"loss": "squared_error"}, log(1, 1, positions=32))])
    assert "differ in recipe.loss, so their training losses" in caplog.text
    assert "different held-out positions" in caplog.text


def test_seeds_are_grouped_and_sizes_give_a_frontier(tmp_path, capsys):
    # The wider one costs over twice as much a step, so only its last point is on the frontier.
    results = {("narrow", 0): 0.2, ("narrow", 1): 0.4, ("wide", 0): 0.2}
    runs = [
        edited_run(tmp_path / f"{size}-{seed}", {"seed": seed}, log(4, regret), width=64 if size == "narrow" else 256)
        for (size, seed), regret in results.items()
    ]
    result = compare_runs(runs, plot=tmp_path / "sweep.svg", against="positions")
    assert [each.runs for each in result.groups] == [runs[:2], runs[2:]]
    spread = result.groups[0].held_out["regret"]
    assert (spread.mean, spread.deviation) == pytest.approx((0.15, 0.05 * 2**0.5))
    assert result.groups[1].held_out["regret"].deviation is None
    points = [(each["run"], round(each["regret"], 6)) for each in result.frontier]
    assert points == [(runs[0], 0.3), (runs[0], 0.15), (runs[2], 0.1)]
    assert result.runs[0].flops == result.runs[1].flops < result.runs[2].flops / 2
    picture = (tmp_path / "sweep.svg").read_text()
    assert all(text in picture for text in ("Positions seen", "Compute frontier", "narrow-0 (2 seeds)"))
    assert compare_runs(runs[:2]).frontier == []
    run(["compare", *runs])
    assert "0.15 ± 0.071" in capsys.readouterr().out


def test_what_is_not_a_run_is_refused(tmp_path):
    for name in (tmp_path, tmp_path / "missing", FIRST_RELEASE.with_name("model.oneply")):
        with pytest.raises(OneplyError, match="is not a run"):
            compare_runs([FIRST_RELEASE, name])
    with pytest.raises(OneplyError, match="Name the runs"):
        compare_runs([])
