"""From what a user asks for to a `Job`, refusing options that do not go together."""

import msgspec

from oneply.core import defaults
from oneply.core.errors import OneplyError, require_positive, unknown
from oneply.data_gen.job import LABEL_PRESETS, LABELLED, Job, LabelPreset
from oneply.data_gen.sources import find_sources
from oneply.data_gen.teacher import describe_student, describe_teacher
from oneply.datasets.dataset import FORMAT_VERSION
from oneply.datasets.filters import Filters
from oneply.datasets.labels import require_labels
from oneply.datasets.shorthand import expand_shorthand
from oneply.engines.stockfish import Search
from oneply.storage.files import absolute
from oneply.storage.places import Location, Locations, names_of

MAX_DEPTH = 30  # Each step doubles the cost.


def define_job(
    inputs: Locations,
    labels: LabelPreset | None,
    depth: int | None,
    max_games: int | None,
    filters: Filters,
    exclude: Locations = (),
    sharp: bool = False,
    syzygy: Location | None = None,
    teacher: Location | None = None,
) -> Job:
    require_positive(max_games=max_games)
    require_positive(MAX_DEPTH, depth=depth)
    if labels and depth:
        raise OneplyError("--depth takes the place of --labels. Give one of them.")
    if teacher and (labels or depth):
        raise OneplyError("--teacher takes the place of --labels and --depth. Give one of them.")
    if labels and labels not in LABEL_PRESETS:
        raise unknown("label preset", labels, LABEL_PRESETS)
    sources = find_sources(inputs)
    usual: LabelPreset = "fast" if all(source.kind == "evaluations" for source in sources) else defaults.LABELS
    preset = None if depth or teacher else labels or usual
    if all(source.kind != "pgn" for source in sources) and (sharp or filters != Filters()):
        raise OneplyError("This input holds positions, and no games to filter. Leave out the filters and --sharp.")
    if sources[0].kind in LABELLED:
        if max_games:
            raise OneplyError("A file of labels holds no games to count. Leave out --max-games.")
        for source in (source for source in sources if source.kind == "labels"):
            require_labels(source.location)
        if teacher:
            raise OneplyError(f"{sources[0].location} is labelled already. Leave out --teacher.")
        preset = depth = None
    names = tuple(absolute(expand_shorthand(name)) for name in names_of(exclude))
    return Job(
        FORMAT_VERSION,
        sources,
        LABEL_PRESETS[preset] if preset else Search(depth=depth) if depth else None,
        filters,
        max_games,
        names,
        sharp=sharp,
        syzygy=absolute(str(syzygy)) if syzygy else None,
        labels=preset,
        teacher=describe_teacher(str(teacher)) if teacher else None,
    )


def with_chosen_positions(job: Job, positions: int | None, student: Location | None) -> Job:
    """The same job, for about so many positions in place of all."""
    require_positive(positions=positions)
    if student and not positions:
        raise OneplyError("A student could play for ever. Say how many to label with --positions.")
    if positions and job.max_games:
        raise OneplyError("--positions takes the place of --max-games. Give one of them.")
    if positions and job.brings_labels:
        raise OneplyError(f"{job.sources[0].location} is labelled already, so there is nothing to choose. Train on it.")
    return msgspec.structs.replace(
        job, positions=positions, student=describe_student(str(student)) if student else None
    )
