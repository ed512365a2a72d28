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
    stockfish = _group("stockfish", "Manage the teacher.", tools.install)
    commands: tuple[Callable[..., None], ...] = (
        *(tools.demo, plan.plan, data.generate, datasets, train.train, compare.sweep, compare.compare),
        *(train.distil, export.export),
        *(serve.serve, analyse.analyse, review.review),
        *(evaluate.puzzles, evaluate.suite, evaluate.metrics, games.tournament, games.ladder, games.elo),
        *(people, train.selfplay, rules, uci_command.uci, tools.bench, stockfish),
    )
    for place, command in enumerate(commands):
        app.command(command)
        app[command.name[0] if isinstance(command, cyclopts.App) else command.__name__].sort_key = place
    return app


def execute(arguments: Sequence[str]) -> None:
    try:
        _app()(data.with_beam_options(list(arguments)), exit_on_error=False, print_error=False)
    except cyclopts.CycloptsError as error:
        error.verbose = False
        raise OneplyError(str(error)) from None
