import json

from oneply import train_model
from oneply.train.config import resolve_config
from tests.support import MICRO

SETTINGS = {f"model.{name}": value for name, value in MICRO.items()} | {
    "recipe.batch_size": 16,
    "recipe.warmup_steps": 2,
}


def micro_config(settings=None):
    return resolve_config("tiny", settings=SETTINGS | (settings or {}))


def train(data, out, steps, settings=None, **options):
    return train_model(
        data, out, preset="tiny", settings=SETTINGS | {"recipe.steps": steps} | (settings or {}), **options
    )


def command(data, out, steps, settings=None):
    overrides = [f"--set={name}={value}" for name, value in (SETTINGS | (settings or {})).items()]
    return ["train", data, "--out", out, "--preset", "tiny", "--steps", steps, "--json", *overrides]


def logged(run, name):
    return [row[name] for row in map(json.loads, (run / "metrics.jsonl").read_text().splitlines()) if name in row]


def saved_steps(run):
    return sorted(int(path.name) for path in run.glob("checkpoints/*") if path.name.isdecimal())
