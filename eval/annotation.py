"""A whole game, with its mistakes marked."""

import dataclasses
import re

import chess
import chess.pgn

from oneply.core.errors import OneplyError
from oneply.core.progress import progress
from oneply.eval.analysis import read_game
from oneply.play.player import Player

# The win probability that a move must give away to earn each mark.
_MARKS = (
    (0.15, "blunder", chess.pgn.NAG_BLUNDER),
    (0.10, "mistake", chess.pgn.NAG_MISTAKE),
    (0.05, "inaccuracy", chess.pgn.NAG_DUBIOUS_MOVE),
)
_KEPT_TAGS = ("Event", "Site", "Date", "Round", "White", "Black", "Result", "WhiteElo", "BlackElo", "TimeControl")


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


def annotate_game(game: str, player: Player, *, number: int = 1) -> Annotation:
    """`game` is a move list or PGN, as text or a file. Comments give the mover's win probability."""
    final, raw = read_game(game, number)
    annotated = chess.pgn.Game.from_board(final)
    annotated.headers.update({name: raw.tags[name.lower()] for name in _KEPT_TAGS if name.lower() in raw.tags})
    annotated.headers.update(Result=raw.result, Annotator=re.sub(r"\s+", " ", f"oneply ({player.name})"))
    board, mistakes = final.root(), []
    with progress("Annotating", len(final.move_stack)) as bar:
        for node in list(annotated.mainline()):
            (evaluation,) = player.evaluate([board])
            if (chances := evaluation.win_probabilities) is None:
                raise OneplyError(f"{player.name} gives no win probabilities. Use a value model or stockfish:depth=N.")
            best = evaluation.ranking()[0]
            chance, best_chance = float(chances[evaluation.moves.index(node.move)]), float(chances[best])
            node.comments = [f"{chance:.0%}"]
            if mark := next((mark for mark in _MARKS if best_chance - chance >= mark[0]), None):
                better = evaluation.moves[best]
                node.nags.add(mark[2])
                node.parent.add_variation(better).comments = [f"{best_chance:.0%}"]
                numbered = f"{board.fullmove_number}{'.' if board.turn else '...'} {board.san(node.move)}"
                mistakes.append(Mistake(numbered, mark[1], chance, board.san(better), best_chance))
            board.push(node.move)
            bar.advance()
    return Annotation(mistakes, f"{annotated}\n", player.describe())
