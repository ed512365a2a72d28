"""The mix of positions that a round labels, and those that no round may see."""

import collections
import itertools
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import chess

from oneply.board.pgn import UnusableGameError
from oneply.core.errors import OneplyError
from oneply.core.wording import list_reasons
from oneply.data_gen.job import LABELLED, Source
from oneply.datasets.entries import Entry, PuzzleRow
from oneply.distil.inputs import Reader
from oneply.distil.samples import ENDGAME_LINE, STRIDE, Kind, Sample, endgames, own_games, samples_in
from oneply.play.player import Player

# The model has far more to learn from puzzles, but in them every tactic works. Mostly puzzles never won more games.
_SHARES: dict[Kind, float] = {"endgames": 0.08, "games": 0.18, "own games": 0.56, "puzzles": 0.18}
_OPENING_PLIES = 16
_RECENT_OPENINGS = 4096
_HELD_OUT_STRIDE = 3


def mixed_samples(
    inputs: dict[Kind, Iterator[tuple[Entry, int]]],
    tables: Sequence[str],
    student: Player | None,
    rng: random.Random,
    skipped: Counter[str],
) -> Iterator[Sample]:
    """Without end, as `inputs` must be. The share of a missing input, or of a missing student, goes to the others."""
    openings = collections.deque([chess.Board()], _RECENT_OPENINGS)
    streams = {kind: _training_samples(entries, rng, skipped, openings.append) for kind, entries in inputs.items()}
    streams["endgames"] = endgames(rng, tables)
    if student:
        streams["own games"] = own_games(student, openings, rng)
    weights = [_SHARES[kind] / (ENDGAME_LINE if kind == "endgames" else 1) for kind in streams]
    while True:
        (stream,) = rng.choices(list(streams.values()), weights)
        yield next(stream)


def _training_samples(
    entries: Iterator[tuple[Entry, int]],
    rng: random.Random,
    skipped: Counter[str],
    note_opening: Callable[[chess.Board], None] = lambda _: None,
) -> Iterator[Sample]:
    for entry, passes in entries:
        try:
            samples, held_out = samples_in(entry, passes, skipped)
        except UnusableGameError as reason:
            skipped[str(reason)] += 1
            continue
        if held_out:
            continue
        if isinstance(entry, PuzzleRow):  # Another puzzle teaches more than the rest of this one.
            samples = [samples[0], rng.choice([samples[1], *samples[1:]])]
        for sample in samples:
            if sample.board.ply() < _OPENING_PLIES:
                note_opening(sample.board)
        yield from samples


def usable_inputs(sources: Sequence[Source]) -> dict[Kind, list[Source]]:
    """The files of games and those of puzzles. Either kind is refused if it has nothing to train on."""
    inputs: dict[Kind, list[Source]] = {}
    for source in sources:
        if source.kind in (*LABELLED, "evaluations"):
            raise OneplyError(
                f"{source.location} is labelled already. Give it to `oneply generate`, and train on that."
            )
        inputs.setdefault("puzzles" if source.kind == "puzzles" else "games", []).append(source)
    for files in inputs.values():
        skipped = Counter[str]()
        if not any(_training_samples(Reader(files, {}, skipped).passes(1), random.Random(0), skipped)):
            every_ply = Reader(files, {}, Counter()).passes(STRIDE)
            if not any(_training_samples(every_ply, random.Random(0), Counter())):
                raise OneplyError(
                    f"Found nothing to train on in {files[0].location} ({list_reasons(skipped)}). Is it the right file?"
                )
    return inputs


def held_out_samples(files: Sequence[Source], count: int) -> list[Sample]:
    """Up to `count`, from the first held-out games or puzzles. Openings stay free for training."""

    def first_pass() -> Iterator[Sample]:
        for entry, _ in Reader(files, {}, Counter()).passes(1):
            try:
                samples, held_out = samples_in(entry, 0, Counter(), _HELD_OUT_STRIDE)
            except UnusableGameError:
                continue
            for sample in samples if held_out else ():
                if sample.is_solution or (sample.kind == "games" and sample.board.ply() >= _OPENING_PLIES):
                    yield sample

    return list(itertools.islice(first_pass(), count))
