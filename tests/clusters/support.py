import contextlib
import os
import signal
import socket
import subprocess

from oneply import verify_data
from oneply.storage.places import files_under
from tests.data_gen.test_cluster import heed_ctrl_c
from tests.support import start, wait_until

GAMES = 200
PATIENCE = 900


@contextlib.contextmanager
def daemons(folder, **variables):
    """Gives a function that starts a program, whose output goes to a file in `folder`."""
    started = []

    def start_daemon(*command):
        with (folder / f"daemon-{len(started)}.log").open("w") as log:
            environment = os.environ | {name: str(value) for name, value in variables.items()}
            options = {"stdout": log, "stderr": log, "cwd": folder, "env": environment, "start_new_session": True}
            started.append(subprocess.Popen(list(map(str, command)), **options))
        return started[-1]

    try:
        yield start_daemon
    finally:
        for process in started:
            kill_group(process)


def kill_group(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def labelled(out):
    return len(files_under(f"{out}/work/labels"))


@contextlib.contextmanager
def labelling(job, out, *flags, **options):
    """Gives the driver once two units are labelled."""
    driver = start("generate", *job[0], "--out", out, *flags, preexec_fn=heed_ctrl_c, start_new_session=True, **options)
    try:
        wait_until(lambda: labelled(out) >= 2, driver, PATIENCE)
        yield driver
    finally:
        kill_group(driver)


def assert_finishes(driver, job, out):
    assert driver.wait(PATIENCE) == 0
    assert verify_data(out).manifest.shards == job[1]
