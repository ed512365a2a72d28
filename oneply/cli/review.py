"""`review`."""

import sys
from typing import TYPE_CHECKING

import oneply
from oneply.cli.output import Json, PlayerSpec, print_json, print_table, say
from oneply.core import defaults
from oneply.core.wording import percent

if TYPE_CHECKING:
    from oneply.eval.game_review import ReviewedGame

_BLOCKS = "▁▂▃▄▅▆▇█"
_GRAPH_WIDTH = 100


def review(
    *games: str,
    player: PlayerSpec = "default",
    to: str | None = None,
    depth: int = defaults.REVIEW_DEPTH,
    max_games: int | None = None,
    json: Json = False,
) -> None:
    """Find the mistakes in games, with each side's accuracy and the better moves.

    Args:
        games: PGN files, folders, patterns or URLs.
        to: Write the games to this PGN file, with evaluations, marks and better moves added.
        depth: How deep Stockfish searches before it marks a move. With 0 the player judges.
        max_games: Only the first N games.
    """
    result = oneply.review_games(games, player, to=to, depth=depth, max_games=max_games)
    if json:
        print_json(result)
        return
    for game in result.games:
        _print_game(game)
    say(f"Judged by {result.second_opinion or player}, in {result.seconds / len(result.games):.2f} s a game.")


def _print_game(game: "ReviewedGame") -> None:
    shown = game.moves[:: -(-len(game.moves) // _GRAPH_WIDTH)]
    graph = "".join(_BLOCKS[round(move.win_probability * (len(_BLOCKS) - 1))] for move in shown)
    say(f"Game {game.number}, {game.result}\nWhite's chances  {_printable(graph)}\n")
    sides = [
        (colour, _printable(side.name), percent(side.accuracy), side.inaccuracies, side.mistakes, side.blunders)
        for colour, side in (("White", game.white), ("Black", game.black))
    ]
    print_table(["", "Player", "Accuracy", "Inaccuracies", "Mistakes", "Blunders"], sides, text_columns=["Player"])
    if marked := [(m.move, m.judgement, percent(m.loss), m.better) for m in game.moves if m.judgement]:
        print()
        print_table(["Move", "Judgement", "Loses", "Better"], marked, text_columns=["Judgement", "Better"])
    print()


def _printable(text: str) -> str:
    """Without characters that the terminal cannot show."""
    return text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding)
