"""How closely a player agrees with labelled action values."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator

import chess
import numpy as np

from oneply.board.tokens import decode_fen, encode_moves
from oneply.board.values import to_bins, to_values, win_probability
from oneply.core.errors import OneplyError, log, require_positive
from oneply.core.progress import progress
from oneply.datasets.dataset import Data, open_data
from oneply.datasets.label_rows import is_table
from oneply.datasets.labels import MAX_ACTION_VALUES, load_test_labels
from oneply.datasets.positions import Positions
from oneply.eval.resumption import remembered, resumable
from oneply.play.player import Evaluation, Player
from oneply.play.spec import AnyPlayer, playing
from oneply.storage.files import chessbench_url
from oneply.storage.places import Location
from oneply.storage.web import download


@dataclasses.dataclass(frozen=True)
class Metrics:
    """A figure is None where the player has nothing to compare, such as a value or a distribution."""

    positions: int
    action_accuracy: float  # How often the player's first choice has the best label, alone or tied.
    regret: float  # The win probability that its first choice gives away.
    kendall_tau: float | None  # Tau-b, averaged over the positions where it is defined.
    mean_absolute_error: float | None  # Of win probabilities, over action values.
    log_loss: float | None  # In bits, of the label's bin, over action values.
    skipped: dict[str, int]  # Positions, by reason.
    player: dict[str, object]


def kendall_tau(first: np.ndarray, second: np.ndarray) -> float | None:
    """Tau-b, or None if either side ranks all moves alike. SciPy's is far slower on a few dozen values."""
    one, other = (np.sign(values[:, None] - values).ravel() for values in (first.astype(float), second.astype(float)))
    pairs = np.sqrt((one @ one) * (other @ other))
    return float(one @ other / pairs) if pairs else None


def measure_player(player: AnyPlayer, data: Location, *, limit: int | None = None) -> Metrics:
    """Compares a player with labelled action values.

    Args:
        player: A player, or its spec, such as "default" or "stockfish:depth=4".
        data: A dataset, whose test split is used; labels as CSV, Parquet or `.bag`; or DeepMind's `chessbench:test`.
        limit: Only the first so many positions.

    Returns:
        Action accuracy, regret, Kendall's tau, mean absolute error and log loss.

    Example:
        print(oneply.measure_player("default", "data/fast").regret)
    """
    require_positive(limit=limit)
    if str(data) == "chessbench:test":
        data = download(chessbench_url("data/test/action_value_data.bag"), "test_action_value_data.bag")
    if is_table(data):
        positions = load_test_labels(data)[0]
    total, blocks = (len(positions), [positions]) if is_table(data) else _test_positions(open_data(data))
    with playing(player, "paper") as loaded, resumable("metrics", data, loaded.name):
        return measure(loaded, blocks, min(total, limit or total))


def _test_positions(data: Data) -> tuple[int, Iterable[Positions]]:
    data.require_action_values("`metrics`")
    if data.manifest:
        if not data.count("test"):
            raise OneplyError(f"{data.location} has no test positions. One game in fifty is held out: use more games.")
        return data.count("test"), data.blocks("test")
    positions = regrouped_bag(data)
    return len(positions), [positions]


def regrouped_bag(data: Data) -> Positions:
    if data.target != "action_value":
        raise OneplyError(f"{data.location} holds {data.target} records. Metrics need action values.")
    if data.count() > MAX_ACTION_VALUES:
        raise OneplyError(
            f"{data.location} has over {MAX_ACTION_VALUES:,} records. Regroup it with `oneply generate` first."
        )
    return Positions.concatenate(list(data.blocks())).regrouped()


def measure(player: Player, blocks: Iterable[Positions], total: int | None = None) -> Metrics:
    sums: dict[str, np.ndarray] = {}
    labelled, incomplete = itertools.islice(_each_position(blocks), total), 0
    with progress("Measuring", total) as bar:
        while batch := list(itertools.islice(labelled, player.batch_size)):
            complete = [(board, labels) for board, labels in batch if _is_complete(board, labels)]
            incomplete += len(batch) - len(complete)
            asked = [(board.fen(), labels) for board, labels in complete]
            found = remembered([player], asked, functools.partial(_sums, player, complete))
            for name, terms in found.items():
                sums[name] = sums.get(name, np.zeros(2)) + terms
            bar.advance(len(batch))
    if not sums:
        raise OneplyError("No position has a label for every legal move. Use a test file, not one training shard.")
    if incomplete:
        log.warning("%d positions lack a label for some legal move, and were left out.", incomplete)
    means = {name: float(each[0] / each[1]) for name, each in sums.items()}
    tau, error, log_loss = map(means.get, ("kendall_tau", "mean_absolute_error", "log_loss"))
    skipped = {"unlabelled move": incomplete} if incomplete else {}
    return Metrics(
        int(sums["regret"][1]), means["accuracy"], means["regret"], tau, error, log_loss, skipped, player.describe()
    )


def _sums(player: Player, batch: list[tuple[chess.Board, dict[int, int]]]) -> dict[str, list[float]]:
    """Each figure's sum and count."""
    sums: dict[str, np.ndarray] = {}
    for (_, labels), evaluation in zip(batch, player.evaluate([board for board, _ in batch]), strict=True):
        scores = np.array([labels[action] for action in encode_moves(evaluation.moves).tolist()])
        for name, terms in _compare(evaluation, scores).items():
            sums[name] = sums.get(name, np.zeros(2)) + np.array([np.sum(terms), np.size(terms)])
    return {name: each.tolist() for name, each in sums.items()}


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


def _compare(evaluation: Evaluation, scores: np.ndarray) -> dict[str, np.ndarray | float]:
    truth = win_probability(scores)
    regret = truth.max() - truth[evaluation.ranking()[0]]
    terms: dict[str, np.ndarray | float] = {"accuracy": float(regret == 0), "regret": regret}
    if (tau := kendall_tau(evaluation.preferences, truth)) is not None:
        terms["kendall_tau"] = tau
    if evaluation.win_probabilities is not None:
        terms["mean_absolute_error"] = np.abs(evaluation.win_probabilities - truth)
    if evaluation.distributions is not None:
        bins = to_bins(to_values(scores, evaluation.mate_share), evaluation.distributions.shape[1])
        terms["log_loss"] = -np.log2(np.maximum(evaluation.distributions[np.arange(len(bins)), bins], 1e-30))
    return terms
