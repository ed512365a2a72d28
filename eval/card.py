"""A model card, in Markdown, from a model's own record and the reports of its evaluations."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from oneply.core.errors import OneplyError
from oneply.core.wording import harmless, without_secrets
from oneply.datasets.exclusions import describe, missing_from
from oneply.model.kept_out import guarded_by, never_seen_by
from oneply.model.model import Model
from oneply.model.network import count_parameters
from oneply.storage.files import content_suffix, read_lines
from oneply.storage.places import Location

LICENCE_KEY = "license"
_MARKUP = re.compile(r"([\\`*_\[\]<>|#&!~$])")

Figures = list[tuple[str, str]]


def read_figures(given: Iterable[str], weights: str) -> Figures:
    """Each is NAME=VALUE, or a file with what an evaluation of these `weights` printed with `--json`."""
    figures: Figures = []
    for each in given:
        name, is_typed, value = each.partition("=")
        is_file = not is_typed or os.path.exists(os.path.expanduser(each)) or content_suffix(each) == ".json"
        figures += _read(each, weights) if is_file else [(name.strip(), value.strip())]
    return figures


def _read(file: Location, weights: str) -> Figures:
    try:
        printed = json.loads("".join(read_lines(file)))
        for report in printed.get("results", [printed]):
            player = report["tournament"]["players"][0] if "tournament" in report else report["player"]
            if player.get("weights_sha256") == weights:
                changes = "".join(f", with {key}={player[key]}" for key in _unusual(player, report))
                return [(name + changes, value) for name, value in _figures_of(report)]
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError):
        raise OneplyError(
            f"{file} is not what `ladder`, `puzzles`, `suite` or `metrics` prints with --json. "
            "Give another figure as NAME=VALUE."
        ) from None
    raise OneplyError(f"{file} is about other weights than this model's. Evaluate the model that you export.")


def _unusual(player: Mapping[str, Any], report: Mapping[str, Any]) -> list[str]:
    """The options without which a figure would pass for the searchless model's own."""
    rules = "full" if "tournament" in report else "paper"
    usual = {"search": 1, "temperature": 0, "elo": None, "dtype": "float32", "rules": rules}
    return [key for key, value in usual.items() if player.get(key) and player[key] != value]


def _figures_of(report: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if "tournament" in report:
        games, engine = sum(map(sum, report["levels"].values())), report["tournament"]["players"][1]["engine"]
        kind = "UCI_Elo levels" if "elo" in report["tournament"]["players"][1] else "oneply's ladder"
        rating = "{elo:.0f} ± {margin:.0f}".format(**report["rating"]) if report["rating"] else "Outside its range"
        yield f"Elo on {kind}, from {games:,} games against {engine}", rating
    elif "regret" in report:
        yield (
            f"Action accuracy on {report['positions']:,} positions{_source(report)}",
            f"{report['action_accuracy']:.1%}",
        )
        yield "Regret on them, in win probability", f"{report['regret']:.4f}"
    else:
        kind = "puzzles" if "by_rating" in report else "positions of a test suite"
        solved = "{:.1%} ({:.1%} to {:.1%})".format(report["accuracy"], *report["interval"])
        yield f"Solved, of {report['total']:,} {kind}{_source(report)}", solved


def _source(report: Mapping[str, Any]) -> str:
    test_set = report.get("test_set") or {"name": "an unnamed file", "kept_out": None}
    return f" from {test_set['name']} ({'' if test_set['kept_out'] else 'not recorded as '}kept out of training)"


def model_card(model: Model, title: str, spec: str, figures: Figures) -> str:
    """`spec` is what a reader would load it by."""
    licence = model.provenance.get(LICENCE_KEY)
    metadata = {"library_name": "oneply", "tags": ["chess"]} | ({"license": licence} if licence else {})
    sections = [
        "\n".join(["---", *(f"{key}: {json.dumps(value)}" for key, value in metadata.items()), "---"]),
        f"# {_text(title)}",
        "A searchless chess model for oneply. It scores every legal move once, and plays the best.",
        "\n".join(["```python", *_usage(model, spec), "```"]),
        _table("The model", _facts(model)),
        *([_table("Result", figures)] if figures else []),
    ]
    return "\n\n".join(sections) + "\n"


def _usage(model: Model, spec: str) -> list[str]:
    source = json.dumps(spec)
    if model.config.network:
        source = f"oneply.load_model({source}, network=...)"
    return [
        "import chess",
        "import oneply",
        f"with oneply.load_player({source}) as player:",
        "    (move,) = player.play([chess.Board()])",
        "print(move)",
    ]


def _facts(model: Model) -> Figures:
    config, record = model.config, msgspec.to_builtins(model.provenance)
    form = f"{config.attention} attention, {config.layers} layers of width {config.width}, {config.heads} heads"
    if config.attention == "shared":
        form += ", with fixed chess features" if config.features != "none" else ", without fixed features"
    data = [(each["engine"], each["examples"]) for each in record.get("data", [])]
    presets = record.get("labels", [])
    batch, started_from = record.get("recipe", {}).get("batch_size"), record.get("started_from")
    training = f"{record['step']:,} steps of {batch:,} examples" if batch else ""
    uncounted = 0  # Datasets whose size is not recorded.
    # After several rounds, all of that is of the last one alone.
    if rounds := record.get("distil", {}).get("rounds"):
        given = [dataset for each in rounds for dataset in each.get("given", [])]
        data = [(each["engine"], sum(each["positions"].values())) for each in rounds]
        data += [(each["engine"], each["positions"]) for each in given]
        presets = [each.get("labels") for each in (*rounds, *given)]
        uncounted = len(record["distil"].get("datasets", [])) - len(given)
        training = f"{len(rounds)} rounds of distillation, on {sum(each['samples'] for each in rounds):,} examples"
        started_from = record["distil"].get("started_from")
    elif people := record.get("people"):
        data, training = [("none", people["moves"])], f"{people['epochs']:g} epochs"
        started_from = people.get("started_from")
    since = ", since the weights that it started from" * bool(started_from and not rounds)
    others = f", and {uncounted} more datasets" if uncounted else ""
    unseen = never_seen_by(model).records
    seen_earlier = missing_from(unseen, guarded_by(model).records)
    facts = {
        "Network": f"{config.network or form}; {count_parameters(config):,} parameters",
        "Predicts": "people's moves" if config.rated else config.target.replace("_", " "),
        "Data": f"{sum(count for _, count in data):,} positions{others}{since}" if data else "",
        "Teacher": " and ".join(dict.fromkeys(engine for engine, _ in data if engine != "none")),
        "Label preset": " and ".join(dict.fromkeys(filter(None, presets))) or None,
        "Training": training,
        "Custom loss": record.get("own_loss"),
        "Started from the weights": started_from and started_from[:16],
        "Kept out of training": describe(unseen) if unseen else "",
        "Kept out of at least part of its training": describe(seen_earlier) if seen_earlier else None,
        "Credit": record.get("credit"),
        "Licence": record.get(LICENCE_KEY, ""),
        "SHA-256 of the weights": model.sha256,
    }
    return [(name, value or "Not recorded") for name, value in facts.items() if value is not None]


def _table(title: str, rows: Figures) -> str:
    return "\n".join([f"| {title} | |", "| --- | --- |", *(f"| {_text(a)} | {_text(b)} |" for a, b in rows)])


def _text(text: str) -> str:
    """One line, in which nothing is markup."""
    return _MARKUP.sub(r"\\\1", harmless(without_secrets(" ".join(text.split()))))
