"""The figures that `remeasure` writes into the manual. Each takes the folder of test data and one to work in."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import oneply
from dev import blunder_rates, board_pictures, identification_accuracy, review_accuracy, search_strength
from oneply.bench.catalogue import BenchName, run_benchmarks
from oneply.core.defaults import REVIEW_DEPTH
from oneply.eval.metrics import GroupFigures
from oneply.eval.plots import save_figure
from oneply.eval.puzzles import accuracy_figure
from oneply.storage.files import read_lines

ROOT = Path(__file__).resolve().parent.parent
PUZZLES = "puzzles/lichess-10k.csv"  # The first 10,000 of Lichess's database.
CHESSBENCH = "chessbench/test-2k.csv"
STS = "suites/sts.epd"
ARENA_GAMES = "games/arenas-2025-03.pgn.zst"
EARLY_GAMES = "games/db-2013-01-head.pgn.zst"
GAMES_OF_ALL_RATINGS = "games/rating-bands-uci.pgn.zst"
ACCOUNTS = [f"players/player-{letter}.pgn.zst" for letter in "cde"]
_FEWEST_IN_A_GROUP = 50


def table(header: Sequence[str], rows: Iterable[Sequence[object]], numbers: bool = True) -> str:
    rule = ["---", *(["--:" if numbers else "---"] * (len(header) - 1))]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, rule, *rows))


def bench(name: BenchName) -> dict[str, Any]:
    return run_benchmarks(name)[name]


def strength(data: Path, work: Path) -> str:
    puzzles = oneply.solve_puzzles("default", data / PUZZLES)
    (picture := ROOT / "docs/puzzles.png").unlink(missing_ok=True)
    save_figure(accuracy_figure([puzzles]), picture)
    labels = oneply.measure_player("default", data / CHESSBENCH)
    points = oneply.solve_suite("default", data / STS).overall.share_of_points
    assert puzzles.rating and points and labels.bias is not None
    rows = [
        (
            "10,000 Lichess puzzles",
            f"{puzzles.overall.accuracy:.1%} solved, a puzzle rating of {puzzles.rating.elo:.0f}",
        ),
        (
            "2,000 of the paper's test positions",
            f"Stockfish 16's best move in {labels.action_accuracy:.1%}; "
            f"a regret (win probability lost on an average move) of {100 * labels.regret:.2f} points",
        ),
        ("Bias of its chosen move's value there", f"{100 * labels.bias:+.1f} points"),
        ("The Strategic Test Suite", f"{points.mean:.1%} of the points"),
    ]
    for depth in (1, 4):
        match = oneply.play_tournament(["default", f"stockfish:depth={depth}"], work / f"{depth}.pgn", games=200).match
        assert match
        result = f"Scores {match.difference.score:.0%}: {match.difference.elo:+.0f} ± {match.difference.margin:.0f} Elo"
        rows.append((f"200 games against Stockfish at depth {depth}", result))
    return table(["Test", "The shipped model"], rows, numbers=False)


def weaknesses(data: Path, work: Path) -> str:
    labels = oneply.measure_player("default", data / CHESSBENCH)
    large = [
        (f"{grouping}: {name}", each)
        for grouping, groups in labels.by.items()
        for name, each in groups.items()
        if each.positions >= _FEWEST_IN_A_GROUP
    ]
    worst = sorted(large, key=lambda group: -group[1].regret)[:5]
    worst.append(("All", GroupFigures.of(labels.outcomes)))
    rows = [(name, f"{e.positions:,}", f"{100 * e.regret:.1f}", f"{e.blunder_rate:.1%}") for name, e in worst]
    return table(["Group", "Positions", "Regret, in points", "Blunders"], rows)


def ladder(data: Path, work: Path) -> str:
    report = oneply.climb_ladder("default", work / "ladder.pgn")
    assert report.rating
    games = sum(map(sum, report.levels.values()))
    rating = f"{report.rating.elo:.0f} ± {report.rating.margin:.0f}"
    return f"On [the ladder](evaluation.md#the-ladder) it rates {rating}, from {games} games."


def endings(data: Path, work: Path) -> str:
    results = bench("convert")
    titles = [name.replace("_", " ").capitalize() for name in results]
    return table(["Ending", *titles], [["Won", *(f"{each['mated']:.1%}" for each in results.values())]])


def speed(data: Path, work: Path) -> str:
    move, onnx, board = bench("move")["milliseconds"], bench("onnx"), bench("board")["median_milliseconds"]
    leaf = bench("search")["one_game"]
    a_move, first_move = onnx["milliseconds_a_move"], onnx["seconds_to_first_move"]
    rows = [
        (
            "`move`",
            f"A move takes {move['default']:.1f} ms, "
            f"against {move['9M-shared']:.0f} ms for `9M-shared` and {move['9M']:.0f} ms for `9M`",
        ),
        (
            "`search`",
            f"A leaf takes {leaf['network_ms_a_leaf']:.1f} ms in the network, {leaf['other_ms_a_leaf']:.1f} outside",
        ),
        (
            "`onnx`",
            f"ONNX Runtime takes {a_move['onnx']:.1f} ms a move and {first_move['onnx']:.1f} s to start; "
            f"JAX {a_move['jax']:.1f} and {first_move['jax']:.1f}",
        ),
        ("`board`", f"The page shows a move's values after {next(iter(board.values())):.0f} ms, at the median"),
    ]
    return table(["`oneply bench`", "Result"], rows, numbers=False)


def search(data: Path, work: Path) -> str:
    solved = search_strength.measure(data / PUZZLES, 200, ROOT / "docs/search.png")
    return table(["Evaluations a move", *map(str, solved)], [["Solved", *(f"{each:.1%}" for each in solved.values())]])


def review(data: Path, work: Path) -> str:
    games = review_accuracy.held_out_games(data / ARENA_GAMES, 60)
    reference = review_accuracy.reference_losses(games)
    judges = {"The default": REVIEW_DEPTH, "`--depth 0`": 0}
    rows = [
        [name, *(f"{share:.1%}" for share in review_accuracy.agreement(games, reference, depth, work))]
        for name, depth in judges.items()
    ]
    blunders = (reference >= review_accuracy.BLUNDER.loss).sum()
    titles = ["Called blunders", "Its own blunders that lose under 5 points"]
    return table(["Judge", f"Of {blunders} blunders, given any mark", *titles], rows)


def pictures(data: Path, work: Path) -> str:
    board_pictures.take(ROOT / "docs")
    return "![The review of a game](review.png)"


def human_strength(data: Path, work: Path) -> str:
    players = {elo: f"human:elo={elo}" for elo in (1100, 1500, 1900)}
    report = oneply.play_tournament(list(players.values()), work / "games.pgn", games=100)
    ratings, rows = {each.name: each for each in report.ratings}, []
    own, people = blunder_rates.moves_in(work / "games.pgn"), blunder_rates.moves_in(data / GAMES_OF_ALL_RATINGS)
    for elo, name in players.items():
        ours = blunder_rates.error_rates([each for each in own if each.player == name])
        theirs = blunder_rates.error_rates([each for each in people if abs(each.rating - elo) <= 100])
        rows.append(
            (
                elo,
                f"{ratings[name].elo:+.0f} ± {ratings[name].plus:.0f}",
                f"{ours.blunders:.1%}, {theirs.blunders:.1%}",
                f"{ours.mean_loss:.3f}, {theirs.mean_loss:.3f}",
            )
        )
    return table(["`elo`", "Elo in the tournament", "Blunders, and people's", "Mean loss, and people's"], rows)


def personal(data: Path, work: Path) -> str:
    models = {data / account: work / f"{number}.oneply" for number, account in enumerate(ACCOUNTS)}
    results = [oneply.personalise(games, model, judge="default") for games, model in models.items()]
    rows = []
    for result, named in zip(results, identification_accuracy.measure(models), strict=True):
        assert result.all_moves and result.middlegame
        gains = (f"{100 * each.gain:+.1f}" for each in (result.all_moves, result.middlegame))
        rows.append((result.rating, result.training_games, *gains, f"{named} of {identification_accuracy.SETS}"))
    return table(["Rating", "Games", "Gain in points", "From ply 10, unhurried", "Sets identified"], rows)


def probes(data: Path, work: Path) -> str:
    (games := work / "games.pgn").write_text("".join(read_lines(data / EARLY_GAMES)))
    printed = subprocess.check_output([sys.executable, ROOT / "examples/look_inside.py", games], text=True)
    return f"```\n{printed}```"


FIGURES: dict[str, Callable[[Path, Path], str]] = {
    each.__name__: each
    for each in (
        strength,
        weaknesses,
        ladder,
        endings,
        speed,
        search,
        review,
        pictures,
        human_strength,
        personal,
        probes,
    )
}
