"""Naming the tactics that moves fit, and the pieces in them."""

import dataclasses

import chess

from oneply.eval.position_text import read_position
from oneply.logic.fits import fit_trusted_rules
from oneply.logic.rules import load_rules
from oneply.play.player import legal_moves
from oneply.storage.places import Location
from oneply.tactics.matching import fit_rules


@dataclasses.dataclass(frozen=True)
class Tactic:
    name: str
    pieces: list[str]  # Such as "white knight on c7", where each stands after the move.

    def __str__(self) -> str:
        return f"{self.name} ({', '.join(self.pieces)})" if self.pieces else self.name


def explain_moves(position: Location | chess.Board, *, rules: Location | None = None) -> dict[str, list[Tactic]]:
    """Names the tactics that each legal move fits.

    Args:
        position: As for `analyse`.
        rules: A file of logic rules, in place of the seven classic tactics.

    Returns:
        For each move in UCI notation, its tactics, with their `name` and `pieces`.

    Example:
        print(oneply.explain_moves("r3k3/8/8/3N4/8/8/8/4K3 w - - 0 1")["d5c7"])
    """
    board = read_position(position)
    moves, loaded = legal_moves(board), load_rules(rules)
    (fits,) = [fit_trusted_rules(loaded, board)] if rules is None else fit_rules(loaded, [board])
    return {
        move.uci(): [
            Tactic(name, _pieces(board, move, fits[name][move])) for name in loaded.names if move in fits.get(name, ())
        ]
        for move in moves
    }


def _pieces(before: chess.Board, move: chess.Move, squares: list[chess.Square]) -> list[str]:
    after, names = before.copy(stack=False), []
    after.push(move)
    for square in squares:
        taken = before.piece_at(square) if square == move.to_square else None
        pieces = [each for each in (after.piece_at(square) or before.piece_at(square), taken) if each]
        kinds = [f"{chess.COLOR_NAMES[each.color]} {chess.piece_name(each.piece_type)}" for each in pieces]
        names.append(f"{' taking '.join(kinds)} on {chess.square_name(square)}" if kinds else chess.square_name(square))
    return names
