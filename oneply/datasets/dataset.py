"""Labelled data to read from: one of our datasets, or ChessBench `.bag` files."""

import concurrent.futures
import dataclasses
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, Protocol, Self

import msgspec
import numpy as np

from oneply.core.errors import OneplyError, require_positive, unknown
from oneply.core.progress import progress
from oneply.core.settings import decode_stored, encode_stored
from oneply.datasets.bag import BagFile, Target, bag_paths, is_bag
from oneply.datasets.batches import PaddedArrays, padded_batch
from oneply.datasets.exclusions import Exclusion, Exclusions, read_sets
from oneply.datasets.positions import Positions, in_blocks
from oneply.datasets.shards import BLOCK_POSITIONS, DamagedShardError, Shard, write_shard
from oneply.storage.hub import for_many_reads
from oneply.storage.places import Location, Place, exists, locate, open_stored, writing

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
NO_ENGINE = "none"
JOB_FILE = "job.json"  # Marks a folder that `generate` has not finished.
_NOT_LISTED = "it is not the one that the manifest lists"
_READ_POSITIONS = 4 * BLOCK_POSITIONS
_BAGS_OPENED_AT_ONCE = 32  # Hides an object store's latency.

Kind = Literal["action_values", "human_moves", "self_play"]
Split = Literal["train", "test"]
SPLITS: tuple[Split, ...] = ("train", "test")


class ShardEntry(msgspec.Struct, frozen=True):
    name: str
    split: Split
    positions: int
    action_values: int
    sha256: str


class Bookmark(msgspec.Struct, frozen=True):
    """How far an input has been read."""

    name: str
    entries: int = 0  # Games, puzzles or lines, in this pass.
    passes: int = 0


Bookmarks = dict[str, Bookmark]  # By a hash of the file's start, which is the same wherever the file is kept.


class Manifest(msgspec.Struct, frozen=True):
    """What a finished dataset holds and how it was made."""

    format_version: int
    engine: str
    settings: dict
    games: int
    positions: int
    action_values: int
    skipped: dict[str, int]  # Games, lines or records of the input, by reason.
    positions_left_out: dict[str, int]
    failed_positions: list[str]
    shards: list[ShardEntry]
    kind: Kind = "action_values"
    excluded: list[Exclusion] = []
    origins: dict[str, int] = {}  # With `--positions`: how many came from games, puzzles, own games and endgames.
    read: Bookmarks = {}  # With `--positions`: where it stopped.


class Part(Protocol):
    """One file of positions. No file stays open between reads."""

    def __len__(self) -> int: ...

    def read(self, start: int, stop: int) -> Positions: ...


@dataclasses.dataclass(frozen=True)
class ShardFile:
    path: Place
    entry: ShardEntry

    def __len__(self) -> int:
        return self.entry.positions

    def read(self, start: int, stop: int) -> Positions:
        with open_stored(for_many_reads(self.path)) as file:
            if (shard := Shard(file, str(self.path))).summary.sha256 != self.entry.sha256:
                raise DamagedShardError(str(self.path), _NOT_LISTED)
            return shard.read(start, stop)


@dataclasses.dataclass(frozen=True)
class Data:
    """A `.bag` has no manifest and no splits, and each of its records counts as a position."""

    location: str
    target: Target
    manifest: Manifest | None
    _bags: Sequence[BagFile] = ()

    @classmethod
    def of(cls, location: str, manifest: Manifest) -> Self:
        return cls(location, "behavioral_cloning" if manifest.kind == "human_moves" else "action_value", manifest)

    @property
    def kind(self) -> Kind:
        return self.manifest.kind if self.manifest else "action_values"

    def require_action_values(self, purpose: str) -> None:
        if self.kind != "action_values":
            raise OneplyError(
                f"{self.location} holds {self.kind.replace('_', ' ')}, and {purpose} needs a label for every move. "
                "Use a dataset from `oneply generate`."
            )

    def parts(self, split: Split | None = None) -> Sequence[Part]:
        if self.manifest is None:
            return self._bags
        folder = locate(self.location)
        return [ShardFile(folder / entry.name, entry) for entry in self.manifest.shards if split in (None, entry.split)]

    def count(self, split: Split | None = None) -> int:
        return sum(map(len, self.parts(split)))

    def __len__(self) -> int:
        return self.count()

    def blocks(self, split: Split | None = None) -> Iterator[Positions]:
        for part in self.parts(split):
            yield from (part.read(start, start + _READ_POSITIONS) for start in range(0, len(part), _READ_POSITIONS))

    def made_without(self) -> Exclusions:
        if not (self.manifest and self.manifest.excluded):
            return Exclusions()
        return Exclusions.of(self.manifest.excluded, read_sets(locate(self.location)))

    def label_preset(self) -> str | None:
        """Or the depth that stood in its place."""
        settings = self.manifest.settings if self.manifest else {}
        search = settings.get("search") or {}
        is_plain = search.get("depth") and not search.get("best_depth")
        return settings.get("labels") or (f"depth {search['depth']}" if is_plain else None)

    def fingerprint(self) -> str:
        """Names the data by its content, wherever it lies."""
        if self.manifest:
            content = " ".join(entry.sha256 for entry in self.manifest.shards).encode()
        else:
            content = np.array(list(map(len, self.parts())), "<i8").tobytes() + next(self.blocks()).boards.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    def batches(
        self, size: int, *, split: Split | None = None, seed: int | None = None, worker: tuple[int, int] = (0, 1)
    ) -> Iterator[PaddedArrays]:
        """One pass over the positions, as dictionaries of NumPy arrays. Only the last batch may be shorter.

        Args:
            size: Positions in a batch.
            split: "train", which is the default, or "test".
            seed: Shuffles blocks of 4,096 positions, and the positions within each. By default they come as stored.
            worker: `(i, n)` gives the share of worker i, of n that have the same seed.
        """
        require_positive(size=size)
        if split and split not in SPLITS:
            raise unknown("split", split, SPLITS)
        if split and not self.manifest:
            raise OneplyError("A .bag file has no splits. Leave out `split`.")
        if not 0 <= worker[0] < worker[1]:
            raise OneplyError(f"`worker` is (i, n) with i from 0 to n - 1, not {worker}.")
        blocks = _share_of_blocks(self.parts(split or "train"), seed, *worker)
        return (padded_batch(positions, self.target) for positions in in_blocks(blocks, size))


def _share_of_blocks(parts: Sequence[Part], seed: int | None, worker: int, workers: int) -> Iterator[Positions]:
    firsts = np.cumsum([0, *(-(-len(part) // _READ_POSITIONS) for part in parts)])
    order = np.arange(firsts[-1]) if seed is None else np.random.default_rng(seed).permutation(firsts[-1])
    for number in order[worker::workers]:
        owner = int(np.searchsorted(firsts, number, "right")) - 1
        start = int(number - firsts[owner]) * _READ_POSITIONS
        block = parts[owner].read(start, start + _READ_POSITIONS)
        yield block if seed is None else block.take(np.random.default_rng([seed, number]).permutation(len(block)))


def open_data(location: Location) -> Data:
    """Opens labelled data, without reading its positions.

    Args:
        location: A dataset's folder, a `.bag` file, or a shard set such as `action_value@2148_data.bag`.

    Returns:
        The data, with its `manifest` (None for a `.bag`), `len`, `count(split)` and `batches(size)`.

    Example:
        print(oneply.open_data("data/fast").count("train"))
    """
    location = str(location)
    if is_bag(location):
        with concurrent.futures.ThreadPoolExecutor(_BAGS_OPENED_AT_ONCE) as pool:
            paths, size = (
                bag_paths(location),
                _BAGS_OPENED_AT_ONCE,
            )  # A batch at a time, so that an error comes at once.
            bags = [
                bag for start in range(0, len(paths), size) for bag in pool.map(BagFile, paths[start : start + size])
            ]
        targets = {bag.target for bag in bags if len(bag)}
        if len(targets) != 1:
            raise OneplyError(f"{location} holds {'no records' if not targets else 'several kinds of record'}.")
        return Data(location, targets.pop(), None, bags)
    folder = locate(location)
    if exists(folder / MANIFEST):
        return Data.of(location, decode_manifest((folder / MANIFEST).read_bytes(), folder / MANIFEST))
    if (folder / JOB_FILE).exists():
        raise OneplyError(f"The dataset {location} is unfinished. Repeat the command that began it.")
    problem = "is neither a dataset nor a .bag file" if folder.exists() else "does not exist"
    raise OneplyError(f"{location} {problem}. `oneply generate GAMES --out DIR` makes a dataset.")


def decode_manifest(content: bytes, where: object) -> Manifest:
    return decode_stored(content, Manifest, version=FORMAT_VERSION, where=where)


def add_shard(
    folder: Location,
    name: str,
    positions: Positions,
    rng: np.random.Generator,
    notes: Mapping[str, object] | None = None,
) -> None:
    """For data that one process makes. Training expects stored positions to be mixed."""
    with writing(locate(folder) / name) as file:
        write_shard(file, [positions.take(rng.permutation(len(positions)))], notes)


def finish_dataset(folder: Location, names: Sequence[str], kind: Kind, games: int, engine: str = NO_ENGINE) -> None:
    """Makes a dataset of shards that `add_shard` wrote. Those whose names start with "test" are held out."""
    entries = []
    for name in names:
        with (locate(folder) / name).open("rb") as file:
            summary = Shard(file, name).summary
        split: Split = "test" if name.startswith("test") else "train"
        entries.append(ShardEntry(name, split, summary.positions, summary.action_values, summary.sha256))
    positions, moves = sum(each.positions for each in entries), sum(each.action_values for each in entries)
    with writing(locate(folder) / MANIFEST) as file:
        file.write(
            encode_stored(Manifest(FORMAT_VERSION, engine, {}, games, positions, moves, {}, {}, [], entries, kind))
        )


def describe_data(data: Data) -> dict[str, object]:
    if data.manifest is None:
        action_values = data.count() if data.target == "action_value" else 0
        # Counting the positions of shuffled action values means regrouping them, which `generate` does.
        positions = None if action_values else data.count()
        counts = {"positions": positions, "action_values": action_values, "records": data.count()}
        return counts | {"engine": "unknown", "target": data.target, "shards": len(data.parts())}
    splits = {f"{split}_positions": data.count(split) for split in SPLITS}
    fields = msgspec.structs.asdict(data.manifest)
    if not data.manifest.origins:
        del fields["origins"], fields["read"]
    return fields | splits | {"shards": len(data.manifest.shards)}


def verify_data(location: Location) -> Data:
    """Reads all of the data, and raises `OneplyError` naming each shard that is missing or damaged.

    Args:
        location: As for `open_data`.

    Returns:
        The data, if it is whole.

    Example:
        oneply.verify_data("data/fast")
    """
    data = open_data(location)
    if data.manifest is None:
        with progress("Verifying", data.count()) as bar:
            for block in data.blocks():
                bar.advance(len(block))
        return data
    problems = []
    with progress("Verifying", len(data.manifest.shards)) as bar:
        for entry in data.manifest.shards:
            try:
                _verify_shard(locate(data.location) / entry.name, entry)
            except FileNotFoundError:
                problems.append(f"Shard {entry.name} is missing.")
            except DamagedShardError as error:
                problems.append(str(error))
            bar.advance()
    if problems:
        raise OneplyError(f"{' '.join(problems)}\nRestore from a copy, or generate the dataset again.")
    return data


def _verify_shard(path: Place, entry: ShardEntry) -> None:
    with open_stored(path, stream=True) as file:
        shard = Shard(file, entry.name)
        if (shard.summary.sha256, sum(map(len, shard))) != (entry.sha256, entry.positions):
            raise DamagedShardError(entry.name, _NOT_LISTED)
