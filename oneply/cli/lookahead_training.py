"""Training with a lookahead. It is a program of its own, so that the speedrun never holds the accelerator's memory."""

import dataclasses

import cyclopts

from oneply.board.endgames import conversion_hashes
from oneply.cli.main import main
from oneply.cli.output import print_json
from oneply.core.errors import UnfinishedError
from oneply.data_gen.exclusions import read_exclusions
from oneply.model.loading import load_model
from oneply.speedrun.feed import LookaheadFeed, Stock
from oneply.storage.places import locate
from oneply.train.config import parse_overrides, preset_named, resolve_config
from oneply.train.loop import Request, run_training


def train(*data: str, out: str, preset: str, set: list[str], exclude: list[str], init_from: str | None = None) -> None:
    """The last of `data` is the folder that labelling is adding to."""
    chosen, (*finished, growing) = parse_overrides(set), map(locate, data)
    feed = LookaheadFeed(Stock(finished, growing), None if init_from else load_model("default"))
    exclusions = read_exclusions(exclude).including([conversion_hashes()])
    config = resolve_config(preset, settings=chosen)
    result = run_training(
        data, out, config, init_from, Request(preset_named(preset), chosen, feed=feed, exclusions=exclusions)
    )
    if not result.finished:
        raise UnfinishedError
    print_json(dataclasses.asdict(result))


if __name__ == "__main__":
    main(cyclopts.App(default_command=train, suppress_keyboard_interrupt=False, result_action="return_none"))
