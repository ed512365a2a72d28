"""Which rules fit which moves, in processes whose limits stop a rule that runs away."""

import concurrent.futures
import functools
import itertools
import json
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence

import chess

from oneply.core.cores import usable_cores
from oneply.core.errors import OneplyError
from oneply.eval.resumption import remembered
from oneply.logic import grounder
from oneply.logic.fits import Fits, fits_of, request_for
from oneply.logic.rules import RuleSet

_POSITIONS_A_PROCESS = 100


def fit_rules(rules: RuleSet, boards: Sequence[chess.Board], only: Sequence[chess.Move] = ()) -> Iterator[Fits]:
    """`only` may name one move for each board. The rules then see no other, which is far faster."""
    positions = list(itertools.zip_longest((board.fen() for board in boards), map(chess.Move.uci, only)))
    at_once = _POSITIONS_A_PROCESS * usable_cores()
    for start in range(0, len(boards), at_once):
        batch = slice(start, start + at_once)
        work = functools.partial(_ground_on_every_core, rules, positions[batch])
        answers = remembered([], [rules, positions[batch]], work)
        for board, atoms in zip(boards[batch], answers, strict=True):
            yield fits_of(rules, board, atoms)


def _ground_on_every_core(rules: RuleSet, positions: list[tuple[str, str | None]]) -> list[list[str]]:
    shares = [
        positions[start : start + _POSITIONS_A_PROCESS] for start in range(0, len(positions), _POSITIONS_A_PROCESS)
    ]
    with concurrent.futures.ThreadPoolExecutor(len(shares)) as pool:
        return [atoms for answers in pool.map(functools.partial(_ground, rules), shares) for atoms in answers]


def _ground(rules: RuleSet, positions: list[tuple[str, str | None]]) -> list[list[str]]:
    request_text = json.dumps(request_for(rules) | {"positions": positions, "seconds": grounder.SECONDS_A_POSITION})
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
