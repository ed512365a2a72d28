"""How closely a player agrees with labelled action values."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import chess
import numpy as np

from oneply.board.tokens import decode_fen, encode_fens, encode_moves, identity_hashes
from oneply.board.values import to_bins, to_values, win_probability
from oneply.core.errors import OneplyError, log, require_positive
from oneply.core.progress import progress
from oneply.datasets.dataset import Data, open_data
from oneply.datasets.label_rows import is_table
from oneply.datasets.labels import MAX_ACTION_VALUES, load_test_labels
from oneply.datasets.positions import Positions
from oneply.datasets.tables import write_table
from oneply.eval.calibration import calibration_error, draw_reliability
from oneply.eval.resumption import remembered, resumable
from oneply.eval.statistics import Tally, mean_of
from oneply.eval.tested_on import TestSet, describe_test_set
from oneply.play.player import Evaluation, Player
from oneply.play.spec import AnyPlayer, playing
from oneply.storage.files import chessbench_url
from oneply.storage.places import Location
from oneply.storage.web import download


class PositionOutcome(NamedTuple):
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


@dataclasses.dataclass(frozen=True)
class Metrics:
    """A figure is None where the player has nothing to compare, such as a value or a distribution."""

    positions: int
    action_accuracy: float  # How often the player's first choice has the best label, alone or tied.
    regret: float  # The win probability that its first choice gives away.
    kendall_tau: float | None  # Tau-b, averaged over the positions where it is defined.
    mean_absolute_error: float | None  # Of win probabilities, over action values.
    log_loss: float | None  # In bits, of the label's bin, over action values.
    bias: float | None  # The first choice's value less its label, on average. Above 0 the player is too hopeful.
    calibration_error: float | None  # The same within each tenth of the values, without its sign.
    skipped: dict[str, int]  # Positions, or rows of a table, by reason.
    player: dict[str, object]
    intervals: dict[str, tuple[float, float] | None]  # By the figure's name.
    outcomes: list[PositionOutcome] = dataclasses.field(repr=False)
    test_set: TestSet | None = None  # None for positions that came from no file.


def kendall_tau(first: np.ndarray, second: np.ndarray) -> float | None:
    """Tau-b, or None if either side ranks all moves alike. SciPy's is far slower on a few dozen values."""
    one, other = (np.sign(values[:, None] - values).ravel() for values in (first.astype(float), second.astype(float)))
    pairs = np.sqrt((one @ one) * (other @ other))
    return float(one @ other / pairs) if pairs else None


def measure_player(player: AnyPlayer, data: Location, *, limit: int | None = None) -> Metrics:
    """Compares a player with labelled action values.

    Args:
        player: A player, a model, or a spec such as "default" or "stockfish:depth=4".
        data: A dataset, whose test split is used; labels as CSV, Parquet or `.bag`; or DeepMind's `chessbench:test`.
        limit: Only the first so many positions.

    Returns:
        Action accuracy, regret, Kendall's tau, mean absolute error, log loss, bias and calibration error, their
        `intervals`, and each position's outcome.

    Example:
        print(oneply.measure_player("default", "data/fast").regret)
    """
    require_positive(limit=limit)
    total, blocks, bad_rows = read_test_positions(data)
    with playing(player, "paper") as loaded, resumable("metrics", data, loaded.name):
        found = measure(loaded, blocks, min(total, limit or total))
    test_set = describe_test_set(loaded, data, identity_hashes(encode_fens([each.fen for each in found.outcomes])))
    return dataclasses.replace(found, skipped=bad_rows | found.skipped, test_set=test_set)


class MeasuredPositions(NamedTuple):
    total: int
    blocks: Iterable[Positions]
    bad_rows: dict[str, int]


def read_test_positions(location: Location) -> MeasuredPositions:
    if str(location) == "chessbench:test":
        location = download(chessbench_url("data/test/action_value_data.bag"), "test_action_value_data.bag")
    if is_table(location):
        positions, bad_rows = load_test_labels(location)
        return MeasuredPositions(len(positions), [positions], bad_rows)
    data = open_data(location)
    data.require_action_values("Scoring")
    if data.manifest:
        if not data.count("test"):
            raise OneplyError(f"{data.location} has no test positions. One game in fifty is held out: use more games.")
        return MeasuredPositions(data.count("test"), data.blocks("test"), {})
    positions = regrouped_bag(data)
    return MeasuredPositions(len(positions), [positions], {})


def regrouped_bag(data: Data) -> Positions:
    if data.target != "action_value":
        raise OneplyError(f"{data.location} holds {data.target} records. Metrics need action values.")
    if data.count() > MAX_ACTION_VALUES:
        raise OneplyError(
            f"{data.location} has over {MAX_ACTION_VALUES:,} records. Regroup it with `oneply generate` first."
        )
    return Positions.concatenate(list(data.blocks())).regrouped()


def measure(player: Player, blocks: Iterable[Positions], total: int | None = None) -> Metrics:
    outcomes: list[PositionOutcome] = []
    labelled, incomplete = itertools.islice(_each_position(blocks), total), 0
    with progress("Measuring", total) as bar:
        while batch := list(itertools.islice(labelled, player.batch_size)):
            complete = [(board, labels) for board, labels in batch if _is_complete(board, labels)]
            incomplete += len(batch) - len(complete)
            asked = [(board.fen(), labels) for board, labels in complete]
            found = remembered([player], asked, functools.partial(_compare_all, player, complete))
            outcomes += [
                PositionOutcome(fen, len(labels), *each) for (fen, labels), each in zip(asked, found, strict=True)
            ]
            bar.advance(len(batch))
    if not outcomes:
        raise OneplyError("No position has a label for every legal move. Use a test file, not one training shard.")
    if incomplete:
        log.warning("%d positions lack a label for some legal move, and were left out.", incomplete)
    hits = Tally.of([each.regret == 0 for each in outcomes])
    means = {name: mean_of(*samples) for name, samples in figure_samples(outcomes).items()}
    regret, tau, error, log_loss, bias = (each.mean if each else None for each in means.values())
    assert regret is not None
    intervals = {"action_accuracy": hits.interval} | {
        name: each.interval if each else None for name, each in means.items()
    }
    skipped = {"unlabelled move": incomplete} if incomplete else {}
    figures = (hits.accuracy, regret, tau, error, log_loss, bias, calibration_error(_values_and_labels(outcomes)))
    return Metrics(len(outcomes), *figures, skipped, player.describe(), intervals, outcomes)


def _values_and_labels(outcomes: Sequence[PositionOutcome]) -> np.ndarray:
    return np.array([(each.value, each.label) for each in outcomes if each.value is not None]).reshape(-1, 2)


def plot_reliability(reports: Iterable[Metrics], to: Location) -> None:
    draw_reliability({str(each.player["name"]): _values_and_labels(each.outcomes) for each in reports}, to)


def figure_samples(outcomes: Sequence[PositionOutcome]) -> dict[str, tuple[list[float | None], list[int]]]:
    """Each position's value and weight, for each figure that is a mean."""
    evenly, by_moves = [1] * len(outcomes), [each.moves for each in outcomes]
    weights = {"regret": evenly, "kendall_tau": evenly, "mean_absolute_error": by_moves, "log_loss": by_moves}
    samples = {name: ([getattr(each, name) for each in outcomes], weights[name]) for name in weights}
    return samples | {"bias": ([None if each.value is None else each.value - each.label for each in outcomes], evenly)}


def write_position_outcomes(reports: Iterable[Metrics], to: Location) -> None:
    rows = ([report.player["name"], *each] for report in reports for each in report.outcomes)
    write_table(to, ["player", *PositionOutcome._fields], rows)


def with_all_moves(positions: Positions) -> Positions:
    """Those that can be measured on. Part of a ChessBench shard set has only some of each position's moves."""
    return positions.take(np.flatnonzero([_is_complete(*each) for each in _each_position([positions])]))


def _each_position(blocks: Iterable[Positions]) -> Iterator[tuple[chess.Board, dict[int, int]]]:
    for block in blocks:
        for index, tokens in enumerate(block.boards):
            moves = block.moves_of(index)
            yield (
                chess.Board(decode_fen(tokens)),
                dict(zip(block.actions[moves].tolist(), block.scores[moves].tolist(), strict=True)),
            )


def _is_complete(board: chess.Board, labels: dict[int, int]) -> bool:
    return labels.keys() == set(encode_moves(board.legal_moves).tolist())


def _compare_all(player: Player, batch: list[tuple[chess.Board, dict[int, int]]]) -> list[tuple]:
    return list(map(_compare, player.evaluate([board for board, _ in batch]), [labels for _, labels in batch]))


def _compare(evaluation: Evaluation, labels: dict[int, int]) -> tuple:
    """A `PositionOutcome`, from `played` on."""
    actions = encode_moves(evaluation.moves).tolist()
    if sorted(actions) != sorted(labels):
        raise OneplyError("A player's evaluation must hold every legal move once. Use list(board.legal_moves).")
    scores = np.array([labels[action] for action in actions])
    truth, played = win_probability(scores), evaluation.ranking()[0]
    regret, error, log_loss, value = float(truth.max() - truth[played]), None, None, None
    if evaluation.win_probabilities is not None:
        error = float(np.abs(evaluation.win_probabilities - truth).mean())
        value = float(evaluation.win_probabilities[played])
    if evaluation.distributions is not None:
        bins = to_bins(to_values(scores, evaluation.mate_share), evaluation.distributions.shape[1])
        log_loss = float(-np.log2(np.maximum(evaluation.distributions[np.arange(len(bins)), bins], 1e-30)).mean())
    moves = (evaluation.moves[index].uci() for index in (played, scores.argmax() if regret else played))
    tau = None if evaluation.is_only_a_choice else kendall_tau(evaluation.preferences, truth)
    return *moves, regret, tau, error, log_loss, value, float(truth[played])
