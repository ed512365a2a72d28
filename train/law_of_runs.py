"""Which runs a scaling law is fitted to, and its files."""

import os
import statistics

from oneply.core.errors import OneplyError, log
from oneply.core.settings import decode_stored, encode_stored
from oneply.storage.files import first_bytes, require_new
from oneply.storage.places import Location, writing
from oneply.train.curves import draw_law
from oneply.train.run_summary import RunSummary, are_scored_alike
from oneply.train.scaling_law import FORMAT_VERSION, MOST_EPOCHS, Coefficients, Law, Point
from oneply.train.seeds_and_sizes import Group

_LARGEST_FILE = 2**24


def load_law(location: Location) -> Law:
    law = decode_stored(first_bytes(str(location), _LARGEST_FILE), Law, version=FORMAT_VERSION, where=location)
    has_counts = law.points and all(point.parameters > 0 and point.positions > 0 for point in law.points)
    if not has_counts or not law.resampled or law.coefficients.keys() != set(Coefficients._fields):
        raise OneplyError(f"{location} is not a whole law. Make it again with `oneply compare --law`.")
    return law


def save_law(law: Law, to: Location) -> None:
    draw_law(law, _picture_of(to))
    with writing(to, replace=False) as file:
        file.write(encode_stored(law))


def _picture_of(law: Location) -> str:
    return f"{os.path.splitext(law)[0]}.png"


def require_new_law(law: Location) -> None:
    if _picture_of(law) == str(law):
        raise OneplyError("--law names a JSON file, and its picture goes beside it. End the name in .json.")
    require_new(law)
    require_new(_picture_of(law))


def points_of_law(groups: list[Group], summaries: dict[str, RunSummary]) -> list[Point]:
    """The mean over seeds. Of the groups that have one size and length, such as at several rates, the best counts."""
    best: dict[tuple[int, int], Point] = {}
    used: list[RunSummary] = []
    for group in groups:
        runs = [run for run in map(summaries.__getitem__, group.runs) if _serves_a_law(run)]
        if not runs:
            continue
        used += runs
        size, length = runs[0].parameters or 0, round(statistics.fmean(run.positions for run in runs))
        point = Point(runs[0].run, size, length, statistics.fmean(run.held_out["regret"] for run in runs))
        best[size, length] = min(point, best.get((size, length), point), key=lambda each: each.regret)
    if not are_scored_alike(used):
        raise OneplyError("A law needs runs that were scored on the same positions. Train them with one --validation.")
    for setting in ("data.fingerprint", "initial_weights"):
        if len({run.settings[setting] for run in used}) > 1:
            raise OneplyError(f"These runs differ in {setting}, which a law does not explain. Fit one for each.")
    return list(best.values())


def _serves_a_law(run: RunSummary) -> bool:
    if not run.finished:
        reason = "it has not finished"
    elif not run.parameters or not run.held_out.get("regret"):
        reason = "it has no held-out regret, or no count of parameters"
    elif run.positions > MOST_EPOCHS * run.settings["data.positions"]:
        reason = f"it went through its data over {MOST_EPOCHS} times"
    else:
        return True
    log.warning("The law leaves out %s, since %s.", run.run, reason)
    return False
