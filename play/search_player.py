"""The yardstick: a model with a tree search on top. Leaves go to the network in batches, from every game at once."""

from collections.abc import Callable, Sequence

import chess
import numpy as np

from oneply.board.context import Situation
from oneply.board.values import value_to_probability
from oneply.play.network_player import CERTAIN, NetworkPlayer
from oneply.play.player import Evaluation, legal_moves
from oneply.play.tree import Tree

_MOST_LEAVES_AT_ONCE = 8
_NODES_IN_MEMORY = 50_000


class SearchPlayer(NetworkPlayer):
    """Spends up to `options.search` evaluations on a move."""

    @property
    def batch_size(self) -> int:
        return max(min(64, _NODES_IN_MEMORY // self.options.search), 1)

    def evaluate_in(
        self, boards: Sequence[chess.Board], situations: Sequence[Situation | None], *, distributions: bool = True
    ) -> list[Evaluation]:
        trees = self.plant(boards)
        self.grow(trees)
        return list(map(self.conclude, trees))

    def plant(self, boards: Sequence[chess.Board]) -> list[Tree]:
        """A tree for each board, with only its root evaluated."""
        questions = [self.question(board, legal_moves(board)) for board in boards]
        return [
            Tree(*root, self.options)
            for root in zip(boards, questions, self.answer(questions, distributions=True), strict=True)
        ]

    def grow(self, trees: Sequence[Tree], should_stop: Callable[[], bool] = lambda: False) -> None:
        """Searches until the budget is spent or `should_stop`. A tree grows the same whichever others grow with it."""
        budget = self.options.search
        while (
            growing := [each for each in trees if each.simulations < budget and not each.is_decided]
        ) and not should_stop():
            leaves = [(tree, leaf) for tree in growing for leaf in tree.descend(_at_once(tree, budget), self.question)]
            for (tree, leaf), answer in zip(leaves, self.answer([leaf.question for _, leaf in leaves]), strict=True):
                tree.expand(leaf, answer)

    def conclude(self, tree: Tree) -> Evaluation:
        """The root's moves as the search now ranks them."""
        share = self.model.config.mate_share
        if tree.distributions is None:  # A policy has no values but those that the rules gave.
            root = tree.root
            logits = np.log(root.visits - 1 + root.priors.clip(1e-30))
            return Evaluation(root.moves, logits + CERTAIN * (tree.preferences() - root.means).round())
        preferences, chances = tree.preferences(), value_to_probability(tree.root.means, share)
        order = np.argsort(-preferences, kind="stable")
        measured = chances.copy()
        chances[order] = np.minimum.accumulate(chances[order])  # So that chances fall with rank, whatever the visits.
        return Evaluation(tree.root.moves, preferences, chances, tree.distributions, share, capped=chances < measured)


def _at_once(tree: Tree, budget: int) -> int:
    """Leaves chosen together cannot learn from each other, which matters most while the tree is small."""
    return min(tree.simulations // 8 + 1, _MOST_LEAVES_AT_ONCE, budget - tree.simulations)
