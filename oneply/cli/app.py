"""The tree of commands."""

from collections.abc import Callable, Sequence

import cyclopts

from oneply.cli import (
    analyse,
    compare,
    data,
    evaluate,
    export,
    games,
    human,
    plan,
    review,
    serve,
    tactics,
    tools,
    train,
    uci_command,
)
from oneply.core.errors import OneplyError


def _group(name: str, summary: str, *commands: Callable[..., None]) -> cyclopts.App:
    group = cyclopts.App(name=name, help=summary)
    for place, command in enumerate(commands):
        group.command(command, sort_key=place)
    return group


def _app() -> cyclopts.App:
    app = cyclopts.App(
        name="oneply",
        help="Searchless chess: label positions with Stockfish, train a transformer, and play one ply ahead.",
        default_parameter=cyclopts.Parameter(negative=()),
        suppress_keyboard_interrupt=False,
        result_action="return_none",
    )
    datasets = _group(
        "data", "Inspect, check and export labelled data.", data.info, data.verify, data.overlap, data.export
    )
    people = _group(
        "human",
        "Play like a person: by rating, or like one individual.",
        *(human.fetch, human.train, human.prepare, human.match, human.personalise, human.identify),
    )
    rules = _group("tactics", "Explain moves with readable rules.", tactics.explain, tactics.measure, tactics.learn)
    stockfish = _group("stockfish", "Install Stockfish 16, which labels the positions.", tools.install)
    sections: dict[str, list[Callable[..., None]]] = {
        "Getting started": [tools.demo, plan.plan, stockfish],
        "The paper's pipeline": [
            *(data.generate, datasets, train.train, export.export),
            *(evaluate.puzzles, evaluate.metrics, games.tournament, games.elo),
        ],
        "Experiments": [
            compare.sweep,
            compare.compare,
            train.distil,
            train.selfplay,
            evaluate.suite,
            games.ladder,
            tools.bench,
        ],
        "Playing and studying chess": [serve.serve, analyse.analyse, review.review, uci_command.uci, people, rules],
    }
    for title, commands in sections.items():
        section = cyclopts.Group.create_ordered(title)
        for place, command in enumerate(commands):
            app.command(command)
            added = app[command.name[0] if isinstance(command, cyclopts.App) else command.__name__]
            added.group, added.sort_key = section, place
    app["--help"].group = app["--version"].group = cyclopts.Group.create_ordered("Options")
    return app


def execute(arguments: Sequence[str]) -> None:
    try:
        _app()(data.with_beam_options(list(arguments)), exit_on_error=False, print_error=False)
    except cyclopts.CycloptsError as error:
        error.verbose = False
        raise OneplyError(str(error)) from None
