import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "conformance", "terminal")

from harness import MEMWALK, NOBODY, Process, need  # noqa: E402
from terminal import Terminal  # noqa: E402

# A shell's background job ignores these, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture
def scratch():
    """On a disk, open to all, and gone afterwards: cores are large."""
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="memwalk-test-") as directory:
        os.chmod(directory, 0o777)
        yield Path(directory)


@pytest.fixture
def start(scratch):
    processes = []

    def start_process(*command, script="", **options):
        process = Process(command, scratch, **options)
        processes.append(process)
        process.await_ready(script)
        return process

    yield start_process
    for process in processes:
        process.end()


@pytest.fixture
def terminal(scratch):
    opened = Terminal(scratch)
    yield opened
    opened.close()


@pytest.fixture
def unprivileged():
    """Options for subprocess that give up root, if we have it."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


@pytest.fixture
def as_nobody(scratch, unprivileged):
    """Options for harness.memwalk that run it without root, from where anyone can reach it."""
    return {"program": shutil.copy(MEMWALK, scratch), **unprivileged}


@pytest.fixture
def root():
    need(os.geteuid() == 0, "root")
