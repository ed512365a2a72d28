"""Stage 5: join the labelled units into a few large shards."""

import dataclasses
from collections.abc import Iterator

from oneply.data_gen.label import Label, bucket_rows
from oneply.data_gen.stage import Stage
from oneply.data_gen.units import UnitLayout
from oneply.datasets.positions import Positions


@dataclasses.dataclass
class Pack(Stage):
    title = "Writing shards"

    layout: UnitLayout
    already_labelled: bool  # Then the buckets hold the labels, and there was no labelling stage.

    @property
    def units(self) -> range:
        return range(len(self.layout.shards()))

    def is_done(self, unit: int) -> bool:
        return self.folder.exists(self.layout.shards()[unit].name)

    def pending(self) -> list[int]:
        written = self.folder.top_level_names()
        return [unit for unit, shard in enumerate(self.layout.shards()) if shard.name not in written]

    def run(self, unit: int) -> None:
        shard = self.layout.shards()[unit]
        failed: list[str] = []

        def parts() -> Iterator[Positions]:
            for member in shard.units:
                self.stop_if_abandoned()
                if self.already_labelled:
                    yield bucket_rows(self, self.layout, member)
                    continue
                with self.folder.shard(Label.unit_name(member)) as labelled:
                    failed.extend(labelled.summary.notes["failed"])
                    yield from labelled

        self.folder.write_shard(shard.name, parts(), {"failed": failed})
