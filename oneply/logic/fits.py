"""From a grounder's atoms to the moves that rules fit."""

from collections import defaultdict

import chess

from oneply.core.errors import OneplyError
from oneply.logic import grounder
from oneply.logic.rules import RuleSet

# For each tactic that fits, each move that it suggests, with the squares that it names.
Fits = dict[str, dict[chess.Move, list[chess.Square]]]


def fit_trusted_rules(rules: RuleSet, board: chess.Board, only: chess.Move | None = None) -> Fits:
    """In this process, which saves the start of another but sets no limits. It is for the rules that we ship."""
    return fits_of(rules, board, grounder.ground(request_for(rules), board.fen(), only.uci() if only else None) or [])


def request_for(rules: RuleSet) -> dict[str, object]:
    return {"program": rules.program, "shown": rules.tactics, "facts": rules.facts}


def fits_of(rules: RuleSet, board: chess.Board, atoms: list[str]) -> Fits:
    legal = {move.uci(): move for move in board.legal_moves}
    fits: Fits = defaultdict(dict)
    for atom in sorted(atoms):
        name, _, arguments = atom[:-1].partition("(")
        move, *others = arguments.split(",")
        if move not in legal:
            raise OneplyError(
                f"In {rules.where}, the first argument of `{name}` is {move[:40]}, which is not a move.\n"
                "Put the move first, or keep helpers out by listing the tactics as `#show name/arity.`"
            )
        squares = fits[name].setdefault(legal[move], [])
        for square in (chess.parse_square(each) for each in others if each in chess.SQUARE_NAMES):
            squares += [square] * (square not in squares)
    return dict(fits)
