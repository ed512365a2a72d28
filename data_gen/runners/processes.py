"""Workers on this machine. They meet only in the job's folder, so nothing listens on a port.

`multiprocessing` would run the user's script again in each of them, and Beam's own processes listen on every interface.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

from oneply.core.cores import ONE_CORE
from oneply.data_gen.runners.task import Task

_REPORTED = 3  # The exit status of a worker that has left its error in the folder.


def run_in_processes(task: Task, units: Sequence[int], count: int) -> None:
    command, environment = (
        [sys.executable, "-P", "-m", __name__],
        os.environ | ONE_CORE | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    with contextlib.ExitStack() as stack:
        workers = []
        for _ in range(count):
            # In a session of its own, so that Ctrl-C reaches only the driver.
            worker = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, start_new_session=True)
            workers.append(stack.enter_context(worker))
            stack.callback(worker.terminate)
        for index, worker in enumerate(workers):
            assert worker.stdin
            pickle.dump((task, units, index, count), worker.stdin)
            worker.stdin.flush()
        # The first to end of its own accord has seen every unit done, or has failed. The others cover for a killed one.
        while not {0, _REPORTED} & (statuses := {worker.poll() for worker in workers}):
            if None not in statuses:
                raise RuntimeError("every worker was killed, perhaps for lack of memory. Try fewer --workers.")
            time.sleep(0.02)


def _work() -> None:
    task, *share = pickle.load(sys.stdin.buffer)

    def end_with_driver() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=end_with_driver, daemon=True).start()
    try:
        task.work_through(*share)
    except Exception:
        sys.exit(_REPORTED)


if __name__ == "__main__":
    _work()
