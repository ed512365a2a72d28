"""The other side of a game on the page: who can be played, their moves, and their answer to a draw offer."""

from typing import Annotated

import chess
import msgspec
import numpy as np
from msgspec import Meta

from oneply.board.context import RATINGS, UNKNOWN, Situation
from oneply.board_app.positions import SEARCHES, Line, Visit, can_search, described, ending_of, evaluate
from oneply.board_app.roster import Roster, with_options
from oneply.play.human_player import HumanPlayer
from oneply.play.network_player import NetworkPlayer
from oneply.play.player import Evaluation, GameBoard, Player, chance_for, choose_move

_LEVELS = (900, 1200, 1500, 1800)
_VARIED_PLIES, _TEMPERATURE, _MARGIN, _UNDECIDED = 10, 0.02, 0.05, 0.2
_EARLIEST_DRAW, _LEVEL_GAME, _LOSING = 40, 0.53, 0.35

Seconds = Annotated[int, Meta(ge=UNKNOWN, le=10**6)]


class Opponent(msgspec.Struct):
    label: str
    player: str | None  # None is `human`, at `rating`.
    rating: int | None = None
    search: int = 0
    ranked: bool = True  # Whether its place in the list says how strong it is.


class Turn(Line, kw_only=True):
    player: str | None
    rating: Annotated[int, Meta(ge=RATINGS[0], le=RATINGS[-1])]
    seed: Annotated[int, Meta(ge=0, lt=2**32)]
    search: Annotated[int, Meta(ge=0, le=SEARCHES[-1])] = 0
    clock: Seconds = UNKNOWN
    pace: Seconds = UNKNOWN  # What the time control gives for 40 moves.


class Offer(Line, kw_only=True):
    to_white: bool


def opponents(roster: Roster) -> list[Opponent]:
    """Weakest first, and then those whose strength nobody here knows."""
    return [
        *([Opponent("random", "random")] if "random" in roster.players else []),
        *(Opponent(f"A person rated {rating}", None, rating) for rating in _LEVELS),
        Opponent("default", "default"),
        Opponent("default with search", "default", search=SEARCHES[0]),
        *(Opponent(name, name, ranked=False) for name in roster.players if name not in ("random", "default")),
        Opponent("A person of any rating", None, ranked=False),
    ]


def reply(turn: Turn, visit: Visit) -> dict[str, object]:
    """Chance depends only on the game's seed and the ply, so one tab's game cannot change another's."""
    board = turn.board()
    board.game = turn.seed
    if turn.player is None:
        move = _choose(with_options(visit.roster.human, elo=turn.rating), board, turn, visit)
    else:
        with visit.player(turn.player) as player:
            searching = with_options(player, search=turn.search) if turn.search and can_search(player) else player
            move = _choose(searching, board, turn, visit)
    played = described(board, move)
    board.push(move)
    return {"move": played, "ending": ending_of(board)}


def _choose(player: Player, board: GameBoard, turn: Turn, visit: Visit) -> chess.Move:
    if isinstance(player, HumanPlayer):
        situation = Situation(player.rating, player.rating, turn.clock, turn.pace)
        return player.choose(player.consider([board], [situation])[0], board)
    is_model = isinstance(player, NetworkPlayer)
    if not is_model and board.ply() >= _VARIED_PLIES:
        return player.play([board])[0]
    evaluation = evaluate(player, board, visit)
    if varied := _varied_opening(evaluation, board):
        return varied
    return player.choose(evaluation, board) if isinstance(player, NetworkPlayer) else player.play([board])[0]


def _varied_opening(evaluation: Evaluation, board: GameBoard) -> chess.Move | None:
    """One of the nearly best moves, so that a player who never varies still gives different games."""
    chances = evaluation.win_probabilities
    if board.ply() >= _VARIED_PLIES or chances is None or abs(chances.max() - 0.5) > _UNDECIDED:
        return None
    nearly_best = np.where(chances >= chances.max() - _MARGIN, chances, -np.inf)
    rng = chance_for(board, 0, np.random.default_rng(0))
    return choose_move(Evaluation(evaluation.moves, nearly_best), _TEMPERATURE, rng)


def offer_draw(offer: Offer, visit: Visit) -> dict[str, bool]:
    """`default` judges for every opponent: it takes a draw when it is losing, or in a level game from move 20."""
    board = offer.board()
    with visit.player("default") as judge:
        chances = judge.evaluate([board])[0].win_probabilities
    assert chances is not None
    own = chances.max() if board.turn == offer.to_white else 1 - chances.max()
    return {"accepted": bool(own < (_LEVEL_GAME if board.ply() >= _EARLIEST_DRAW else _LOSING))}


def premoves(line: Line, _: Visit) -> list[dict[str, str]]:
    """For the side that waits: where its pieces could go on an empty board, since any square may yet be cleared."""
    board, found = line.board(), []
    side = not board.turn
    for square in chess.SquareSet(board.occupied_co[side]):
        alone = chess.Board(None)
        alone.turn = side
        alone.set_piece_at(square, board.piece_at(square))
        targets = {move.to_square for move in alone.pseudo_legal_moves}.union(alone.attacks(square))
        if square == board.king(side):
            rights = ((2, board.has_kingside_castling_rights(side)), (-2, board.has_queenside_castling_rights(side)))
            targets.update(square + step for step, has_right in rights if has_right)
        found += [{"uci": chess.Move(square, target).uci(), "san": ""} for target in sorted(targets)]
    return found
