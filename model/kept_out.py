"""The test sets that a model guards, and which of them it has never seen. Nothing here needs JAX."""

from collections.abc import Iterable

import msgspec

from oneply.core.errors import OneplyError, log
from oneply.core.settings import convert_stored
from oneply.datasets.exclusions import Exclusion, Exclusions, Sets, describe, missing_from
from oneply.model.scorer import Scorer

PROVENANCE_KEY = "excluded"
MOST_CARRIED = 1_000_000  # Positions in a model file, at 8 bytes each.


def guarded_by(model: Scorer) -> Exclusions:
    """All that any training from the model must keep out."""
    records = convert_stored(model.provenance.get(PROVENANCE_KEY, []), list[Exclusion], where="The model")
    # A record that does not say holds for the model's last run, unless that may have mirrored a position into the set.
    recipe = model.provenance.get("recipe")
    holds = isinstance(recipe, dict) and not recipe.get("mirror") and "started_from" not in model.provenance
    said = [msgspec.structs.replace(each, always=holds) if each.always is None else each for each in records]
    return Exclusions.of(said, model.excluded_sets)


def never_seen_by(model: Scorer) -> Exclusions:
    """Those that were kept out of its whole history."""
    return Exclusions.of((each for each in guarded_by(model).records if each.always), model.excluded_sets)


def sets_to_carry(model: Scorer) -> Sets:
    """For its file: the smallest, as far as they fit."""
    guarded, carried, room = guarded_by(model), {}, MOST_CARRIED
    for record in sorted(guarded.records, key=lambda each: each.positions):
        if record.fingerprint not in guarded.sets:
            continue
        room -= record.positions
        if room >= 0:
            carried[record.fingerprint] = guarded.sets[record.fingerprint]
        else:
            log.warning(
                "A model file carries up to %s excluded positions. Training on from it will need --exclude for %s.",
                *(f"{MOST_CARRIED:,}", describe([record])),
            )
    return carried


def require_still_excluded(guarded: Exclusions, kept_out: Iterable[Exclusion], name: object) -> None:
    """Sets whose positions are not carried must be kept out in some other way."""
    if missing := missing_from(kept_out, guarded.without_positions):
        raise OneplyError(
            f"{name} was trained without {describe(missing)}, but does not hold those positions. Name them with "
            "--exclude again.\nOr, to give up testing on them, start from a copy made by `export --forget-exclusions`."
        )
