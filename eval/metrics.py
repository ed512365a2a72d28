"""How closely a player agrees with labelled action values."""

import dataclasses
import functools
import heapq
import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, overload

import chess
import numpy as np

from oneply.board.tokens import ACTIONS, encode_fens, encode_moves, identity_hashes
from oneply.board.values import to_bins, to_values, win_probability
from oneply.core.errors import OneplyError, log, require_positive
from oneply.core.progress import progress
from oneply.datasets.positions import Positions
from oneply.datasets.tables import write_table
from oneply.eval.calibration import calibration_error, draw_reliability
from oneply.eval.contrast import (
    SHOWN,
    Contrasted,
    Disagreement,
    Players,
    Samples,
    for_each_player,
    paired_mean,
    widest,
)
from oneply.eval.groups import BestMove, Groups, by_group, groups_of
from oneply.eval.labelled_positions import each_position, is_complete, read_test_positions
from oneply.eval.mistakes import BLUNDER
from oneply.eval.resumption import remembered
from oneply.eval.statistics import Mean, Tally, mean_of, paired_accuracy
from oneply.eval.tested_on import TestSet, describe_test_set
from oneply.play.player import Evaluation, Player
from oneply.play.spec import AnyPlayer
from oneply.storage.places import Location

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_REGRET = operator.attrgetter("regret")


@dataclasses.dataclass(frozen=True, slots=True)
class PositionOutcome:
    """The figures of `Metrics`, for one position."""

    fen: str
    moves: int  # How many are legal.
    played: str  # The player's first choice, in UCI.
    best: str  # A move with the best label: the one played, if that ties for it.
    regret: float
    kendall_tau: float | None
    mean_absolute_error: float | None
    log_loss: float | None
    value: float | None  # The win probability that the player gives its first choice.
    label: float  # That move's label.
    best_value: float | None  # The win probability that the player gives `best`.
    best_rank: int | None  # Among its choices, from 1. None if it names only another move.
    groups: Groups | None = None  # By the labels alone, and so the same for every player.


@dataclasses.dataclass(frozen=True)
class GroupFigures:
    positions: int
    regret: float
    interval: tuple[float, float] | None  # Of the regret.
    action_accuracy: float
    blunder_rate: float

    @classmethod
    def of(cls, outcomes: Sequence[PositionOutcome]) -> "GroupFigures":
        regrets = np.array([each.regret for each in outcomes])
        mean = mean_of(regrets.tolist(), [1] * len(regrets))
        assert mean
        return cls(
            len(regrets), mean.mean, mean.interval, float(np.mean(regrets == 0)), float(np.mean(_blunders(outcomes)))
        )


@dataclasses.dataclass(frozen=True)
class Metrics(Contrasted):
    """A figure is None where the player has nothing to compare, such as a value or a distribution."""

    positions: int
    action_accuracy: float  # How often the player's first choice has the best label, alone or tied.
    regret: float  # The win probability that its first choice gives away.
    blunder_rate: float  # How often that is as much as a review calls a blunder.
    kendall_tau: float | None  # Tau-b, averaged over the positions where it is defined.
    mean_absolute_error: float | None  # Of win probabilities, over action values.
    log_loss: float | None  # In bits, of the label's bin, over action values.
    bias: float | None  # The first choice's value less its label, on average. Above 0 the player is too hopeful.
    calibration_error: float | None  # The same within each tenth of the values, without its sign.
    skipped: dict[str, int]  # Positions, or rows of a table, by reason.
    player: dict[str, object]
    intervals: dict[str, tuple[float, float] | None]  # By the figure's name.
    by: dict[str, dict[str, GroupFigures]] = dataclasses.field(repr=False)  # By the fields of `Groups`.
    worst: list[PositionOutcome] = dataclasses.field(repr=False)
    outcomes: list[PositionOutcome] = dataclasses.field(repr=False)
    test_set: TestSet | None = None  # None for positions that came from no file.


def kendall_tau(first: np.ndarray, second: np.ndarray) -> float | None:
    """Tau-b, or None if either side ranks all moves alike. SciPy's is far slower on a few dozen values."""
    one, other = (np.sign(values[:, None] - values).ravel() for values in (first.astype(float), second.astype(float)))
    pairs = np.sqrt((one @ one) * (other @ other))
    return float(one @ other / pairs) if pairs else None


@overload
def measure_player(player: AnyPlayer, data: Location, *, limit: int | None = None) -> Metrics: ...
@overload
def measure_player(player: Players, data: Location, *, limit: int | None = None) -> list[Metrics]: ...
def measure_player(player: AnyPlayer | Players, data: Location, *, limit: int | None = None) -> Metrics | list[Metrics]:
    """Compares a player with labelled action values.

    Args:
        player: A player, a model, or a spec such as "default" or "stockfish:depth=4". A list gives a list of reports.
        data: A dataset, whose test split is used; labels as CSV, Parquet or `.bag`; or DeepMind's `chessbench:test`.
        limit: Only the first so many positions.

    Returns:
        Action accuracy, regret, blunder rate, Kendall's tau, mean absolute error, log loss, bias and calibration error,
        their `intervals`, the figures `by` group, the `worst` positions, and each position's outcome.

    Example:
        print(oneply.measure_player("default", "data/fast").regret)
    """
    require_positive(limit=limit)
    total, read_blocks, bad_rows = read_test_positions(data)

    def score(loaded: Player) -> Metrics:
        found = measure(loaded, read_blocks(), min(total, limit or total), grouped=True)
        hashes = identity_hashes(encode_fens([each.fen for each in found.outcomes]))
        test_set = describe_test_set(loaded, data, hashes)
        return dataclasses.replace(found, skipped=bad_rows | found.skipped, test_set=test_set)

    return for_each_player(player, ("metrics", data), score, _contrast)


def measure(player: Player, blocks: Iterable[Positions], total: int | None = None, *, grouped: bool = False) -> Metrics:
    outcomes: list[PositionOutcome] = []
    best_moves: list[BestMove] = []
    labelled, incomplete = itertools.islice(each_position(blocks), total), 0
    with progress("Measuring", total) as bar:
        while batch := list(itertools.islice(labelled, player.batch_size)):
            complete = [(board, labels) for board, labels in batch if is_complete(board, labels)]
            incomplete += len(batch) - len(complete)
            asked = [(board.fen(), labels) for board, labels in complete]
            found = remembered([player], asked, functools.partial(_compare_all, player, complete))
            outcomes += [
                PositionOutcome(fen, len(labels), **each) for (fen, labels), each in zip(asked, found, strict=True)
            ]
            best_moves += [_best_move(*each) for each in asked if grouped]
            bar.advance(len(batch))
    if not outcomes:
        raise OneplyError("No position has a label for every legal move. Use a test file, not one training shard.")
    if incomplete:
        log.warning("%d positions lack a label for some legal move, and were left out.", incomplete)
    if grouped:
        groups = zip(outcomes, groups_of(best_moves), strict=True)
        outcomes = [dataclasses.replace(outcome, groups=own) for outcome, own in groups]
    return _summed_up(outcomes, {"unlabelled move": incomplete} if incomplete else {}, player)


def _best_move(fen: str, labels: dict[int, int]) -> BestMove:
    best = max(sorted(labels), key=labels.__getitem__)
    return BestMove(fen, ACTIONS[best], float(win_probability(np.array(labels[best]))))


def _summed_up(outcomes: list[PositionOutcome], skipped: dict[str, int], player: Player) -> Metrics:
    tallies = {name: Tally.of(results) for name, results in _shares(outcomes).items()}
    means: dict[str, Mean | None] = {name: Mean(each.accuracy, each.interval) for name, each in tallies.items()}
    means |= {name: mean_of(*samples) for name, samples in _samples(outcomes).items()}
    figures: dict[str, Any] = {name: each.mean if each else None for name, each in means.items()}
    grouped = by_group((each.groups, each) for each in outcomes if each.groups)
    return Metrics(
        positions=len(outcomes),
        **figures,
        calibration_error=calibration_error(_values_and_labels(outcomes)),
        skipped=skipped,
        player=player.describe(),
        intervals={name: each.interval if each else None for name, each in means.items()},
        by={name: {group: GroupFigures.of(own) for group, own in groups.items()} for name, groups in grouped.items()},
        worst=heapq.nlargest(SHOWN, (each for each in outcomes if each.regret), key=_REGRET),
        outcomes=outcomes,
    )


def _contrast(report: Metrics, first: Metrics) -> Contrasted:
    ours, theirs = report.outcomes, first.outcomes
    difference: dict[str, Mean | None] = {
        name: paired_accuracy(results, _shares(theirs)[name]) for name, results in _shares(ours).items()
    }
    difference |= {name: paired_mean(samples, _samples(theirs)[name]) for name, samples in _samples(ours).items()}
    pairs = list(zip(ours, theirs, strict=True))
    gaps = by_group((one.groups, one.regret - other.regret) for one, other in pairs if one.groups)
    means = {
        grouping: {name: mean for name, own in groups.items() if (mean := mean_of(own, [1] * len(own)))}
        for grouping, groups in gaps.items()
    }
    apart = (
        Disagreement(one.fen, one.played, other.played, min(one, other, key=_REGRET).best, other.regret - one.regret)
        for one, other in pairs
    )
    return Contrasted(difference=difference, difference_by=means, disagreements=widest(apart))


def _blunders(outcomes: Sequence[PositionOutcome]) -> list[bool]:
    return [each.regret >= BLUNDER.loss for each in outcomes]


def _shares(outcomes: Sequence[PositionOutcome]) -> dict[str, list[bool]]:
    """Each position's result, for each figure that is a share of them."""
    return {"action_accuracy": [each.regret == 0 for each in outcomes], "blunder_rate": _blunders(outcomes)}


def _values_and_labels(outcomes: Sequence[PositionOutcome]) -> np.ndarray:
    return np.array([(each.value, each.label) for each in outcomes if each.value is not None]).reshape(-1, 2)


def reliability_figure(reports: Iterable[Metrics]) -> "Figure | None":
    return draw_reliability({str(each.player["name"]): _values_and_labels(each.outcomes) for each in reports})


def _samples(outcomes: Sequence[PositionOutcome]) -> dict[str, Samples]:
    """Each position's value and weight, for each figure that is a mean."""
    evenly, by_moves = [1] * len(outcomes), [each.moves for each in outcomes]
    weights = {"regret": evenly, "kendall_tau": evenly, "mean_absolute_error": by_moves, "log_loss": by_moves}
    samples: dict[str, Samples] = {
        name: ([getattr(each, name) for each in outcomes], weights[name]) for name in weights
    }
    return samples | {"bias": ([None if each.value is None else each.value - each.label for each in outcomes], evenly)}


def write_position_outcomes(reports: Iterable[Metrics], to: Location) -> None:
    *columns, _ = (field.name for field in dataclasses.fields(PositionOutcome))
    cells = operator.attrgetter(*columns, *(f"groups.{name}" for name in Groups.__struct_fields__))
    rows = ([r.player["name"], *cells(each)] for r in reports for each in r.outcomes)
    write_table(to, ["player", *columns, *Groups.__struct_fields__], rows)


def _compare_all(player: Player, batch: list[tuple[chess.Board, dict[int, int]]]) -> list[dict[str, Any]]:
    return list(map(_compare, player.evaluate([board for board, _ in batch]), [labels for _, labels in batch]))


def _compare(evaluation: Evaluation, labels: dict[int, int]) -> dict[str, Any]:
    """The fields of a `PositionOutcome` that depend on the player."""
    actions = encode_moves(evaluation.moves).tolist()
    if sorted(actions) != sorted(labels):
        raise OneplyError("A player's evaluation must hold every legal move once. Use list(board.legal_moves).")
    scores = np.array([labels[action] for action in actions])
    truth, ranking, values = win_probability(scores), evaluation.ranking(), evaluation.win_probabilities
    played = ranking[0]
    regret = float(truth.max() - truth[played])
    best = max(ranking, key=scores.__getitem__) if regret else played
    ranks_all, log_loss = not evaluation.is_only_a_choice, None
    if evaluation.distributions is not None:
        bins = to_bins(to_values(scores, evaluation.mate_share), evaluation.distributions.shape[1])
        log_loss = float(-np.log2(np.maximum(evaluation.distributions[np.arange(len(bins)), bins], 1e-30)).mean())
    return {
        "played": evaluation.moves[played].uci(),
        "best": evaluation.moves[best].uci(),
        "regret": regret,
        "kendall_tau": kendall_tau(evaluation.preferences, truth) if ranks_all else None,
        "mean_absolute_error": None if values is None else float(np.abs(values - truth).mean()),
        "log_loss": log_loss,
        "value": None if values is None else float(values[played]),
        "label": float(truth[played]),
        "best_value": None if values is None else float(values[best]),
        "best_rank": ranking.index(best) + 1 if ranks_all or best == played else None,
    }
