"""The reports of `puzzles`, `suite` or `metrics` as one web page, which needs no other file and runs no script."""

import base64
import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import chess
import chess.pgn
import chess.svg
import jinja2

from oneply.core import defaults
from oneply.core.wording import harmless, without_secrets
from oneply.eval.contrast import SHOWN, Disagreement
from oneply.eval.metrics import Metrics, reliability_figure
from oneply.eval.puzzles import PuzzleReport, accuracy_figure, easiest_first
from oneply.eval.report_tables import PLAYER, Report, group_tables, name_of, notes, overall_table
from oneply.eval.suites import share_earned
from oneply.storage.places import Location, writing

_COLOURS = {"best": "#15781bcc", "played": "#c0392bcc", "first": "#1f5fbfcc"}
_BOARD_PIXELS = 260


class _Move(NamedTuple):
    role: str  # A key of `_COLOURS`.
    label: str
    uci: str


class _Diagram(NamedTuple):
    fen: str
    caption: str
    moves: list[_Move]

    def san(self, move: _Move) -> str:
        return chess.Board(self.fen).san(chess.Move.from_uci(move.uci))

    @property
    def picture(self) -> str:
        board, drawn = chess.Board(self.fen), {each.uci: each.role for each in reversed(self.moves)}
        moves = {chess.Move.from_uci(uci): _COLOURS[role] for uci, role in drawn.items()}
        arrows = [chess.pgn.Arrow(move.from_square, move.to_square, color=colour) for move, colour in moves.items()]
        return _embedded(chess.svg.board(board, orientation=board.turn, arrows=arrows, size=_BOARD_PIXELS).encode())


def write_report_page(reports: Sequence[Report], to: Location) -> None:
    first, sections = reports[0], {}
    for report in reports:
        sections[f"The worst positions of {name_of(report)}"] = list(_worst(report))
        if report.disagreements:
            title = f"Where {name_of(report)} and {name_of(first)} differ most"
            sections[title] = [_apart(each, report, first) for each in report.disagreements]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        finalize=lambda value: harmless(without_secrets(str(value))),
    )
    page = pages.get_template("report.html").render(
        title=f"{' and '.join(map(name_of, reports))} on {first.test_set.name if first.test_set else 'a test'}",
        notes=list(notes(reports)),
        tables=[overall_table(reports), *group_tables(reports)],
        player_column=PLAYER,
        plot=_plot(reports),
        sections={title: diagrams for title, diagrams in sections.items() if diagrams},
        colours=_COLOURS,
        port=defaults.SERVE_PORT,
    )
    with writing(to, replace=False) as file:
        file.write(page.encode(errors="replace"))


def _worst(report: Report) -> Iterator[_Diagram]:
    if isinstance(report, Metrics):
        for each in report.worst:
            rank = f" The best move was its choice number {each.best_rank}." if each.best_rank else ""
            yield _missed(each.fen, f"It gives away {100 * each.regret:.0f} points.{rank}", each.played, each.best)
    elif isinstance(report, PuzzleReport):
        for puzzle in sorted((each for each in report.outcomes if not each.solved), key=easiest_first)[:SHOWN]:
            caption = f"Puzzle {puzzle.id}" + (f", rated {puzzle.rating}." if puzzle.rating else ".")
            yield _missed(str(puzzle.fen), caption, puzzle.played.split()[-1], str(puzzle.correct))
    else:
        for problem in sorted((each for each in report.outcomes if not each.solved), key=share_earned)[:SHOWN]:
            yield _missed(problem.fen, problem.id, problem.played, problem.best)


def _missed(fen: str, caption: str, played: str, best: str) -> _Diagram:
    return _Diagram(fen, caption, [*_best_moves(best), _Move("played", "Played", played)])


def _apart(found: Disagreement, report: Report, first: Report) -> _Diagram:
    ahead = name_of(report if found.gain > 0 else first)
    lead = f", by {100 * abs(found.gain):.0f} points" if isinstance(report, Metrics) else ""
    played = [_Move("played", name_of(report), found.played), _Move("first", name_of(first), found.first_played)]
    return _Diagram(found.fen, f"{ahead} does better{lead}.", [*played, *_best_moves(found.best)])


def _best_moves(listed: str) -> list[_Move]:
    return [_Move("best", "Best", uci) for uci in listed.split()]


def _plot(reports: Sequence[Report]) -> str | None:
    rated = [each for each in reports if isinstance(each, PuzzleReport) and each.by_rating]
    figure = accuracy_figure(rated) if rated else reliability_figure(e for e in reports if isinstance(e, Metrics))
    if not figure:
        return None
    figure.savefig(picture := io.BytesIO(), format="svg")
    return _embedded(picture.getvalue())


def _embedded(svg: bytes) -> str:
    return base64.b64encode(svg).decode()
