"""`review`."""

import sys
from typing import TYPE_CHECKING

import oneply
from oneply.cli.output import Json, PlayerSpec, print_json, print_table, say
from oneply.core import defaults
from oneply.core.wording import percent

if TYPE_CHECKING:
    from oneply.eval.game_review import ReviewedGame
    from oneply.eval.practice import Practice

_BLOCKS = "▁▂▃▄▅▆▇█"
_GRAPH_WIDTH = 100
_KINDS_SHOWN = 10


def review(
    *games: str,
    player: PlayerSpec = "default",
    to: str | None = None,
    depth: int = defaults.REVIEW_DEPTH,
    max_games: int | None = None,
    name: str | None = None,
    elo: int | None = None,
    human: str = "human",
    puzzles: str | None = None,
    json: Json = False,
) -> None:
    """Find the mistakes in games, say how typical they are, and rank what to practise.

    Args:
        games: PGN files, folders, patterns or URLs.
        to: Write the games to this PGN file, with evaluations, marks and better moves added.
        depth: How deep Stockfish searches before it marks a move. With 0 the player judges.
        max_games: Only the first N games.
        name: The player to coach, as the games spell it. By default the one who is in all of them.
        elo: Compare with people of this rating. By default each player's own, from the game's tags.
        human: The model of people, such as a file from `human personalise`.
        puzzles: Write that player's mistakes that had one clear answer to this PGN file.
    """
    result = oneply.review_games(
        games, player, to=to, depth=depth, max_games=max_games, name=name, elo=elo, human=human, puzzles=puzzles
    )
    if json:
        print_json(result)
        return
    for game in result.games:
        _print_game(game)
    if result.practice:
        print_practice(result.practice)
    elif len(result.games) > 1:
        say("For what one player should practise, add --name.")
    if result.puzzles:
        say(f"Wrote {result.puzzles:,} puzzles to {puzzles}.")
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
    marked = [(m.move, m.judgement, percent(m.loss), m.better, m.advice) for m in game.moves if m.judgement]
    if marked:
        print()
        header = ["Move", "Judgement", "Loses", "Better", "How typical"]
        print_table(header, marked, text_columns=["Judgement", "Better", "How typical"])
    print()


def print_practice(practice: "Practice") -> None:
    name = _printable(practice.name)
    if not practice.kinds:
        say(f"{name} made no mistake to practise.\n")
        return
    say(f"What {name} should practise, by the points of win probability lost in an average game:\n")
    rows = [
        (
            kind.title,
            f"{kind.mistakes}{'' if kind.enough_mistakes else ' (few)'}",
            *(f"{100 * loss / practice.games:.1f}" for loss in (kind.loss, kind.avoidable_loss)),
            f"{kind.peer_probability:.0%}",
            "; ".join(f"game {each.game}, {each.move}" for each in kind.examples[:2]),
        )
        for kind in practice.kinds[:_KINDS_SHOWN]
    ]
    header = ["Mistake", "Times", "Points", "Stronger players save", "People play it", "Examples"]
    print_table(header, rows, text_columns=["Examples"])
    if not practice.enough_games:
        say(f"\nThere are too few games to tell ({practice.games}), so this order may be chance.")
    print()


def _printable(text: str) -> str:
    """Without characters that the terminal cannot show."""
    return text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding)
