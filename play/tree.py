"""One position's search tree: PUCT, in which the network's value of a move stands as that move's first visit.

Values are on the scale of `oneply.board.values.to_values`, for the side that plays the move.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import chess
import numpy as np

from oneply.board.rules import DRAW, WIN, is_dead_draw, settled_moves
from oneply.board.tokens import snapshot
from oneply.play.network_player import Answer, NetworkOptions, Question, softmax

_PLY_DISCOUNT = 1e-4  # Each ply moves a proven result this far towards a draw, so shorter mates score higher.
_IDENTITY = slice(0, 10)  # A snapshot without its counters.
_DEFAULTS = NetworkOptions()

Ask = Callable[[chess.Board, list[chess.Move]], Question]


class Node:
    """A position, with the statistics of its moves. Each array has one entry for each of `moves`."""

    __slots__ = ("blocked", "children", "key", "means", "moves", "priors", "proven", "visits")

    def __init__(self, key: tuple[int, ...], moves: list[chess.Move], answer: Answer, options: NetworkOptions) -> None:
        self.key, self.moves = key, moves
        self.means = np.full(len(moves), DRAW) if answer.values is None else answer.values.astype(np.float64)
        policy = answer.policy_logits
        logits = self.means / options.value_temperature if policy is None else policy / options.policy_temperature
        self.priors = softmax(logits)
        self.visits = np.ones(len(moves))
        self.blocked = np.zeros(len(moves), bool)  # True while a move awaits the network, or if the caller excludes it.
        self.children: dict[int, Node] = {}
        self.proven: set[int] = set()  # Moves whose mean is exact.

    def select(self, cpuct: float) -> int | None:
        """The move with the highest PUCT score, or None if all are blocked."""
        exploration = cpuct * math.sqrt(self.visits.sum() - len(self.moves) + 1)
        scores = self.means + exploration * self.priors / self.visits
        scores[self.blocked] = -np.inf
        index = int(scores.argmax())
        return None if self.blocked[index] else index

    def prove(self, index: int, value: float) -> None:
        """Fixes the move's value, which visits no longer change."""
        self.means[index] = value
        self.proven.add(index)

    def result(self) -> float | None:
        """The position's exact value, once one move is known to win or all are known."""
        best = max((self.means[index] for index in self.proven), default=0.0)
        return float(best) if best > DRAW or len(self.proven) == len(self.moves) else None


class Leaf(NamedTuple):
    """A position that awaits the network, and the moves that lead to it."""

    path: list[tuple[Node, int]]
    key: tuple[int, ...]
    question: Question


class Tree:
    """The search from `board`, whose own evaluation is `answer`. `options` holds the search's constants."""

    def __init__(
        self, board: chess.Board, question: Question, answer: Answer, options: NetworkOptions = _DEFAULTS
    ) -> None:
        self._options = options
        self._board = board.copy(stack=min(max(board.halfmove_clock, 2), len(board.move_stack)))
        self.root = Node(snapshot(board)[_IDENTITY], question.moves, answer, self._options)
        self.distributions = answer.distributions
        self.simulations = self.evaluations = self.depth = 1
        earlier, seen = self._board.copy(), Counter[tuple[int, ...]]()
        while earlier.move_stack:
            earlier.pop()
            seen[snapshot(earlier)[_IDENTITY]] += 1
        self._stood_twice = {key for key, count in seen.items() if count + (key == self.root.key) >= 2}
        # Only true terminal moves are proven: a repetition that the opponent could merely claim is left to the search.
        for index in settled_moves(board, question.moves, "full"):
            self._prove_or_ask([(self.root, index)], lambda _, __: question)

    @property
    def is_decided(self) -> bool:
        """Whether more search is useless: a win is proven, or every move is."""
        allowed = np.flatnonzero(~self.root.blocked).tolist()
        proven = self.root.proven.intersection(allowed)
        return len(proven) == len(allowed) or any(self.root.means[index] > DRAW for index in proven)

    def descend(self, count: int, ask: Ask) -> list[Leaf]:
        """Runs up to `count` simulations, and returns those that wait for the network."""
        leaves = []
        for _ in range(count):
            path: list[tuple[Node, int]] = []
            node: Node | None = self.root
            while node and (index := node.select(self._options.cpuct)) is not None:
                path.append((node, index))
                node = None if index in node.proven else node.children.get(index)
            if node:  # A collision: all of this node's moves already await the network.
                break
            self.simulations, self.depth = self.simulations + 1, max(self.depth, len(path))
            if leaf := self._visit(path, ask):
                leaves.append(leaf)
        return leaves

    def _visit(self, path: list[tuple[Node, int]], ask: Ask) -> Leaf | None:
        for node, index in path:
            node.visits[index] += 1  # A virtual visit, which steers the rest of the batch to other leaves.
        (parent, last), leaf = path[-1], None
        if last not in parent.proven and (leaf := self._prove_or_ask(path, ask)):
            parent.blocked[last] = True
        if leaf is None:
            _back_up(path, float(parent.means[last]))
        return leaf

    def _prove_or_ask(self, path: list[tuple[Node, int]], ask: Ask) -> Leaf | None:
        """Proves the path's last move if the rules settle it, and otherwise returns the question for the network."""
        board, (parent, last), leaf = self._board, path[-1], None
        for node, index in path:
            board.push(node.moves[index])
        key, moves = snapshot(board)[_IDENTITY], list(board.generate_legal_moves())
        if not moves:
            parent.prove(last, WIN if board.is_check() else DRAW)
        elif is_dead_draw(board) or self._repeats(key, path):
            parent.prove(last, DRAW)
        else:
            leaf = Leaf(path, key, ask(board, moves))
        for _ in path:
            board.pop()
        return leaf

    def _repeats(self, key: tuple[int, ...], path: Sequence[tuple[Node, int]]) -> bool:
        """Threefold repetition in the game, or twofold within the tree, where either side could repeat again."""
        return key in self._stood_twice or any(node.key == key for node, _ in path[1:])

    def expand(self, leaf: Leaf, answer: Answer) -> None:
        """Adds the evaluated leaf to the tree, and backs up its value."""
        parent, index = leaf.path[-1]
        child = parent.children[index] = Node(leaf.key, leaf.question.moves, answer, self._options)
        parent.blocked[index], self.evaluations = False, self.evaluations + 1
        _back_up(leaf.path, 1 - float(child.means.max()))

    def preferences(self) -> np.ndarray:
        """Each root move's lower confidence bound. A proven win ranks above all of them, and a proven loss below."""
        root = self.root
        preferences = root.means - self._options.lcb_width / np.sqrt(root.visits)
        for index in root.proven:
            preferences[index] = root.means[index] + np.sign(root.means[index] - DRAW)
        return np.where(root.blocked, -np.inf, preferences)

    def line(self, index: int) -> list[chess.Move]:
        """The principal variation that starts with the root's move `index`."""
        node, moves = self.root, [self.root.moves[index]]
        while (child := node.children.get(index)) and child.visits.max() > 1:
            won = [each for each in child.proven if child.means[each] > DRAW]
            node, index = child, won[0] if won else int(child.visits.argmax())
            moves.append(node.moves[index])
        return moves

    def mate_in(self, index: int) -> int | None:
        """In moves, if the root's move `index` is proven to mate; negative if it is proven to get mated."""
        value = self.root.means[index]
        if index not in self.root.proven or value == DRAW:
            return None
        plies = round(min(value, 1 - value) / _PLY_DISCOUNT)
        return plies // 2 + 1 if value > DRAW else -(plies + 1) // 2


def _back_up(path: Sequence[tuple[Node, int]], value: float) -> None:
    """Averages a leaf's value into its path, and passes proven results up by minimax."""
    result = None
    for node, index in reversed(path):
        if result is not None:
            node.prove(index, 1 - result + _PLY_DISCOUNT * np.sign(result - DRAW))
        if index in node.proven:
            value, result = node.means[index], node.result()
        else:
            node.means[index] += (value - node.means[index]) / node.visits[index]
        value = 1 - value
