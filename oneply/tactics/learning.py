"""Learning rules from labels or from a player's values, and scoring them on held-out positions."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Sequence

import numpy as np

from oneply.core import defaults
from oneply.core.errors import OneplyError, require_positive
from oneply.core.progress import progress
from oneply.datasets.bag import is_bag
from oneply.datasets.dataset import JOB_FILE, MANIFEST, open_data
from oneply.eval.resumption import resumable
from oneply.logic.rules import parse_rules
from oneply.play.player import Player
from oneply.play.spec import AnyPlayer, load_player, playing
from oneply.storage.files import require_new
from oneply.storage.places import Location, Locations, locate, names_of, writing
from oneply.storage.web import is_url
from oneply.tactics.conditions import CONDITIONS, Clause, as_english, as_logic, probing_rules
from oneply.tactics.induction import Examples, induce
from oneply.tactics.matching import fit_rules
from oneply.tactics.measurement import TacticScore, fit_all, score_tactic
from oneply.tactics.samples import Valued, labelled, sample_games, valued_by

MAX_POSITIONS = 50_000  # The search holds every condition of every move in memory.
_FEWEST = 20


@dataclasses.dataclass(frozen=True)
class LearnedRule:
    logic: str
    english: str
    example_fen: str
    example_move: str
    held_out: TacticScore


@dataclasses.dataclass(frozen=True)
class LearnedTactics:
    rules: list[LearnedRule]
    together: TacticScore  # Of all the rules' suggestions at once, on the held-out positions.
    unit: str
    training_positions: int
    held_out_positions: int
    skipped: dict[str, int]


def learn_tactics(
    source: Locations,
    to: Location | None = None,
    *,
    player: AnyPlayer | None = None,
    max_rules: int = defaults.TACTICS_RULES,
    length: int = defaults.TACTICS_LENGTH,
    coverage: float = defaults.TACTICS_COVERAGE,
    positions: int = defaults.TACTICS_TRAINING_POSITIONS,
    max_games: int | None = None,
) -> LearnedTactics:
    """Learns short logic rules whose moves give away little.

    Args:
        source: A dataset; or PGN files, folders or patterns.
        to: A file to write the rules to.
        player: Whose values to learn from. By default a dataset's labels, and the shipped model for games.
        max_rules: The most rules.
        length: The most conditions in one rule.
        coverage: The share of positions that the rules must match together.
        positions: To learn from. Half as many again are held out.
        max_games: Stop after this many accepted games.

    Returns:
        The `rules`, as logic and in English, with their scores on the held-out positions.

    Example:
        for rule in oneply.learn_tactics("data/fast", "rules.lp").rules:
            print(rule.english)
    """
    require_positive(max_games=max_games)
    require_positive(MAX_POSITIONS, positions=positions)
    require_positive(100, max_rules=max_rules)
    require_positive(10, length=length)
    require_positive(1, coverage=coverage)
    if to:
        require_new(to)
    with (
        playing(player, "paper") if player else contextlib.nullcontext() as teacher,
        resumable("tactics learn", source),
    ):
        result = _learn(*_positions(source, teacher, positions, max_games), max_rules, length, coverage)
    if to:
        with writing(to, replace=False) as file:
            file.write("\n".join(f"% {rule.english}\n{rule.logic}\n" for rule in result.rules).encode())
    return result


def _learn(
    train: list[Valued], test: list[Valued], skipped: dict[str, int], max_rules: int, length: int, coverage: float
) -> LearnedTactics:
    examples = _examples(train)
    with progress("Learning rules", max_rules) as bar:
        clauses = []
        for clause in induce(examples, max_rules, length, coverage):
            clauses.append(clause)
            bar.advance()
    logic = {f"rule_{number}": as_logic(f"rule_{number}", clause) for number, clause in enumerate(clauses, 1)}
    text = "\n".join(logic.values())
    fits, rng = fit_all(parse_rules(text, "the learned rules"), [each.board for each in test]), np.random.default_rng(0)
    learned = [
        LearnedRule(
            logic[name],
            as_english(clause),
            *_example(examples, train, clauses[: clauses.index(clause) + 1]),
            score_tactic(name, test, [each.get(name, ()) for each in fits], rng),
        )
        for name, clause in zip(logic, clauses, strict=True)
    ]
    together = score_tactic("together", test, [set().union(*each.values()) for each in fits], rng)
    return LearnedTactics(learned, together, train[0].unit, len(train), len(test), skipped)


def _positions(
    source: Locations, player: Player | None, size: int, max_games: int | None
) -> tuple[list[Valued], list[Valued], dict[str, int]]:
    names = names_of(source)
    if any(map(is_bag, names)):
        raise OneplyError("A .bag has no test split. Make a dataset of it with `oneply generate` first.")
    if any(map(_is_dataset, names)):
        if len(names) > 1 or max_games:
            raise OneplyError("Give one dataset on its own, and without --max-games.")
        data = open_data(names[0])
        data.require_action_values("learning rules")
        read = labelled(data, "train", size), labelled(data, "test", size // 2)
        train, test = ([each for each in part if len(each.moves) == each.board.legal_moves.count()] for part in read)
        incomplete = sum(map(len, read)) - len(train) - len(test)
        _require_enough(len(train), len(test))
        if player:
            train, test = (valued_by(player, [each.board for each in part]) for part in (train, test))
        return train, test, dict(+Counter({"position with an unlabelled move": incomplete}))
    sample = sample_games(names, size + size // 2, max_games, seed=0)
    # Every third game is held out, with none of the positions that the others have too.
    boards = [
        [b for b, game in zip(sample.boards, sample.game_numbers, strict=True) if (game % 3 == 2) == held]
        for held in (False, True)
    ]
    seen = {board.epd() for board in boards[0]}
    boards[1] = [board for board in boards[1] if board.epd() not in seen]
    repeated = {"held-out position also learned from": len(sample.boards) - sum(map(len, boards))}
    _require_enough(*map(len, boards))
    player = player or load_player(rules="paper")
    return valued_by(player, boards[0]), valued_by(player, boards[1]), dict(+Counter(sample.skipped | repeated))


def _is_dataset(name: str) -> bool:
    return not is_url(name) and any((locate(name) / marker).exists() for marker in (MANIFEST, JOB_FILE))


def _require_enough(train: int, test: int) -> None:
    if min(train, test) < _FEWEST:
        raise OneplyError(
            f"{train} positions to learn from and {test} held out are too few. Give more games or --positions."
        )


def _examples(train: Sequence[Valued]) -> Examples:
    rows, probes = [], parse_rules(probing_rules(), "the conditions")
    with progress("Trying conditions", len(train)) as bar:
        for position, fits in zip(train, fit_rules(probes, [each.board for each in train]), strict=True):
            holds = np.zeros((len(position.moves), len(CONDITIONS)), bool)
            row = {move: index for index, move in enumerate(position.moves)}
            for name, moves in fits.items():
                holds[[row[move] for move in moves], int(name[1:])] = True
            rows.append(np.hstack([holds, ~holds]))
            bar.advance()
    owners = np.repeat(np.arange(len(train)), list(map(len, rows)))
    return Examples(np.concatenate(rows), np.concatenate([each.regrets for each in train]), owners)


def _example(examples: Examples, train: Sequence[Valued], clauses: Sequence[Clause]) -> tuple[str, str]:
    """Of the moves that only the last rule suggests, the one furthest ahead of every other in its position."""

    def locate_move(row: int) -> tuple[Valued, int]:
        return train[examples.owners[row]], row - int(np.searchsorted(examples.owners, examples.owners[row]))

    def lead(row: int) -> float:
        position, index = locate_move(row)
        others = np.delete(position.values, index)
        return position.values[index] - others.max() if len(others) else -1

    *earlier, own = (set(examples.fitting(tuple(clause)).tolist()) for clause in clauses)
    position, index = locate_move(max(sorted(own.difference(*earlier)), key=lead))
    return position.board.fen(), position.board.san(position.moves[index])
