"""What the page asks about one position. The rules of chess are all here, and none are in the page."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Annotated, NamedTuple, TypeGuard

import chess
import msgspec
import numpy as np
from msgspec import Meta

from oneply.board.context import Situation
from oneply.board.fen import parse_fen
from oneply.board.values import MATE, MAX_CENTIPAWNS
from oneply.board_app.roster import Roster, with_options
from oneply.core.errors import OneplyError
from oneply.eval.position_text import read_move
from oneply.play.engine_player import EnginePlayer
from oneply.play.network_player import NetworkPlayer
from oneply.play.player import Evaluation, GameBoard, Player
from oneply.play.search_player import SearchPlayer
from oneply.tactics.explanation import explain_moves

MOST_PLIES = 2000
SEARCHES = (100, 400, 1600)  # The sizes that the page offers, in network evaluations.
SHOWN_RATINGS = (1100, 1500, 1900)
_DRAWN_BINS = 64


class Visit(NamedTuple):
    """What every answer may use, besides its question."""

    roster: Roster
    abandoned: Callable[[], bool]  # Whether the page has stopped waiting.

    def player(self, name: str) -> AbstractContextManager[Player]:
        return self.roster.borrowed(name, self.abandoned)


class Line(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """A position with the moves that led to it, on which repetitions and people's choices depend."""

    fen: Annotated[str, Meta(max_length=200)]
    moves: Annotated[list[str], Meta(max_length=MOST_PLIES)]

    def board(self) -> GameBoard:
        board = GameBoard(parse_fen(self.fen).fen())
        for move in self.moves:
            board.push(read_move(board, move))
        return board


class Typed(Line, kw_only=True):
    text: str


class Opinion(Line, kw_only=True):
    player: str
    search: Annotated[int, Meta(ge=0, le=SEARCHES[-1])] = 0


def position(line: Line, _: Visit) -> dict[str, object]:
    """Each legal move comes with the position after it, so that the page can play it without waiting."""
    board = line.board()
    return {
        "fen": board.fen(),
        "check": board.is_check(),
        "legal": [described(board, move) for move in list(board.legal_moves)],
        "ending": ending_of(board),
        "canMate": {"wb"[not side]: not board.has_insufficient_material(side) for side in chess.COLORS},
    }


def described(board: chess.Board, move: chess.Move) -> dict[str, str]:
    san = board.san_and_push(move)
    fen, result = board.fen(), result_of(board)
    board.pop()
    return {"uci": move.uci(), "san": san, "fen": fen} | ({"result": result} if result else {})


def result_of(board: chess.Board) -> str | None:
    """Where the game is over without any claim."""
    outcome = board.outcome()
    return outcome.result() if outcome else None


def ending_of(board: chess.Board) -> dict[str, str] | None:
    """As in a tournament, a draw needs no claim."""
    if outcome := board.outcome():
        return {"result": outcome.result(), "reason": outcome.termination.name.lower().replace("_", " ")}
    if board.is_fifty_moves() or board.is_repetition():
        return {"result": "1/2-1/2", "reason": "fifty moves" if board.is_fifty_moves() else "threefold repetition"}
    return None


def typed_move(typed: Typed, _: Visit) -> dict[str, str]:
    try:
        return {"uci": read_move(typed.board(), typed.text).uci()}
    except OneplyError:
        raise OneplyError(f"{typed.text[:20]!r} is not one legal move here. Write it as Nf3 or g1f3.") from None


def values(opinion: Opinion, visit: Visit) -> dict[str, object]:
    """Every move, best first."""
    with visit.player(opinion.player) as player:
        if opinion.search and can_search(player):
            player = with_options(player, search=opinion.search)
        evaluation = evaluate(player, opinion.board(), visit)
    bins = None if evaluation.distributions is None else _heights(evaluation.distributions)
    columns = {"wins": evaluation.win_probabilities, "played": evaluation.move_probabilities, "bins": bins}
    columns |= {"mate": _known_mates(player, evaluation, opinion.board()), "capped": evaluation.capped}
    moves = [
        {"uci": evaluation.moves[i].uci()} | {name: c[i].tolist() for name, c in columns.items() if c is not None}
        for i in evaluation.ranking()
    ]
    return {"moves": moves, "mateShare": evaluation.mate_share}


def _known_mates(player: Player, evaluation: Evaluation, board: chess.Board) -> np.ndarray:
    """In how many moves the mover mates, or below 0 is mated, and otherwise 0. A model's hopes are not knowledge."""
    if isinstance(player, EnginePlayer):
        scores = evaluation.preferences.astype(int)
        return np.where(abs(scores) > MAX_CENTIPAWNS, np.sign(scores) * (MATE - abs(scores)), 0)
    return np.array([board.gives_check(move) and board.san(move).endswith("#") for move in evaluation.moves], int)


def can_search(player: Player) -> TypeGuard[NetworkPlayer]:
    """Only a model with values gains by it."""
    return isinstance(player, NetworkPlayer) and player.model.config.target != "behavioral_cloning"


def evaluate(player: Player, board: chess.Board, visit: Visit) -> Evaluation:
    if not isinstance(player, SearchPlayer):
        return player.evaluate([board])[0]
    player.grow(trees := player.plant([board]), visit.abandoned)
    return player.conclude(trees[0])


def _heights(distributions: np.ndarray) -> np.ndarray:
    """For a small drawing: neighbouring bins are pooled, and each move's tallest is 100."""
    bins = distributions.shape[1]
    starts = np.unique(np.arange(_DRAWN_BINS) * bins // _DRAWN_BINS)
    pooled = np.add.reduceat(distributions, starts, axis=1) / np.diff(starts, append=bins)
    return np.rint(100 * pooled / pooled.max(axis=1, keepdims=True)).astype(int)


def people(line: Line, visit: Visit) -> dict[str, list[float]]:
    """For each move, how often people of each shown rating play it against their equals."""
    situations = [Situation(rating, rating) for rating in SHOWN_RATINGS]
    evaluations = visit.roster.human.evaluate_in([line.board()] * len(situations), situations)
    shares = np.transpose([each.move_probabilities for each in evaluations])
    return {move.uci(): each.tolist() for move, each in zip(evaluations[0].moves, shares, strict=True)}


def tactics(line: Line, _: Visit) -> object:
    return explain_moves(line.board())
