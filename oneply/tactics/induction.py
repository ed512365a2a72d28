"""The search for rules: a beam over conjunctions finds each one, and each must cover positions that none before did."""

import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse
from jaxtyping import Bool, Float, Int

_BEAM = 8
_COST_A_CONDITION = 0.03  # In divergence relative to random moves. It keeps idle conditions out.


@dataclasses.dataclass(frozen=True)
class Examples:
    holds: Bool[np.ndarray, "moves literals"]
    regrets: Float[np.ndarray, " moves"]
    owners: Int[np.ndarray, " moves"]  # Each move's position, in rising order.

    def fitting(self, clause: tuple[int, ...]) -> np.ndarray:
        return np.flatnonzero(self.holds[:, clause].all(axis=1))

    def without(self, rows: np.ndarray) -> "Examples":
        return Examples(*(np.delete(column, rows, axis=0) for column in (self.holds, self.regrets, self.owners)))


class _Hypothesis(NamedTuple):
    cost: float
    clause: tuple[int, ...]


def induce(examples: Examples, rules: int, length: int, coverage: float) -> Iterator[tuple[int, ...]]:
    """Up to `rules` clauses of up to `length` literals, which together match `coverage` of the positions.

    A clause's cost is its divergence as a share of random moves' in the positions that it matches. The plain
    divergence would favour positions that are already decided, where no move gives much away.
    """
    random = np.bincount(examples.owners, examples.regrets) / np.bincount(examples.owners)
    uncovered = np.ones(len(random), bool)
    for left in range(rules, 0, -1):
        missing = math.ceil(coverage * len(random)) - int((~uncovered).sum())
        if missing <= 0 or not (clause := _best_clause(examples, random, uncovered, -(-missing // left), length)):
            return
        uncovered[examples.owners[fitting := examples.fitting(clause)]] = False
        examples = examples.without(fitting)  # So that the next rule cannot live off this one's moves.
        yield clause


def _best_clause(
    examples: Examples, random: np.ndarray, uncovered: np.ndarray, needed: int, length: int
) -> tuple[int, ...]:
    beam, best = [_Hypothesis(np.inf, ())], _Hypothesis(np.inf, ())
    for _ in range(length):
        # Clauses with the same cost fit the same moves, and would fill the beam with one idea.
        found = {
            round(each.cost, 6): each
            for parent in reversed(beam)
            for each in _extensions(examples, parent.clause, random, uncovered, needed)
        }
        beam = sorted(found.values())[:_BEAM]
        best = min([best, *beam])
    return best.clause


def _extensions(
    examples: Examples, clause: tuple[int, ...], random: np.ndarray, uncovered: np.ndarray, needed: int
) -> list[_Hypothesis]:
    rows = examples.fitting(clause)
    positions, places = np.unique(examples.owners[rows], return_inverse=True)
    holds = examples.holds[rows].astype(np.float32)
    counts, regrets = (
        scipy.sparse.csr_array((weights.astype(np.float32), (places, np.arange(len(rows))))) @ holds
        for weights in (np.ones(len(rows)), examples.regrets[rows])
    )
    matched = counts > 0
    costs = (regrets / np.maximum(counts, 1)).sum(axis=0) / np.maximum(random[positions] @ matched, 1e-9)
    costs += _COST_A_CONDITION * (len(clause) + 1)
    allowed = np.flatnonzero(matched[uncovered[positions]].sum(axis=0) >= needed).tolist()
    return [
        _Hypothesis(float(costs[literal]), (*clause, literal)) for literal in reversed(allowed) if literal not in clause
    ]
