"""Slurm jobs, through submitit."""

import contextlib
import dataclasses
import importlib.util
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Self

from oneply.core import defaults
from oneply.core.errors import OneplyError, require_positive
from oneply.storage.cache import cache_folder

_TIME_LIMIT = re.compile(r"(?:(\d{1,3})-(\d\d?)(?::(\d\d?))?|(\d{1,3}):(\d\d?)(?=:)|(\d{1,6}))(?::(\d\d?))?")
_NEVER_STARTS = re.compile(r"Partition(Time|Node)Limit|PartitionConfig|PerJob")
_MEMORY_A_CORE = "2G"
_MOST_SECONDS_BETWEEN_LOOKS = 15


@dataclasses.dataclass(frozen=True)
class Slurm:
    """The Slurm jobs that a command keeps running. Each has `workers` cores, by default one.

    An account or a QOS comes from Slurm's own variables, such as SBATCH_ACCOUNT.
    """

    partition: str | None = None
    jobs: int = defaults.SLURM_JOBS
    # Of each job, as `sbatch --time` takes it. One that runs out is replaced.
    time_limit: str = defaults.SLURM_TIME_LIMIT

    def __post_init__(self) -> None:
        require_positive(10_000, jobs=self.jobs)
        if self.partition is not None and not re.fullmatch(r"[\w.,+-]+", self.partition):
            raise OneplyError(f"{self.partition!r} is not the name of a partition. `sinfo` lists them.")
        if not self.minutes:
            raise OneplyError(f"{self.time_limit!r} is not a time limit. Write minutes, H:MM:SS or DAYS-H:MM:SS.")

    @property
    def minutes(self) -> int:
        """
        >>> [Slurm(time_limit=limit).minutes for limit in ("90", "90:30", "1:30:00", "1-2", "1-2:03", "1-2:03:00")]
        [90, 91, 90, 1560, 1563, 1563]
        """
        if not (match := _TIME_LIMIT.fullmatch(str(self.time_limit))):
            return 0
        *parts, seconds = (int(part or 0) for part in match.groups())
        return sum(part * unit for part, unit in zip(parts, (1440, 60, 1, 60, 1, 1), strict=True)) + bool(seconds)


def require_slurm() -> None:
    if not importlib.util.find_spec("submitit"):
        raise OneplyError("--slurm needs an extra. Install oneply[slurm].")
    if not shutil.which("sbatch"):
        raise OneplyError("--slurm needs `sbatch`, which is not on PATH. Run the command on the cluster's login node.")


@contextlib.contextmanager
def _interrupted_by_hangup() -> Iterator[None]:
    """A lost terminal or `scancel` would otherwise end the driver at once, and leave its jobs running."""
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGHUP, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        yield


def _ask_slurm(*command: str) -> subprocess.CompletedProcess[str]:
    """Without the user's filters, which would hide jobs."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    return subprocess.run(command, capture_output=True, text=True, env=variables)


def _call(function: Callable[..., object], *arguments: object) -> None:
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # submitit's warning of the time limit would pass for an error.
    function(*arguments)


class Jobs(contextlib.AbstractContextManager):
    """Jobs with one name, and a private folder for what they are handed. Leaving cancels them."""

    def __init__(self, slurm: Slurm, *, tasks: int = 1, cores: int = 1, gpus: int | None = None) -> None:
        import submitit

        (parent := cache_folder() / "slurm").mkdir(parents=True, exist_ok=True)
        self.folder = Path(tempfile.mkdtemp(prefix="oneply-", dir=parent))
        self._executor = submitit.SlurmExecutor(self.folder)
        self._executor.update_parameters(
            job_name=self.folder.name,
            partition=slurm.partition,
            time=slurm.minutes,
            ntasks_per_node=tasks,
            cpus_per_task=cores,
            gpus_per_node=gpus,
            mem_per_cpu=_MEMORY_A_CORE,
            signal_delay_s=1,
            stderr_to_stdout=True,
        )
        self._keeps_logs, self._started, self._signals = False, time.monotonic(), contextlib.ExitStack()
        # Variables outrank a script's own lines.
        self._overruled = ["SBATCH_JOB_NAME", "SBATCH_TIMELIMIT", *(["SBATCH_PARTITION"] if slurm.partition else [])]

    def __enter__(self) -> Self:
        self._signals.enter_context(_interrupted_by_hangup())
        return self

    def submit(self, function: Callable[..., object], *arguments: object) -> str:
        """Returns the job's number."""
        from submitit.core.utils import FailedJobError
        from submitit.helpers import clean_env

        users = {name: value for name, value in os.environ.items() if name.startswith(("SBATCH_", "SLURM_CONF"))}
        try:
            with clean_env():  # The driver may itself be a Slurm job, whose settings `srun` would take up.
                os.environ.update({name: value for name, value in users.items() if name not in self._overruled})
                return self._executor.submit(_call, function, *arguments).job_id
        except FailedJobError as error:
            cause = str(error).strip().splitlines()[-1]
            raise OneplyError(f"Slurm refused a job ({cause}). Check --partition, --jobs and --time-limit.") from None

    def queued(self) -> dict[str, str] | None:
        """Each job, and why it waits. None while the controller is too busy to say.

        submitit would ask `sacct`, which not every cluster has.
        """
        listing = _ask_slurm("squeue", "--noheader", "--all", "--format=%i %r", f"--name={self.folder.name}")
        return None if listing.returncode else dict(line.partition(" ")[::2] for line in listing.stdout.splitlines())

    def ended(self, running: Mapping[int, str], queued: Mapping[str, str] | None) -> list[int]:
        """The keys of the `running` jobs that are no longer `queued`. It refuses to wait for what would never start."""
        for reason in filter(_NEVER_STARTS.search, (queued or {}).values()):
            raise OneplyError(f"Slurm would never start the jobs ({reason}). Lower --time-limit or --workers.")
        return [key for key, job in running.items() if queued is not None and job not in queued]

    def pause(self) -> None:
        time.sleep(min(1 + (time.monotonic() - self._started) / 20, _MOST_SECONDS_BETWEEN_LOOKS))

    def failure(self, job: str) -> OneplyError:
        self._keeps_logs = True
        return OneplyError(
            f"Slurm's jobs keep ending without finishing any work. See job {job}'s log in {self.folder}.\n"
            "The nodes must see that folder, this Python and --out, and --time-limit must allow a few minutes."
        )

    def __exit__(self, *_: object) -> None:
        with self._signals:
            self._cancel()

    def _cancel(self) -> None:
        _ask_slurm("scancel", f"--name={self.folder.name}")
        deadline = time.monotonic() + 60
        while self.queued() and time.monotonic() < deadline:  # A dying worker may still write to the job's folder.
            time.sleep(0.5)
        for path in self.folder.glob("*.pkl"):
            path.unlink()
        if not self._keeps_logs:
            shutil.rmtree(self.folder, ignore_errors=True)
