"""A stage's workers in Slurm jobs. They meet only in the job's folder, so nothing listens on a port."""

from collections.abc import Sequence

from oneply.core.errors import log
from oneply.core.progress import console
from oneply.data_gen.runners.slurm import Jobs, Slurm
from oneply.data_gen.runners.task import ERRORS, Task


def run_on_slurm(task: Task, units: Sequence[int], slurm: Slurm, workers: int) -> None:
    count = min(slurm.jobs, -(-len(units) // workers))
    with Jobs(slurm, tasks=min(workers, len(units))) as jobs, task.launched() as task:
        console.print(f"{task.stage.title} in {count} Slurm job{'s' * (count > 1)}. Logs are in {jobs.folder}")
        running: dict[int, str] = {}
        left, ended_in_vain = len(units), 0
        while True:
            queued = jobs.queued()  # Before the units are counted, or a job that has just finished would seem lost.
            if not (pending := task.stage.pending()) or task.stage.folder.names(ERRORS):
                return
            ended = jobs.ended(running, queued)
            ended_in_vain = len(ended) + (ended_in_vain if len(pending) == left else 0)
            if ended_in_vain > 2 * count:
                raise jobs.failure(running[ended[0]])
            for share in ended:
                log.warning("Slurm job %s ended before the work did. Submitting another.", running.pop(share))
            for share in sorted(set(range(count)) - running.keys()):
                running[share] = jobs.submit(_work, task, units, share, count)
            left = len(pending)
            jobs.pause()


def _work(task: Task, units: Sequence[int], share: int, shares: int) -> None:
    import submitit

    job = submitit.JobEnvironment()
    task.work_through(units, share * job.num_tasks + job.global_rank, shares * job.num_tasks)
