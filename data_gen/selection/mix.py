"""Where the positions come from, and in what shares."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from oneply.data_gen.job import Job, Source
from oneply.datasets.positions import Positions

Origin = Literal["games", "puzzles", "own games", "endgames"]

_ORIGINS: tuple[Origin, ...] = get_args(Origin)
# A model has far more to learn from puzzles than from games, but in them every tactic works.
_SHARES: dict[Origin, float] = {"games": 0.18, "puzzles": 0.18, "own games": 0.56, "endgames": 0.08}


def by_origin(sources: Sequence[Source]) -> dict[Origin, list[Source]]:
    """Lists of positions count as games."""
    grouped: dict[Origin, list[Source]] = {}
    for source in sources:
        grouped.setdefault("puzzles" if source.kind == "puzzles" else "games", []).append(source)
    return grouped


def quotas(job: Job) -> dict[Origin, int]:
    """The share of a missing input or student goes to the others. Endgames are few, so theirs never grows."""
    assert job.positions
    present = list(by_origin(job.sources))
    if job.student:
        present.append("own games")
    scale = (1 - _SHARES["endgames"]) / sum(_SHARES[origin] for origin in present)
    shares = {origin: scale * _SHARES[origin] for origin in present}
    shares["endgames"] = _SHARES["endgames"]
    return {origin: max(round(job.positions * share), 1) for origin, share in shares.items()}


def marked(positions: Positions, origin: Origin) -> Positions:
    return dataclasses.replace(positions, origins=np.full(len(positions), _ORIGINS.index(origin), np.uint8))


def count_origins(positions: Positions) -> Counter[str]:
    if positions.origins is None:
        return Counter()
    return Counter(dict(zip(_ORIGINS, np.bincount(positions.origins).tolist(), strict=False)))
