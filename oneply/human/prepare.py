"""Games to a dataset of the moves that people played. It is the labelling job without an engine."""

from collections.abc import Sequence

from oneply.board.pgn import RawGame
from oneply.core.errors import OneplyError, require_positive
from oneply.data_gen.extract import Extracted
from oneply.data_gen.generate import run_job
from oneply.data_gen.job import Job
from oneply.data_gen.runners.runner import Runner
from oneply.data_gen.sources import find_sources
from oneply.datasets.dataset import FORMAT_VERSION, Manifest
from oneply.datasets.entries import Entry
from oneply.datasets.filters import Filters
from oneply.human.played_moves import read_human_game
from oneply.storage.places import Location, Locations


def prepare_human_moves(
    inputs: Locations,
    out: Location,
    *,
    max_games: int | None = None,
    filters: Filters = Filters(bots=False),  # noqa: B008
    workers: int | None = None,
    beam_options: Sequence[str] = (),
) -> Manifest:
    """Writes the moves that people played, with ratings and clocks, as a dataset. Calling it again continues.

    Args:
        inputs: PGN files, folders, patterns, URLs, or `lichess:YYYY-MM`.
        out: The dataset's folder.
        max_games: Stop after this many accepted games.
        filters: Which games to accept. By default all but engines'.
        workers: On this machine. By default one for each core.
        beam_options: Beam's flags, which choose and configure a cluster.

    Returns:
        The dataset's manifest.

    Example:
        oneply.prepare_human_moves("games.pgn", "data/moves")
        oneply.train_model("data/moves", "runs/human", preset="human")
    """
    require_positive(max_games=max_games)
    runner, sources = Runner(beam_options, workers), find_sources(inputs)
    if others := [source.location for source in sources if source.kind != "pgn"]:
        raise OneplyError(f"{others[0]} holds no games, and so no moves that people played. Give games.")
    job = Job(FORMAT_VERSION, sources, None, filters, max_games, (), "human_moves")
    return run_job(job, _moves_played, out, runner, None)


def _moves_played(entry: Entry, _: Job) -> Extracted:
    assert isinstance(entry, RawGame)
    game = read_human_game(entry)
    return Extracted(game.positions, game.held_out, after_null_move=game.plies_left_out)
