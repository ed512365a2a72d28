"""A whole game, with its mistakes marked."""

import dataclasses
import re

import chess
import chess.pgn

from oneply.board.pgn import RawGame
from oneply.core.progress import progress
from oneply.eval.mistakes import judge_move, numbered
from oneply.eval.position_text import read_game
from oneply.play.player import Player
from oneply.play.spec import AnyPlayer, playing
from oneply.storage.places import Location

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


def annotate_game(pgn: Location, player: AnyPlayer = "default", *, game: int = 1) -> Annotation:
    """Marks the inaccuracies, mistakes and blunders of a game.

    Args:
        pgn: A list of moves or PGN, as text or a file.
        player: The judge. A player, or its spec, such as "default" or "stockfish:depth=4".
        game: Which game of a PGN, counting from 1.

    Returns:
        The `mistakes`, and the game as `pgn` with comments that give the mover's win probability.

    Example:
        print(oneply.annotate_game("e4 e5 Nf3 Qh4 Nxh4").pgn)
    """
    final, raw = read_game(str(pgn), game)
    with playing(player) as judge:
        return _annotate(final, raw, judge)


def _annotate(final: chess.Board, raw: RawGame, player: Player) -> Annotation:
    annotated = chess.pgn.Game.from_board(final)
    annotated.headers.update({name: raw.tags[name.lower()] for name in _KEPT_TAGS if name.lower() in raw.tags})
    annotated.headers.update(Result=raw.result, Annotator=re.sub(r"\s+", " ", f"oneply ({player.name})"))
    board, mistakes = final.root(), []
    with progress("Annotating", len(final.move_stack)) as bar:
        for node in list(annotated.mainline()):
            chance, better, best_chance = verdict = judge_move(player, board, node.move)
            node.comments = [f"{chance:.0%}"]
            if mark := verdict.mark:
                node.nags.add(mark.nag)
                node.parent.add_variation(better).comments = [f"{best_chance:.0%}"]
                mistakes.append(Mistake(numbered(board, node.move), mark.name, chance, board.san(better), best_chance))
            board.push(node.move)
            bar.advance()
    return Annotation(mistakes, f"{annotated}\n", player.describe())
