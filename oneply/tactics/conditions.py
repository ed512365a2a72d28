"""The language that rules are learned in: every way to join a relation to a description of a piece, or to deny it.

In each body, M is the move, F and T are its origin and target, and X is some other square.
"""

import dataclasses
import itertools
import re
from collections.abc import Sequence

import chess

_KINDS = [chess.piece_name(kind) for kind in chess.PIECE_TYPES]

# The position that X is described in, the relation, and its sentence when it holds and when it does not.
_RELATIONS = [
    ("now", "captures(M, X)", "takes {}", "does not take {}"),
    ("M", "attacks(M, T, X)", "attacks {}", "does not attack {}"),
    ("M", "defends(M, T, X)", "defends {}", "does not defend {}"),
    ("now", "attacks(now, X, F)", "moves a piece attacked by {}", "does not move a piece attacked by {}"),
    ("M", "attacks(M, X, T)", "lands under attack from {}", "does not land under attack from {}"),
    ("M", "behind(M, T, _, X), theirs(M, X)", "aims through a piece at {}", "does not aim through a piece at {}"),
    ("M", "ours(M, X)", "leaves us with {}", "does not leave us with {}"),
    ("M", "theirs(M, X)", "leaves them with {}", "does not leave them with {}"),
]
_COMPARISONS = [(">", "more than"), ("=", "as much as"), (">=", "at least as much as"), ("<", "less than")]
_DESCRIPTIONS = [
    ("", "a piece"),
    *((f"piece(P, X, _, {kind})", f"a {kind}") for kind in _KINDS),
    ("loose(P, X)", "an undefended piece"),
    ("en_prise(P, X)", "a piece en prise"),
    ("en_prise(P, X), value(P, X, V), V > 1", "more than a pawn en prise"),
    ("value(P, X, V), V > 1", "more than a pawn"),
    *(
        (f"value(P, X, V), value(now, F, W), V {sign} W", f"a piece worth {words} the one that moves")
        for sign, words in _COMPARISONS
    ),
]
_OF_THE_MOVE = [
    ("mates(M)", "mates", "does not mate"),
    ("checks(M)", "gives check", "does not give check"),
    ("promotes(M, queen)", "makes a queen", "does not make a queen"),
    ("en_prise(now, F)", "moves a piece that was en prise", "does not move a piece that was en prise"),
    ("en_prise(M, T)", "lands en prise", "does not land en prise"),
    ("loose(M, T)", "lands undefended", "lands defended"),
    *((f"piece(now, F, us, {kind})", f"is a {kind} move", f"is not a {kind} move") for kind in _KINDS),
]


@dataclasses.dataclass(frozen=True)
class Condition:
    body: str
    holds: str
    fails: str


CONDITIONS = [Condition(*each) for each in _OF_THE_MOVE] + [
    Condition(
        ", ".join(filter(None, [relation, test.replace("P,", f"{when},")])), holds.format(noun), fails.format(noun)
    )
    for (when, relation, holds, fails), (test, noun) in itertools.product(_RELATIONS, _DESCRIPTIONS)
]

# A literal is a condition's index, or that index plus the number of conditions for its denial.
Clause = Sequence[int]


def as_logic(name: str, clause: Clause) -> str:
    """The head names the piece that moves, and each piece that a condition asks for."""
    bodies, involved = [], ["M", "T"]
    for number, literal in enumerate(clause, 1):
        denied, index = divmod(literal, len(CONDITIONS))
        body, other = re.sub(r"\b([XVW])\b", rf"\g<1>{number}", CONDITIONS[index].body), f"X{number}"
        if other not in body:
            bodies.append(f"not {body}" if denied else body)
        elif denied:
            bodies.append(f"#count {{ {other} : {body} }} = 0")
        else:
            bodies.append(body)
            involved.append(other)
    return ",\n    ".join([f"{name}({', '.join(involved)}) :- move(M, F, T)", *bodies]) + "."


def as_english(clause: Clause) -> str:
    literals = (divmod(literal, len(CONDITIONS)) for literal in clause)
    *first, last = (CONDITIONS[index].fails if denied else CONDITIONS[index].holds for denied, index in literals)
    return f"Play a move that {', '.join(first)}{', and ' if first else ''}{last}."


def probing_rules() -> str:
    """A rule `cN` for each condition N."""
    return "\n".join(f"c{index}(M) :- move(M, F, T), {each.body}." for index, each in enumerate(CONDITIONS))
