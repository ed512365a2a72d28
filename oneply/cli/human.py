"""`human fetch`, `train`, `prepare`, `match`, `personalise` and `identify`."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

import oneply
from oneply.board.pgn import Speed
from oneply.cli.data import DETAILS, BeamOptions
from oneply.cli.output import Json, plain, print_json, print_table, report, say
from oneply.cli.review import print_practice
from oneply.cli.train import Exclude, Overrides
from oneply.core import defaults
from oneply.core.wording import percent
from oneply.datasets.dataset import Data, describe_data
from oneply.datasets.filters import Filters
from oneply.eval.plots import require_new_picture
from oneply.train.config import parse_overrides

if TYPE_CHECKING:
    from oneply.human.matching import Agreement, MatchReport


def fetch(
    name: str,
    /,
    *,
    to: str | None = None,
    max_games: int | None = None,
    speed: list[Speed] | None = None,
    json: Json = False,
) -> None:
    """Download an account's rated games from Lichess, at about 20 a second.

    Args:
        name: The account.
        to: The PGN file to write, by default NAME.pgn. The same command continues.
        max_games: Only the latest N games.
        speed: Only this time control. May be repeated.
    """
    to = to or f"{name}.pgn"
    report({"games": oneply.fetch_games(name, to, max_games=max_games, speeds=speed or ()), "file": to}, json)


def train(
    *games: str,
    out: str,
    epochs: float = 1,
    init_from: str = "default",
    exclude: Exclude = None,
    overrides: Overrides = None,
    json: Json = False,
) -> None:
    """Train a model of people's moves on one machine, with accounts and rating bands balanced.

    Args:
        games: PGN files, folders or patterns.
        out: The folder for model.oneply. The same command continues, and needs only that file.
        epochs: The passes over the games to reach, counting those that the model has had.
        init_from: The model to start from.
        overrides: One setting, such as recipe.batch_size=512. May be repeated.
    """
    settings = parse_overrides(overrides)
    report(
        plain(
            oneply.train_human(games, out, epochs=epochs, init_from=init_from, exclude=exclude or (), settings=settings)
        ),
        json,
    )


def prepare(
    *games: str,
    out: str,
    max_games: int | None = None,
    min_rating: int | None = None,
    max_rating: int | None = None,
    speed: list[Speed] | None = None,
    workers: int | None = None,
    beam_option: BeamOptions = None,
    json: Json = False,
) -> None:
    """Turn games into a dataset of the moves played, for `train --preset human`. Options after `--` go to Beam.

    Args:
        games: PGN files, folders, patterns, URLs, or lichess:YYYY-MM.
        out: The dataset's folder. The same command continues an interrupted job.
        max_games: Stop after this many accepted games.
        min_rating: Both players must have at least this.
        max_rating: Both players must have at most this.
        speed: Keep only this time control. May be repeated.
        workers: On this machine. One a core by default.
    """
    filters = Filters(min_rating, max_rating, tuple(speed or ()), bots=False)
    manifest = oneply.prepare_human_moves(
        games, out, max_games=max_games, filters=filters, workers=workers, beam_options=beam_option or ()
    )
    report(
        describe_data(Data.of(out, manifest)), json, hide=[*DETAILS, "engine", "action_values", "positions_left_out"]
    )


def match(
    *games: str,
    player: list[str] | None = None,
    judge: str | None = None,
    min_rating: int | None = None,
    max_rating: int | None = None,
    max_games: int | None = None,
    held_out: bool = False,
    all_moves: bool = False,
    plot: str | None = None,
    json: Json = False,
) -> None:
    """Measure how often a player's first choice is the move that a person played, under Maia's protocol.

    Args:
        games: PGN files, folders or patterns.
        player: NAME[:key=value,...], by default human. Without elo= it is told each mover's rating. May be repeated.
        judge: Also group the moves by their quality for this player, such as stockfish:depth=8.
        min_rating: Both players must have at least this.
        max_rating: Both players must have at most this.
        max_games: Stop after this many accepted games.
        held_out: Only the games that every dataset keeps out of training.
        all_moves: Keep bullet, openings, hurried moves and games between two rating bands.
        plot: Draw the result into this file.
    """
    from oneply.human.matching import match_players, plot_matching
    from oneply.human.protocol import Protocol

    if plot:
        require_new_picture(plot)
    protocol = Protocol.between(min_rating, max_rating, split="test" if held_out else None, all_moves=all_moves)
    reports = match_players(player or ["human"], games, judge, protocol, max_games)
    if plot:
        plot_matching(reports, plot)
    if json:
        summaries = [plain(each.overall) | {k: v for k, v in vars(each).items() if k != "overall"} for each in reports]
        print_json(summaries[0] | ({"results": summaries} if len(reports) > 1 else {}))
    else:
        _print_matching(reports)


def _print_matching(reports: "list[MatchReport]") -> None:
    def rows(groups: "list[dict[int, Agreement]] | list[dict[str, Agreement]]") -> list[list[object]]:
        columns = zip(groups[0], *(each.values() for each in groups), strict=True)
        return [[str(name), row[0].positions, *(percent(each.accuracy) for each in row)] for name, *row in columns]

    first, names = reports[0], [str(each.player["name"]) for each in reports]
    overall = rows([{"all": each.overall} for each in reports])
    print_table(["Rating from", "Moves", *names], rows([each.by_rating for each in reports]) + overall)
    if first.by_quality:
        print()
        print_table(["Move played", "Moves", *names], rows([each.by_quality for each in reports]))
    print()
    counts = {"games": first.games, "games skipped": first.skipped, "moves left out": first.moves_left_out}
    report(counts | {"games kept with": first.unfiltered}, as_json=False)


def personalise(
    *games: str,
    to: str,
    name: str | None = None,
    base: str = "human",
    steps: int | None = None,
    judge: str = defaults.PERSONAL_JUDGE,
    exclude: Exclude = None,
    json: Json = False,
) -> None:
    """Adapt the human model to one person, and test it on their latest games.

    Args:
        games: PGN files, folders or patterns.
        to: The model file to write, by convention NAME.oneply. The same command continues.
        name: The person, as the games spell it. By default the one who is in all of them.
        base: The rated model to start from.
        steps: Of 128 moves each. By default one pass, up to 600 steps.
        judge: The player that finds the mistakes. `default` needs no engine.
    """
    result = oneply.personalise(games, to, name=name, base=base, steps=steps, judge=judge, exclude=exclude or ())
    if json:
        print_json(plain(result) | {"file": to})
        return
    report(plain(result) | {"file": to}, as_json=False, hide=["all_moves", "middlegame", "mistakes", "practice"])
    gains = {"All": result.all_moves, "From ply 10, unhurried": result.middlegame}
    print()
    print_table(
        ["Later moves", "Moves", "Base", "Personal", "Gain in points"],
        [
            (title, g.positions, percent(g.base), percent(g.personal), f"{100 * g.gain:+z.1f} ± {100 * g.margin:.1f}")
            for title, g in gains.items()
            if g
        ],
    )
    print()
    print_practice(result.practice)
    say(f"Mistakes that it expected{':' if result.mistakes else ': none among the moves that were judged.'}")
    for each in result.mistakes:
        say(
            f"  {each.move} ({each.kind}, {each.times}x) gives away {each.loss:.0%}; {each.better} is better. "
            f"Expected at {each.probability:.0%}, against {each.base_probability:.0%} for the rating.\n    {each.fen}"
        )


def identify(
    *games: str,
    models: Annotated[list[str], Parameter(consume_multiple=True)],
    name: str | None = None,
    from_ply: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0,
    mistakes: bool = False,
    judge: str | None = None,
    json: Json = False,
) -> None:
    """Say which of your personal models best explains some games. Style can unmask an anonymous account.

    Args:
        games: PGN files, folders or patterns, with one person's games.
        models: Two or more files from `human personalise`.
        name: Tells which side to look at. Without one that is in every game, either side may be the person's.
        from_ply: Leave out the moves before this ply.
        mistakes: Use only the moves that give away 5% or more.
        judge: The player that finds those, by default stockfish:depth=8. `default` needs no engine.
    """
    result = oneply.identify_player(games, models, name=name, from_ply=from_ply, mistakes=mistakes, judge=judge)
    if json:
        print_json({"best": result.candidates[0].name} | plain(result))
        return
    rows = [(each.name, each.model, f"{each.evidence:.0f}", each.games_won) for each in result.candidates]
    print_table(["Person", "Model", "Evidence in bits", "Games explained best"], rows)
    print()
    report(plain(result), as_json=False, hide=["candidates"])
    say("\nThis ranks these models only. The person may be none of them.")
