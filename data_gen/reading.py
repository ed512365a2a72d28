"""Stage 1: take the input's pieces in order. The workers read ahead where they can, and the driver does the rest.

A *piece* is a part of the input that can be read on its own, such as some megabytes of a PGN file. An *entry* is one
game, puzzle or line. A piece's entries are stored in *chunks*, and its `Cut` records how far that has come.
"""

import bisect
import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

import msgspec

from oneply.core.errors import log
from oneply.core.progress import progress
from oneply.data_gen.chunks import CHUNKS, Cut, Cutter
from oneply.data_gen.folder import WORK, Folder
from oneply.data_gen.job import Job
from oneply.data_gen.pieces import Piece, bytes_of, divide, is_short, whole
from oneply.data_gen.runners.runner import Runner
from oneply.data_gen.stage import FEW_UNITS, Stage
from oneply.storage.places import files_under, is_local
from oneply.storage.web import is_url

T = TypeVar("T")

_STATE = f"{WORK}/reading.json"
_PIECES = f"{WORK}/pieces.json"
_MOST_GROWTH = 128  # What has been read so far may be a poor guide to the rest.
_MARGIN = 1.05  # Reading a few pieces too many costs less than another launch.


class _State(Cut):
    """The piece that is being cut, and those before it."""

    earlier: list[Cut] = msgspec.field(default_factory=list)
    owed: int | None = 0  # The entries that an interrupted call had yet to add. None is all that there are.


def has_begun(folder: Folder) -> bool:
    return folder.exists(_STATE) or bool(folder.names(CHUNKS))


@dataclasses.dataclass
class ReadAhead(Stage):
    """Workers cut whole pieces, before the driver knows that it needs all of each."""

    title = "Reading ahead"
    subfolder = "ahead"

    job: Job
    pieces: dict[int, Piece]

    @property
    def units(self) -> Sequence[int]:
        return list(self.pieces)

    def run(self, unit: int) -> None:
        cut, sources = Cut(prefix=f"ahead-{unit}-"), [self.job.sources[part.source] for part in self.pieces[unit]]
        # The input need not be on a shared disk. A piece that is left uncut falls to the driver.
        if all(files_under(source.location) == {source.location: source.size} for source in sources):
            for _ in Cutter(self.job, self.folder, self.pieces[unit], cut).add_chunks(None):
                self.stop_if_abandoned()
        self.folder.write(self.unit_name(unit), msgspec.json.encode(cut))


class Reader:
    """Its chunks depend only on the job and on the calls of `read`: not on who cut them, nor on interruptions."""

    def __init__(self, job: Job, folder: Folder, runner: Runner) -> None:
        self._job, self._folder, self._runner = job, folder, runner
        self._pieces = self._stored(_PIECES, list[Piece]) or self._divided()
        self._written = folder.names(CHUNKS)
        self._state = self._stored(_STATE, _State) or _State()
        if not self._written.issuperset(self.chunks):
            self._state = _State()  # A damaged chunk was removed.
        self._cutter: Cutter | None = None
        if self._state.owed != 0:
            self.read(self._state.owed)

    def _divided(self) -> list[Piece]:
        sources = self._job.sources
        pieces = [whole(sources)] if sources[0].kind == "bag" else divide(sources)
        self._folder.write(_PIECES, msgspec.json.encode(pieces))
        return pieces

    def _stored(self, name: str, kind: type[T]) -> T | None:
        try:
            return msgspec.json.decode(self._folder.read(name), type=kind) if self._folder.exists(name) else None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            log.warning("%s is damaged (%s). Reading the input again.", self._folder.path(name), error)
            return None

    @property
    def _cuts(self) -> list[Cut]:
        return [*self._state.earlier, self._state]

    @property
    def chunks(self) -> list[str]:
        return [name for cut in self._cuts for name in cut.names()]

    @property
    def skipped(self) -> Counter[str]:
        return sum((Counter(cut.skipped) for cut in self._cuts), Counter())

    @property
    def exhausted(self) -> bool:
        return self._state.exhausted and len(self._cuts) == len(self._pieces)

    def read(self, wanted: int | None) -> None:
        """Adds chunks of `wanted` more entries in all, or of all that are left."""
        while wanted != 0 and not self.exhausted:
            added = self._begin_next_piece(wanted) if self._state.exhausted else self._cut_here(wanted)
            wanted = self._state.owed = None if wanted is None else wanted - added
            self._folder.write(_STATE, msgspec.json.encode(self._state))

    def _begin_next_piece(self, wanted: int | None) -> int:
        """Takes over what a worker cut of it, if that serves. Returns how many entries that adds."""
        earlier = msgspec.convert(msgspec.to_builtins(self._cuts), list[Cut])
        index, self._cutter = len(earlier), None
        name = ReadAhead.unit_name(index)
        if not self._folder.exists(name):
            self._read_ahead(index, wanted)
        cut = self._stored(name, Cut)
        is_whole = cut is not None and cut.exhausted and self._written.issuperset(cut.names())
        # A piece that would complete the count is cut again, so that no game after the last one is counted as skipped.
        if cut is None or not is_whole or cut.entries >= (wanted or math.inf):
            cut = Cut(prefix=f"{index}-")
        self._state = _State(**msgspec.structs.asdict(cut), earlier=earlier)
        return cut.entries

    def _cut_here(self, wanted: int | None) -> int:
        """The driver cuts the current piece itself. Returns how many entries that adds."""
        index, before = len(self._state.earlier), self._state.entries
        self._cutter = self._cutter or Cutter(self._job, self._folder, self._pieces[index], self._state)
        done = sum(cut.entries for cut in self._cuts)
        with progress("Reading", wanted and done + wanted, done=done) as bar:
            for size in self._cutter.add_chunks(wanted):
                bar.advance(size)
        return self._state.entries - before

    def _read_ahead(self, first: int, wanted: int | None) -> None:
        """Has the workers cut the pieces from `first` on: as many as should hold `wanted` entries."""
        count = len(self._pieces)
        if wanted is not None:
            bytes_read = sum(map(bytes_of, self._pieces[:first]))
            entries_read = sum(cut.entries for cut in self._cuts)
            bytes_wanted = bytes_read * min(_MARGIN * wanted / max(entries_read, 1), _MOST_GROWTH)
            piece_ends = list(itertools.accumulate(map(bytes_of, self._pieces[first:])))
            count = bisect.bisect(piece_ends, bytes_wanted) + 1
        pieces = {
            index: piece
            for index, piece in enumerate(self._pieces[first : first + count], first)
            if (wanted is None or is_short(piece)) and self._workers_may_see(piece)
        }
        if first in pieces and len(pieces) > FEW_UNITS:
            self._runner.run(ReadAhead(self._folder, self._job, pieces))
            self._written = self._folder.names(CHUNKS)

    def _workers_may_see(self, piece: Piece) -> bool:
        """Never a URL: a whole cluster should not descend on somebody's web server."""
        share_a_disk = not self._runner.uses_beam or is_local(self._folder.root)
        locations = [self._job.sources[part.source].location for part in piece]
        return all(not is_url(each) and (share_a_disk or not is_local(each)) for each in locations)
