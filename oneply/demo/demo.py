"""Every stage in turn, each skipped or continued if an earlier attempt got that far."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import oneply
from oneply.core.errors import UnfinishedError
from oneply.core.progress import console
from oneply.core.settings import Settings
from oneply.data_gen.sources import find_sources
from oneply.demo.material import write_games, write_puzzles
from oneply.engines.stockfish import find_stockfish
from oneply.storage.claims import claim_work
from oneply.storage.files import appendable
from oneply.storage.places import Location
from oneply.train.config import require_checkpoint_path


@dataclasses.dataclass(frozen=True)
class Size:
    games: int = 500
    steps: int = 1000
    match_games: int = 40


@dataclasses.dataclass(frozen=True)
class DemoResult:
    games: int
    positions: int
    parameters: int
    steps: int
    puzzles: int
    puzzle_accuracy: float | None
    random_puzzle_accuracy: float | None
    match_games: int
    score_against_random: float
    model: str


class _Asked(Settings, frozen=True):
    real_games: bool


def run_demo(out: Location, *, games: Sequence[Location] = (), size: Size = Size()) -> DemoResult:
    folder = appendable(out, "--out")
    require_checkpoint_path(folder)
    find_stockfish()
    if games:
        find_sources(games)
    with claim_work(folder, "demo", _Asked(real_games=bool(games))):
        return _run_stages(folder, games, size)


def _run_stages(folder: Path, games: Sequence[Location], size: Size) -> DemoResult:
    console.print(f"The demo takes about three minutes on two cores, and writes to {folder}.")

    console.print("1/5 " + ("Reading games" if games else "Generating games by randomised Stockfish play"))
    if not games:
        games = [folder / "generated-games.pgn"]
        if not Path(games[0]).exists():
            write_games(Path(games[0]), size.games)

    console.print("2/5 Labelling every legal move with Stockfish")
    manifest = oneply.generate(games, folder / "data", labels="fast", max_games=size.games)

    console.print("3/5 Training the tiny preset")
    trained = oneply.train_model(folder / "data", folder / "run", preset="tiny", settings={"recipe.steps": size.steps})
    if not trained.finished:
        raise UnfinishedError
    if not (model := folder / "model.oneply").exists():
        oneply.save_model(oneply.load_model(folder / "run"), model)

    console.print("4/5 Solving puzzles generated from held-out positions")
    if not (puzzles := folder / "generated-puzzles.csv").exists():
        write_puzzles(puzzles, oneply.open_data(folder / "data"), games)
    count = len(puzzles.read_text().splitlines()) - 1
    ours, chance = (
        oneply.solve_puzzles(spec, puzzles).overall.accuracy if count else None for spec in (str(model), "random")
    )

    console.print("5/5 Playing against random moves")
    player = oneply.load_player(str(model))
    player.name = "demo"
    match = oneply.play_tournament([player, "random"], folder / "match.pgn", games=size.match_games)
    score = next(rating.score for rating in match.ratings if rating.name == player.name)
    return DemoResult(
        manifest.games,
        manifest.positions,
        trained.parameters,
        trained.step,
        count,
        ours,
        chance,
        size.match_games,
        score,
        str(model),
    )
