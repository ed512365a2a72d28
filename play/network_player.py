"""The searchless player: one look at each legal move, and no engine."""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple

import chess
import msgspec
import numpy as np
from msgspec import Meta

from oneply.board.context import RATINGS, Situation, encode_context, recent_squares
from oneply.board.rules import WIN, Rules, settled_moves
from oneply.board.tokens import Snapshot, encode_moves, encode_snapshots, snapshot
from oneply.board.values import value_to_probability
from oneply.core.errors import OneplyError
from oneply.model.config import FOREIGN, Dtype
from oneply.model.scorer import Prediction, Scorer
from oneply.model.spec import WeightsOptions
from oneply.play.player import AnyBoards, Evaluation, Player, as_boards, chance_for, choose_move, legal_moves

CERTAIN = 1e6  # A preference that no temperature overturns.
MAX_SEARCH = 100_000
_USUAL_RATING = 1500


class NetworkOptions(WeightsOptions, frozen=True):
    rules: Rules = "full"
    temperature: Annotated[float, Meta(ge=0, le=1000)] | None = None  # 1 for a rated model, and 0 for others.
    seed: Annotated[int, Meta(ge=0)] = 0
    elo: Annotated[int, Meta(ge=RATINGS[0], le=RATINGS[-1])] | None = None
    search: Annotated[int, Meta(ge=0, le=MAX_SEARCH)] = 0  # Positions evaluated for a move. 0 and 1 are searchless.
    cpuct: Annotated[float, Meta(ge=0, le=1000)] = 0.5  # PUCT's weight on exploration.
    policy_temperature: Annotated[float, Meta(ge=0.001, le=1000)] = 2.0  # Flattens the priors that a policy gives.
    value_temperature: Annotated[float, Meta(ge=0.001, le=1000)] = 0.05  # The same, where values give the priors.
    lcb_width: Annotated[float, Meta(ge=0, le=0.4)] = 0.06  # A move is chosen by mean - lcb_width / sqrt(visits).
    dtype: Dtype = "float32"  # On every machine, so that all choose the same moves.


class Question(NamedTuple):
    """All that the network is asked about a board, so that the board may move on."""

    moves: list[chess.Move]
    snapshots: list[Snapshot]  # The position; or, for a state-value model, the one after each move.
    context: list[int] | None


class Answer(NamedTuple):
    """None for whatever the model does not predict."""

    values: np.ndarray | None
    distributions: np.ndarray | None
    policy_logits: np.ndarray | None


class NetworkPlayer(Player):
    def __init__(self, name: str, model: Scorer, options: NetworkOptions) -> None:
        rated = model.config.rated
        if options.elo and not rated:
            raise OneplyError(f"{name} has no rating to set. Use human:elo={options.elo}.")
        elo = (options.elo or int(str(model.provenance.get("rating", _USUAL_RATING)))) if rated else None
        temperature = float(rated) if options.temperature is None else options.temperature
        self.name, self.model, self.asked = name, model, options
        self.takes_any_rating = rated and not options.elo and options.search < 2
        self.options = msgspec.structs.replace(options, elo=elo, temperature=temperature)
        self._rng = np.random.default_rng(options.seed)

    @property
    def batch_size(self) -> int:
        return self.model.batch_size

    def evaluate(self, boards: AnyBoards) -> list[Evaluation]:
        return self.evaluate_in(as_boards(boards), [None] * len(boards))

    def evaluate_in(
        self, boards: Sequence[chess.Board], situations: Sequence[Situation | None], *, distributions: bool = True
    ) -> list[Evaluation]:
        """A rated model plays each board in its situation, if there is one, and otherwise at its own rating."""
        questions = list(map(self.question, boards, map(legal_moves, boards), situations))
        answers = self._ask(questions, distributions)
        # The rules are applied while the device works. People miss mates, and so a rated model has no rules.
        settled = [
            {} if self.model.config.rated else settled_moves(board, question.moves, self.options.rules)
            for board, question in zip(boards, questions, strict=True)
        ]
        return list(map(self._evaluation, questions, answers(), settled))

    def play(self, boards: AnyBoards) -> list[chess.Move]:
        boards = as_boards(boards)
        return list(map(self.choose, self.evaluate_in(boards, [None] * len(boards), distributions=False), boards))

    def choose(self, evaluation: Evaluation, board: chess.Board | None = None) -> chess.Move:
        temperature = self.options.temperature or 0
        rng = chance_for(board, self.options.seed, self._rng) if board and temperature else self._rng
        return choose_move(evaluation, temperature, rng)

    def question(self, board: chess.Board, moves: list[chess.Move], situation: Situation | None = None) -> Question:
        if self.model.config.target == "state_value":
            return Question(moves, [_after(board, move) for move in moves], None)
        elo = self.options.elo
        context = encode_context(situation or Situation(elo, elo), recent_squares(board)) if elo else None
        return Question(moves, [snapshot(board)], context)

    def answer(self, questions: Sequence[Question], *, distributions: bool = False) -> list[Answer]:
        return self._ask(questions, distributions)()

    def _ask(self, questions: Sequence[Question], distributions: bool) -> Callable[[], list[Answer]]:
        config = self.model.config
        boards = encode_snapshots([each for question in questions for each in question.snapshots])
        if config.target == "state_value":
            actions = [np.zeros(1, np.int16)] * len(boards)
        else:
            actions = [encode_moves(question.moves) for question in questions]
        context = np.array([question.context for question in questions], np.int16) if config.rated else None
        collect = self.model.launch(boards, actions, context, self.options.dtype, distributions=distributions)

        def answers() -> list[Answer]:
            predictions = iter(collect())
            if config.target == "state_value":
                return [_from_successors([next(predictions) for _ in each.moves]) for each in questions]
            if config.target == "behavioral_cloning":
                return [Answer(None, None, each.policy_logits) for each in predictions]
            return [Answer(p.values, p.distributions, p.policy_logits if config.policy else None) for p in predictions]

        return answers

    def _evaluation(self, question: Question, answer: Answer, settled: dict[int, float]) -> Evaluation:
        moves, config = question.moves, self.model.config
        if answer.values is None:
            assert answer.policy_logits is not None
            logits = answer.policy_logits.astype(np.float64)
            logits[[index for index, result in settled.items() if result == WIN]] = CERTAIN  # A draw has no logit.
            return Evaluation(moves, logits, move_probabilities=softmax(logits))
        values = answer.values.astype(np.float64)
        for index, result in settled.items():
            values[index] = CERTAIN if result == WIN else result
        share = config.mate_share
        return Evaluation(moves, values, value_to_probability(values, share), answer.distributions, share)

    def describe(self) -> dict[str, object]:
        step = {
            "step": self.model.provenance.get("step"),
            "weights": "averaged" if self.model.provenance.get("averaged") else "raw",
        }
        config = None if self.model.config.network == FOREIGN else msgspec.to_builtins(self.model.config)
        model = {"weights_sha256": self.model.sha256, "model": config}
        rules = "full" if self.options.search > 1 else None if self.model.config.rated else self.options.rules
        return {"name": self.name} | msgspec.to_builtins(self.options) | {"rules": rules} | step | model


def _from_successors(predictions: Sequence[Prediction]) -> Answer:
    """The position after a move is the opponent's to play, so its value is turned round."""
    spread = [each.distributions[:, ::-1] for each in predictions if each.distributions is not None]
    return Answer(1 - np.concatenate([p.values for p in predictions]), np.concatenate(spread) if spread else None, None)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max())
    return weights / weights.sum()


def _after(board: chess.Board, move: chess.Move) -> Snapshot:
    board.push(move)
    successor = snapshot(board)
    board.pop()
    return successor
