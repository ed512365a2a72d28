"""Stage 5: join the labelled units into a few large shards."""

import dataclasses
from collections.abc import Iterator

from oneply.data_gen.label import Label, bucket_rows
from oneply.data_gen.plan import Plan
from oneply.data_gen.stage import Stage
from oneply.datasets.positions import Positions
from oneply.storage.places import locate


@dataclasses.dataclass
class Pack(Stage):
    title = "Writing shards"

    plan: Plan
    already_labelled: bool  # Then the buckets hold the labels, and there was no labelling stage.

    @property
    def units(self) -> range:
        return range(len(self.plan.shards()))

    def is_done(self, unit: int) -> bool:
        return self.folder.exists(self.plan.shards()[unit][0])

    def pending(self) -> list[int]:
        written = {path.name for path in locate(self.folder.root).iterdir()}
        return [unit for unit, (name, _, _) in enumerate(self.plan.shards()) if name not in written]

    def run(self, unit: int) -> None:
        name, _, members = self.plan.shards()[unit]
        failed: list[str] = []

        def parts() -> Iterator[Positions]:
            for member in members:
                self.stop_if_abandoned()
                if self.already_labelled:
                    yield bucket_rows(self, self.plan, member)
                    continue
                with self.folder.shard(Label.unit_name(member)) as labelled:
                    failed.extend(labelled.summary.notes["failed"])
                    yield from labelled

        self.folder.write_shard(name, parts(), {"failed": failed})
