"""Workers on this machine. They meet only in the job's folder, whereas Beam's own would listen on every interface."""

import contextlib
import functools
import sys
import threading
from collections.abc import Sequence

from oneply.core.cores import ONE_CORE
from oneply.core.processes import child_process
from oneply.data_gen.runners.task import Task

_REPORTED = 3  # The exit status of a worker that has left its error in the folder.
_SECONDS_BETWEEN_LOOKS = 0.02


def run_in_processes(task: Task, units: Sequence[int], count: int, cancelled: threading.Event) -> None:
    with contextlib.ExitStack() as stack:
        shares = (functools.partial(_work, task, units, index, count) for index in range(count))
        workers = [stack.enter_context(child_process(share, ONE_CORE)) for share in shares]
        while not cancelled.wait(_SECONDS_BETWEEN_LOOKS):
            statuses = {worker.exitcode for worker in workers}
            # One that ends by itself has seen every unit done, or has failed. The others cover for a killed one.
            if statuses & {0, _REPORTED}:
                return
            if None not in statuses:
                raise RuntimeError("every worker was killed, perhaps for lack of memory. Try fewer --workers.")


def _work(task: Task, units: Sequence[int], index: int, count: int) -> None:
    try:
        task.work_through(units, index, count)
    except Exception:
        sys.exit(_REPORTED)
