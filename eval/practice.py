"""What one player should practise: their kinds of mistake over many games, with what each costs."""

import dataclasses
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from oneply.eval.game_review import ReviewedGame, ReviewedMove
from oneply.eval.themes import WITH_ARTICLE

ENOUGH_GAMES = 20
_ENOUGH_MISTAKES = 5
_EXAMPLES = 3


class Mistake(NamedTuple):
    game: int  # Its `number`.
    move: ReviewedMove


@dataclasses.dataclass(frozen=True)
class Example:
    game: int
    move: str
    fen: str | None
    better: str | None
    loss: float


@dataclasses.dataclass(frozen=True)
class Kind:
    title: str  # Such as "Allowing a fork in the middlegame".
    phase: str
    tactic: str | None
    mistakes: int
    loss: float  # The win probability that they gave away, in all.
    avoidable_loss: float  # The part of it that slightly stronger players would be spared.
    peer_probability: float  # The mean. It is high for a trap that catches everyone, and low for one's own slips.
    enough_mistakes: bool
    examples: list[Example]  # The costliest.


@dataclasses.dataclass(frozen=True)
class Practice:
    name: str
    games: int
    enough_games: bool
    kinds: list[Kind]  # The largest `avoidable_loss` first.


def mistakes_of(name: str | None, games: Iterable[ReviewedGame]) -> Iterator[Mistake]:
    """Without a name, those of both sides."""
    for game in games:
        for move in game.moves:
            side = game.black if "..." in move.move else game.white
            if move.judgement and (name is None or side.name.casefold() == name.casefold()):
                yield Mistake(game.number, move)


def rank_mistakes(name: str, games: Sequence[ReviewedGame], examples: int = _EXAMPLES) -> Practice:
    """The games have been explained by a coach."""
    own = [game for game in games if name.casefold() in (game.white.name.casefold(), game.black.name.casefold())]
    grouped = defaultdict[tuple[str, str | None, str], list[Mistake]](list)
    for mistake in mistakes_of(name, own):
        grouped[_kind_of(mistake.move)].append(mistake)
    kinds = [_summary(*kind, mistakes, examples) for kind, mistakes in grouped.items()]
    kinds.sort(key=lambda kind: (-kind.avoidable_loss, -kind.loss))
    return Practice(name, len(own), len(own) >= ENOUGH_GAMES, kinds)


def _kind_of(move: ReviewedMove) -> tuple[str, str | None, str]:
    """Its phase, tactic and title. A tactic that it allowed comes before one that it missed."""
    assert move.tactics and move.phase
    for verb, themes in (("Allowing", move.tactics.allowed), ("Missing", move.tactics.missed)):
        if themes:
            return move.phase, themes[0], f"{verb} {WITH_ARTICLE[themes[0]]} in the {move.phase}"
    return move.phase, None, f"Other mistakes in the {move.phase}"


def _summary(phase: str, tactic: str | None, title: str, mistakes: list[Mistake], examples: int) -> Kind:
    moves = [each.move for each in mistakes]
    costliest = sorted(mistakes, key=lambda each: -each.move.loss)[:examples]
    return Kind(
        title=title,
        phase=phase,
        tactic=tactic,
        mistakes=len(moves),
        loss=sum(move.loss for move in moves),
        avoidable_loss=max(sum(move.loss * _share_avoided(move) for move in moves), 0),
        peer_probability=statistics.fmean(move.peer_probability or 0 for move in moves),
        enough_mistakes=len(moves) >= _ENOUGH_MISTAKES,
        examples=[Example(game, move.move, move.fen, move.better, move.loss) for game, move in costliest],
    )


def _share_avoided(move: ReviewedMove) -> float:
    """Of the times that the player's peers make this mistake. It is negative if stronger players make it more."""
    assert move.stronger_probability is not None and move.peer_probability
    return max(1 - move.stronger_probability / move.peer_probability, -1)
