"""The `generate` jobs of `distil`, and how large they must be to fill their time."""

import concurrent.futures
import contextlib
import dataclasses
import time
from collections.abc import Iterator, Sequence

import msgspec

from oneply.core.cores import usable_cores
from oneply.data_gen.definition import with_chosen_positions
from oneply.data_gen.estimate import seconds_a_position
from oneply.data_gen.extract import positions_to_label
from oneply.data_gen.generate import run_job, unfinished_job
from oneply.data_gen.job import Job
from oneply.data_gen.runners.runner import Runner
from oneply.data_gen.runners.slurm import Slurm
from oneply.data_gen.selection.mix import Origin, by_origin
from oneply.data_gen.sources import find_sources
from oneply.datasets.dataset import MANIFEST, Bookmarks, Data, Manifest, open_data
from oneply.datasets.exclusions import Exclusions
from oneply.distil.held_out import held_out_fens, into_test_split
from oneply.model.model import Model
from oneply.model.model_file import write_model_file
from oneply.storage.places import Place, remove, writing

_FEWEST_POSITIONS = 64
_TIMING_SHARE = 0.01  # Of the first job's time, for finding out how large it should be.
_TRAINERS_CORES = 2


@dataclasses.dataclass
class Labelling:
    job: Job  # The inputs and the labels, which all the jobs share.
    work: Place  # For what a job reads until it is finished.
    stockfish: str | None = None
    beam_options: Sequence[str] = ()
    workers: int | None = None
    slurm: Slurm | None = None
    exclusions: Exclusions = dataclasses.field(default_factory=Exclusions)
    seconds_each: float | None = None  # For a position, in the last job that ran from start to end, or a sample.

    def runner(self) -> Runner:
        return Runner(self.beam_options, self.workers, self.slurm)

    def held_out(self, folder: Place, count: int) -> dict[Origin, Data]:
        """A dataset for each kind of input that has held-out entries. One that is there already is kept."""
        datasets = {}
        for origin, sources in by_origin(self.job.sources).items():
            out, listed = folder / origin, self.work / f"held-out-{origin}.fen"
            if not (out / MANIFEST).exists():
                job = unfinished_job(out) or self._job_for(held_out_fens(sources, count), listed)
                if not job:
                    continue
                run_job(job, into_test_split, out, self.runner(), self.stockfish)
            remove(listed)
            datasets[origin] = open_data(out)
        return datasets

    def _job_for(self, fens: list[str], file: Place) -> Job | None:
        if not fens:
            return None
        with writing(file) as opened:
            opened.write("\n".join([*fens, ""]).encode())
        return msgspec.structs.replace(self.job, sources=find_sources(file))

    def label(self, out: Place, student: Model | None, start: Bookmarks, seconds: float) -> Manifest:
        """Makes a dataset in about `seconds`, reading the inputs from `start` on.

        A job that has begun keeps its size and its student.
        """
        if not (out / MANIFEST).exists():
            begun, runner = unfinished_job(out), self.runner()
            job = begun or self._sized_job(out, student, start, seconds)
            started = time.monotonic()
            manifest = run_job(job, positions_to_label, out, runner, self.stockfish, self.exclusions)
            if not begun:
                self.seconds_each = (time.monotonic() - started) / max(manifest.positions, 1)
        remove(self._student_file(out))
        finished = open_data(out).manifest
        assert finished
        return finished

    @contextlib.contextmanager
    def meanwhile(self, out: Place, student: Model | None, start: Bookmarks, seconds: float) -> Iterator[None]:
        """Labels on this machine while its accelerator is busy with the block.

        A later `label` finishes the job, and meets any error again, so that the block's work is not lost to it.
        """
        if (out / MANIFEST).exists():
            yield
            return
        runner = Runner(workers=min(self.workers or usable_cores(), max(usable_cores() - _TRAINERS_CORES, 1)))
        job = unfinished_job(out) or self._sized_job(out, student, start, seconds)
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            pool.submit(run_job, job, positions_to_label, out, runner, self.stockfish, self.exclusions)
            try:
                yield
            finally:
                runner.cancelled.set()

    def position_seconds(self, student: Model | None, seconds: float) -> float:
        """How long a position takes, with all the workers. A share of `seconds` may go on timing a sample."""
        if not self.seconds_each:
            job = self._smallest_job(self.work / "sample", student)
            self.seconds_each = seconds_a_position(job, self.stockfish, _TIMING_SHARE * seconds) / self.runner().cores
            remove(self._student_file(self.work / "sample"))
        return self.seconds_each

    def _sized_job(self, out: Place, student: Model | None, start: Bookmarks, seconds: float) -> Job:
        positions = max(round(seconds / self.position_seconds(student, seconds)), _FEWEST_POSITIONS)
        return msgspec.structs.replace(self._smallest_job(out, student), positions=positions, start=start)

    def _smallest_job(self, out: Place, student: Model | None) -> Job:
        if student:
            write_model_file(student, self._student_file(out))
        return with_chosen_positions(self.job, _FEWEST_POSITIONS, self._student_file(out) if student else None)

    def _student_file(self, out: Place) -> Place:
        return self.work / f"student-of-{out.name}.oneply"
