"""One game with its mistakes marked, and its chances from the mover's side."""

import dataclasses

from oneply.core import defaults
from oneply.core.progress import progress
from oneply.eval.game_review import mark_game
from oneply.eval.game_tree import format_tree, game_tree
from oneply.eval.judge import judging
from oneply.eval.position_text import read_game
from oneply.play.spec import AnyPlayer
from oneply.storage.places import Location


@dataclasses.dataclass(frozen=True)
class Mistake:
    move: str  # With its number, as in "12... Qd7".
    kind: str
    win_probability: float
    better: str
    better_win_probability: float


@dataclasses.dataclass(frozen=True)
class Annotation:
    mistakes: list[Mistake]
    pgn: str
    player: dict[str, object]


def annotate_game(pgn: Location, player: AnyPlayer = "default", *, game: int = 1) -> Annotation:
    """Marks the inaccuracies, mistakes and blunders of a game, as `review_games` does.

    Args:
        pgn: A list of moves or PGN, as text or a file.
        player: An engine, such as "stockfish:depth=4"; or another player, who judges if Stockfish is absent.
        game: Which game of a PGN, counting from 1.

    Returns:
        The `mistakes`, and the game as `pgn` with comments that give the mover's win probability.

    Example:
        print(oneply.annotate_game("e4 e5 Nf3 Qh4 Nxh4").pgn)
    """
    spellings: dict[str, str] = {}
    final, raw = read_game(str(pgn), game, spellings)
    tree, mistakes = game_tree(raw, final, spellings), []
    with (
        progress("Annotating", None) as bar,
        judging(player, defaults.REVIEW_DEPTH, bar.advance) as judge,
    ):
        judged = judge.judge_game(final)
        for node, each, move in zip(tree.mainline(), judged, mark_game(tree, judged, judge).moves, strict=True):
            chance, best, best_chance = each.verdict(node.move)
            node.comments.insert(0, f"{chance:.0%}")
            if move.judgement and move.better:
                node.parent.variation(best).comments.insert(0, f"{best_chance:.0%}")
                mistakes.append(Mistake(move.move, move.judgement, chance, move.better, best_chance))
        return Annotation(mistakes, format_tree(tree), judge.describe())
