"""A player's view of one position, for a terminal, a picture or a notebook."""

import dataclasses
import html

import chess
import chess.pgn
import chess.svg
import numpy as np

from oneply.board.values import bin_centres
from oneply.core.errors import OneplyError
from oneply.core.wording import percent
from oneply.eval.plots import new_figure, save_figure
from oneply.eval.position_text import read_position
from oneply.play.player import Evaluation
from oneply.play.spec import AnyPlayer, playing
from oneply.storage.places import Location

_ARROW_COLOURS = ("#15781bcc", "#15781b77", "#15781b44")
_PLOTTED_MOVES = 8


@dataclasses.dataclass(frozen=True)
class MoveValue:
    uci: str
    san: str
    win_probability: float | None  # For the side that plays it. None from a player without values.
    move_probability: float | None = None  # How often a player that imitates people would play it.


@dataclasses.dataclass(frozen=True)
class Analysis:
    board: chess.Board
    moves: list[MoveValue]  # Best first.
    player: dict[str, object] = dataclasses.field(repr=False)
    _evaluation: Evaluation = dataclasses.field(repr=False)

    def svg(self) -> str:
        """The board from the mover's side, with arrows for the three best moves."""
        best = (chess.Move.from_uci(move.uci) for move in self.moves)
        arrows = [
            chess.pgn.Arrow(m.from_square, m.to_square, color=c) for m, c in zip(best, _ARROW_COLOURS, strict=False)
        ]
        return chess.svg.board(self.board, orientation=self.board.turn, arrows=arrows, size=380)

    def plot_distributions(self, to: Location) -> None:
        """Draws how each of the best moves spreads its probability over the value bins."""
        distributions, share = self._evaluation.distributions, self._evaluation.mate_share
        if distributions is None:
            raise OneplyError(f"{self.player['name']} has no value bins to draw. Choose a model that predicts values.")
        shown = list(zip(self.moves, self._evaluation.ranking()[:_PLOTTED_MOVES], strict=False))
        figure = new_figure(7, 1 + 0.65 * len(shown))
        rows = figure.subplots(len(shown), sharex=True, sharey=True, squeeze=False)[:, 0]
        for axes, (move, index) in zip(rows, shown, strict=True):
            axes.fill_between(bin_centres(distributions.shape[1]), distributions[index], step="mid")
            axes.set_ylabel(f"{move.san}  {move.win_probability:.0%}", rotation=0, ha="right", va="center")
            axes.set(yticks=[], xlim=(0, 1), ylim=(0, 1.05 * distributions[[index for _, index in shown]].max()))
        ticks = np.linspace(0, 1, 5)
        rows[-1].set_xticks(share + (1 - 2 * share) * ticks, [f"{tick:.0%}" for tick in ticks])
        rows[-1].set_xlabel(
            "Win probability" + (" (beyond the ends: forced mates, nearest outermost)" if share else "")
        )
        save_figure(figure, to)

    def _repr_html_(self) -> str:
        title, figures = figure_column(self.moves)
        rows = "".join(f"<tr><td>{m.san}</td><td>{text}</td></tr>" for m, text in zip(self.moves, figures, strict=True))
        caption = f"<caption>{html.escape(str(self.player['name']))}</caption>"
        table = f"<table>{caption}<tr><th>Move</th><th>{title}</th></tr>{rows}</table>"
        scrolling = f'<div style="max-height:380px;overflow:auto">{table}</div>'
        return f'<div style="display:flex;gap:1em">{self.svg()}{scrolling}</div>'


def figure_column(moves: list[MoveValue]) -> tuple[str, list[str]]:
    """A title, and the figure that a table shows for each move."""
    if moves[0].move_probability is None:
        return "Wins", [percent(move.win_probability) for move in moves]
    return "Played", [percent(move.move_probability) for move in moves]


def analyse(position: Location | chess.Board = "startpos", player: AnyPlayer = "default", *, game: int = 1) -> Analysis:
    """Scores every legal move of a position.

    Args:
        position: A board, a FEN with any moves after it, moves from the start in SAN or UCI, or PGN text or file.
        player: A player, or its spec, such as "default" or "stockfish:depth=4".
        game: Which game of a PGN, counting from 1. Its final position is analysed.

    Returns:
        The board and its moves, best first, with methods that draw them.

    Example:
        >>> analyse("e4 e5 Nf3 Qh4").moves[0].san
        'Nxh4'
    """
    board = read_position(position, game)
    with playing(player) as chosen:
        (evaluation,) = chosen.evaluate([board])
        description = chosen.describe()
    figures = (evaluation.win_probabilities, evaluation.move_probabilities)
    moves = [
        MoveValue(
            evaluation.moves[i].uci(),
            board.san(evaluation.moves[i]),
            *(None if each is None else float(each[i]) for each in figures),
        )
        for i in evaluation.ranking()
    ]
    return Analysis(board, moves, description, evaluation)
