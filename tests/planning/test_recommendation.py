"""`plan` without a preset."""

import json
import shlex

import msgspec
import pytest
from hypothesis import given, settings, strategies

from oneply import OneplyError
from oneply.cli.main import run
from oneply.core.settings import encode_stored
from oneply.planning.budget import Budget
from oneply.planning.recommendation import OUR_LAW, recommend_run
from oneply.train.combinations import combinations, parse_varied
from oneply.train.config import parse_overrides
from oneply.train.law_of_runs import load_law
from oneply.train.scaling_law import Coefficients, Law, Point, fit_law
from tests.planning.support import price
from tests.support import write_random_games

NEEDS_DATA = Coefficients(floor=0.01, a=0.0001, alpha=0.3, b=0.03, beta=0.3)
NEEDS_SIZE = Coefficients(floor=0.01, a=0.03, alpha=0.3, b=0.0001, beta=0.3)
BALANCED = Coefficients(floor=0.01, a=0.008, alpha=0.3, b=0.015, beta=0.3)


def write_law(file, coefficients):
    points = [Point("small", 50_000, 10_000, 0.06), Point("large", 1_000_000, 300_000, 0.03)]
    file.write_bytes(encode_stored(Law(1, coefficients._asdict(), {}, 0, 0, [], points, [coefficients])))
    return file


@pytest.fixture(scope="module")
def law(tmp_path_factory):
    return write_law(tmp_path_factory.mktemp("law") / "law.json", BALANCED)


def recommend(devices, cores, days, law, **options):
    return recommend_run(Budget.parse(devices, cores, days), inputs=["games/"], law_file=law, **options)


def flags(command, name):
    words = shlex.split(command)
    return [words[index + 1] for index, word in enumerate(words) if word == name]


@settings(max_examples=12)
@given(
    strategies.sampled_from(["cpu", "3xL4", "8xH100"]),
    strategies.sampled_from([2, 2000]),
    strategies.floats(0.02, 30),
    strategies.sampled_from([None, 5000]),
)
def test_the_commands_priced_on_their_own_fit_the_days_with_at_most_four_epochs(law, devices, cores, days, games):
    chosen = recommend(devices, cores, days, law, games=games)["recommended"]
    generate, train, _ = chosen["commands"]
    asked = parse_overrides(flags(train, "--set"))
    asked |= {
        f"recipe.{name.replace('-', '_')}": flags(train, f"--{name}")[0] for name in ("steps", "minutes", "batch-size")
    }
    priced = price(
        flags(train, "--preset")[0],
        devices,
        cores=cores,
        games=int(flags(generate, "--max-games")[0]),
        labels=flags(generate, "--labels")[0],
        settings=asked,
    )
    assert priced["label_days"] + priced["training_days"] <= days
    assert priced["parameters"] == chosen["parameters"]
    assert priced["games"] <= (games or 10**10)
    assert int(asked["recipe.steps"]) * chosen["batch_size"] <= 4 * priced["positions"]
    if not games and chosen["games"] < 10**9:
        assert priced["label_days"] + priced["training_days"] > 0.85 * days


def test_the_law_decides_the_size(tmp_path):
    laws = [write_law(tmp_path / f"{n}.json", each) for n, each in enumerate((NEEDS_DATA, BALANCED, NEEDS_SIZE))]
    small, middle, large = (recommend("H100", 64, 0.1, each)["recommended"]["parameters"] for each in laws)
    assert small < middle < large


def test_our_law_is_the_default_and_is_the_fit_of_its_runs():
    ours = load_law(OUR_LAW)
    chosen = recommend("cpu", 2, 0.04, law=None)["recommended"]
    refitted, _, _ = fit_law(ours.points).predict(chosen["parameters"], chosen["steps"] * chosen["batch_size"])
    assert chosen["expected_regret"] == pytest.approx(refitted, rel=0.01)


def test_scarce_cores_get_cheap_labels_and_repeats_and_plenty_get_deep_ones(law):
    scarce, plenty = (recommend("8xH100", cores, 7, law)["recommended"] for cores in (8, 100_000))
    assert (scarce["labels"], round(scarce["epochs"])) == ("light", 4)
    assert (plenty["labels"], round(plenty["epochs"])) == ("deep", 1)
    assert "--slurm" in plenty["commands"][0]


def test_too_few_games_get_deeper_labels_and_training_may_take_the_rest_of_the_time(law, capsys):
    chosen = recommend("8xH100", 1000, 7, law, games=10_000_000)["recommended"]
    assert (chosen["labels"], round(chosen["epochs"])) == ("deep", 4)
    days_allowed = float(flags(chosen["commands"][1], "--minutes")[0]) / 60 / 24
    assert 6.5 < chosen["label_days"] + days_allowed < 7
    assert run(["plan", "--devices=8xH100", "--cores=1000", "--days=7", "--games=10000000", f"--law={law}"]) == 0
    assert "The games run out" in capsys.readouterr().out


def test_a_regret_is_expected_only_near_the_runs_that_were_measured(law, capsys):
    near = recommend("cpu", 2, 0.04, law)
    chosen = near["recommended"]
    samples = chosen["steps"] * chosen["batch_size"]
    assert chosen["expected_regret"] == pytest.approx(BALANCED.regret(chosen["parameters"], samples))
    assert near["check"] is None

    assert run(["plan", "--devices", "8xH100", "--cores", "2000", "--days", "7", "--law", str(law)]) == 0
    text = " ".join(capsys.readouterr().out.split())
    for wanted in ("No strength is predicted", "times the positions", "oneply sweep", "95.4%"):
        assert wanted in text


@pytest.mark.parametrize(("devices", "cores"), [("8xH100", 2000), ("cpu", 16)])
def test_the_sweep_that_checks_the_law_has_nine_runs_in_about_an_hour(law, devices, cores):
    sweep, _ = recommend(devices, cores, 7, law)["check"]
    batch_size, hours = int(flags(sweep, "--batch-size")[0]), []
    for each in combinations(parse_varied(flags(sweep, "--vary"))):
        asked = {"recipe.batch_size": batch_size, "recipe.steps": each.positions // batch_size}
        asked |= parse_overrides(flags(sweep, "--set"))
        hours.append(24 * price(each.preset, devices, cores=cores, settings=asked)["training_days"])
    assert len(hours) == 9
    assert 0.7 < sum(hours) < 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--devices H100 --days 1", "--days and --cores"),
        ("--devices cpu --days 0.0001", "too little"),
        ("--devices 24xH100 --days 1 --cores 9", "power of two"),
        ("--devices cpu --days 1 --steps 5", "Name its --preset"),
        ("--devices cpu --preset tiny", "Leave out --preset"),
    ],
)
def test_mistakes_are_named(arguments, cause, law, capsys):
    assert run(["plan", *arguments.split(), "--law", str(law)]) == 2
    assert cause in " ".join(capsys.readouterr().err.split())


def test_a_file_that_is_no_law_is_refused(law, tmp_path):
    for content in (b"{}", msgspec.json.encode(json.loads(law.read_text()) | {"points": []})):
        (tmp_path / "law.json").write_bytes(content)
        with pytest.raises(OneplyError, match=r"law\.json is (damaged|not a whole law)"):
            recommend("cpu", 2, 1, tmp_path / "law.json")


@pytest.mark.slow
def test_the_commands_run_as_printed(law, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    games = write_random_games(tmp_path / "my games.pgn", 60, 70)
    arguments = ["plan", "--devices", "cpu", "--cores", "1", "--days", "0.0016", "--input", games.name, "--json"]
    assert run([*arguments, "--law", str(law)]) == 0
    for command in json.loads(capsys.readouterr().out)["recommended"]["commands"]:
        assert run(shlex.split(command)[1:]) == 0
    assert run(["analyse", "e4", "--player", "plan.oneply"]) == 0
