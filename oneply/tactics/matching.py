"""Which rules fit which moves."""

import concurrent.futures
import functools
import itertools
import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence

import chess

from oneply.core.cores import usable_cores
from oneply.core.errors import OneplyError
from oneply.eval.resumption import remembered
from oneply.tactics import grounder
from oneply.tactics.rules import RuleSet

_POSITIONS_A_PROCESS = 100

# For each tactic that fits, each move that it suggests, with the squares that it names.
Fits = dict[str, dict[chess.Move, list[chess.Square]]]


def fit_rules(rules: RuleSet, boards: Sequence[chess.Board], only: Sequence[chess.Move] = ()) -> Iterator[Fits]:
    """`only` may name one move for each board. The rules then see no other, which is far faster."""
    positions = list(itertools.zip_longest((board.fen() for board in boards), map(chess.Move.uci, only)))
    at_once = _POSITIONS_A_PROCESS * usable_cores()
    for start in range(0, len(boards), at_once):
        batch = slice(start, start + at_once)
        work = functools.partial(_ground_on_every_core, rules, positions[batch])
        answers = remembered([], [rules, positions[batch]], work)
        for board, atoms in zip(boards[batch], answers, strict=True):
            yield _fits(rules, board, atoms)


def fit_trusted_rules(rules: RuleSet, board: chess.Board) -> Fits:
    """In this process, which saves the start of another but sets no limits. It is for the rules that we ship."""
    return _fits(rules, board, grounder.ground(_request(rules), board.fen(), None) or [])


def _request(rules: RuleSet) -> dict[str, object]:
    return {"program": rules.program, "shown": rules.tactics, "facts": rules.facts}


def _ground_on_every_core(rules: RuleSet, positions: list[tuple[str, str | None]]) -> list[list[str]]:
    shares = [
        positions[start : start + _POSITIONS_A_PROCESS] for start in range(0, len(positions), _POSITIONS_A_PROCESS)
    ]
    with concurrent.futures.ThreadPoolExecutor(len(shares)) as pool:
        return [atoms for answers in pool.map(functools.partial(_ground, rules), shares) for atoms in answers]


def _ground(rules: RuleSet, positions: list[tuple[str, str | None]]) -> list[list[str]]:
    request_text = json.dumps(_request(rules) | {"positions": positions, "seconds": grounder.SECONDS_A_POSITION})
    done = subprocess.run(
        [sys.executable, "-Pm", grounder.__name__], input=request_text, capture_output=True, text=True
    )
    answers = done.stdout.splitlines()
    if done.returncode == grounder.UNDECIDED:
        raise OneplyError(f"The rules of {rules.where} have no single answer. Let no rule depend on its own negation.")
    if done.returncode > 0 and not re.search("MemoryError|bad_alloc|allocate memory", done.stderr):
        raise OneplyError(f"The rules of {rules.where} could not be run: {done.stderr.strip().rpartition(chr(10))[2]}")
    if done.returncode:
        culprit, _ = positions[min(len(answers), len(positions) - 1)]
        raise OneplyError(
            f"The rules of {rules.where} were stopped: they needed over {grounder.SECONDS_A_POSITION} s, "
            f"{grounder.MEMORY_BYTES >> 30} GB or {grounder.MOST_FITS:,} answers in {culprit}.\n"
            "Look for a rule that counts without end, or whose conditions share no variable."
        )
    return list(map(json.loads, answers))


def _fits(rules: RuleSet, board: chess.Board, atoms: list[str]) -> Fits:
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
