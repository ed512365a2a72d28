"""Which test set a report is of, and whether the model was kept from it."""

import dataclasses

import numpy as np

from oneply.model.kept_out import never_seen_by
from oneply.play.network_player import NetworkPlayer
from oneply.play.player import Player
from oneply.storage.files import file_name
from oneply.storage.places import Location


@dataclasses.dataclass(frozen=True)
class TestSet:
    name: str  # Without its folder.
    # Whether the model records every position as kept out of its whole history. None for a player that is no model,
    # and where a record that might cover them does not hold its positions.
    kept_out: bool | None


def describe_test_set(player: Player, location: Location, hashes: np.ndarray) -> TestSet:
    """`hashes` are the `identity_hashes` of the positions that the player was tested on."""
    if not isinstance(player, NetworkPlayer):
        return TestSet(file_name(location), None)
    unseen = never_seen_by(player.model)
    is_covered = bool(unseen.holds_hashes(hashes).all())
    return TestSet(file_name(location), None if unseen.without_positions and not is_covered else is_covered)
