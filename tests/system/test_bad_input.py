"""Each mistake gets one line; each kind of damage gets the part that could be read."""

import os
import random
import re
import shutil
import subprocess
import time

import pytest
from harness import MEMWALK, build, memwalk, need, refusal, report, tool, wait_until


def test_no_such_process():
    assert "no process has pid 2147483646" in refusal("heap", 2147483646)
    assert "no process has pid" in refusal("heap", "9" * 30)
    assert "no file or process is named 'no-such-thing'" in refusal("heap", "no-such-thing")
    assert "No such file" in refusal("heap", "./no-such-thing")


def test_a_zombie(start):
    process = start(build("minimal.c"))
    process.popen.kill()
    wait_until(lambda: process.thread_states() == ["Z"])
    assert "is a zombie" in refusal("leaks", process.pid)


def test_another_users_process(root, start, as_nobody):
    assert "another user" in refusal("heap", start(build("minimal.c")).pid, **as_nobody)


def test_an_undumpable_process(start, scratch, unprivileged, as_nobody):
    process = start(shutil.copy(build("bystander.c"), scratch), "undumpable", **unprivileged)
    assert "not dumpable" in refusal("heap", process.pid, **as_nobody)


def test_a_process_that_is_already_traced(start):
    process = start(tool("strace"), "-o", "/dev/null", build("bystander.c"))
    assert f"already traced by strace (pid {process.popen.pid})" in refusal("heap", process.pid)


def test_a_process_that_exits_midway(start):
    generator = random.Random(4)
    for _ in range(25):
        process = start(build("bystander.c"), "large", "blocked")
        command = [MEMWALK, "leaks", str(process.pid)]
        inspector = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        time.sleep(generator.uniform(0, 0.06))
        process.popen.kill()
        out, err = inspector.communicate(timeout=60)
        if inspector.returncode == 0:
            assert ": no leaks\n" in out
        else:
            assert re.fullmatch(r"memwalk: pid \d+ (exited while|is a zombie).*\n", err)


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "is empty"),
        (b"hello\n" * 100, "not a core file"),
        (b"MDMP" + bytes(100), "minidump"),
        (b"\xcf\xfa\xed\xfe" + bytes(100), "Mach-O"),
        (b"\x7fELF\x02\x02" + bytes(100), "big-endian"),
        (b"\x1f\x8b" + bytes(100), "damaged"),
        (b'{"name": 1}', "not a memwalk report"),
        (b'{"schema": 1, "comm', "not valid JSON"),
        (b'{"a":' + b"[" * 1_000_000, "not a memwalk report"),
    ],
    ids=range(9),
)
def test_files_that_are_no_core(scratch, content, cause):
    (scratch / "file").write_bytes(content)
    assert cause in refusal("leaks", scratch / "file")


def test_things_that_are_no_core(scratch):
    os.mkfifo(scratch / "pipe")
    assert "not a regular file" in refusal("heap", scratch / "pipe")
    assert "a directory" in refusal("heap", scratch)
    assert "put -- before it" in refusal("heap", build("minimal.c"))


@pytest.mark.parametrize("kind", ["overflow", "zeroed", "top"])
@pytest.mark.parametrize("where", ["in-main", "in-thread"])
def test_an_overwritten_header(start, kind, where):
    process = start(build("damage.c"), kind, where)
    culprit = int(process.said["culprit"], 16)
    heap = report("heap", "--blocks", process.pid)
    assert not heap["complete"]
    (warning,) = heap["warnings"]
    assert (
        f"header at {culprit + 32:#x}" in warning and f"after the block at {culprit:#x}" in warning
    )
    used = {int(block["address"], 16) for block in heap["blocks"] if block["state"] == "used"}
    assert used >= set(range(culprit - 20 * 48, culprit + 1, 48))

    leaks = memwalk("leaks", "--error-exitcode", 3, process.pid, status=125)
    assert "incomplete" in leaks.stdout


@pytest.mark.parametrize("kind", ["tcache-cycle", "fastbin-cycle", "bin-cycle", "wild-link"])
def test_a_broken_free_list(start, kind):
    process = start(build("damage.c"), kind)
    heap = report("heap", process.pid)
    assert not heap["complete"]
    (warning,) = heap["warnings"]
    assert f"is broken: the block at {process.said['culprit']} links to" in warning
    assert heap["used"]["blocks"] >= 32


def test_another_allocator_is_named(start):
    library = build("own_malloc.c", "-shared", "-fPIC")
    process = start(build("minimal.c"), env={"LD_PRELOAD": str(library)})
    heap = report("heap", process.pid)
    assert (heap["complete"], heap["used"]) == (False, None)
    assert "own_malloc has a malloc of its own" in heap["warnings"][0]
    assert "own_malloc" in memwalk("leaks", "--error-exitcode", 3, process.pid, status=125).stdout


def test_a_child_of_pid_2_in_a_container_is_no_kernel_thread(root):
    # The first thread of a process shows no memory once it has exited.
    script = """
        sleep 600 | "$0" leaderless >/dev/null &
        until grep -q zombie /proc/$!/status; do sleep 0.01; done
        grep -qx 'PPid:.2' /proc/$!/status && "$1" map $!
    """
    enter = [tool("unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"]
    command = [*enter, "timeout", "120", "sh", "-c", script, build("bystander.c"), MEMWALK]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and "glibc" in result.stdout, result.stderr


def test_a_process_that_never_called_malloc(start):
    heap = report("heap", start(build("minimal.c"), "idle").pid)
    assert (heap["complete"], heap["used"]) == (True, {"blocks": 0, "bytes": 0})
    assert heap["warnings"] == ["The process has never called malloc."]


def test_a_container_resolves_files_through_its_own_root(start, scratch, unprivileged, as_nobody):
    enter = [tool("unshare"), "--user", "--map-root-user", "--mount"]
    need(subprocess.run([*enter, "true"], **unprivileged).returncode == 0, "user namespaces")
    # Outside, the same path is an innocent library.
    inside = shutil.copy(build("own_malloc.c", "-shared", "-fPIC"), scratch / "inside.so")
    outside = shutil.copy(build("library.c", "-shared", "-fPIC"), scratch / "libplain.so")
    program = shutil.copy(build("minimal.c"), scratch)
    script = f"mount --bind {inside} {outside} && LD_PRELOAD={outside} exec {program}"
    process = start(*enter, "sh", "-c", script, **unprivileged)
    assert (
        "libplain.so has a malloc of its own"
        in report("heap", process.pid, **as_nobody)["warnings"][0]
    )
