"""--fork: the pitfalls of an injected clone, and memwalk's death at every step of it."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import MEMWALK, build, memwalk, need, refusal, report, tool, wait_until

UNDISTURBED = {"signals": 0, "impostors": 0, "damage": 0, "children": 0}


def sightings(process):
    os.kill(process.pid, signal.SIGUSR1)
    return process.ask("")


def assert_undisturbed(process):
    rounds = sightings(process)["rounds"]
    wait_until(lambda: sightings(process)["rounds"] > rounds + 1)
    seen = sightings(process)
    assert {name: seen[name] for name in UNDISTURBED} == UNDISTURBED


def has_only_zombies(process):
    try:
        return all(") Z " in Path(f"/proc/{pid}/stat").read_text() for pid in process.children())
    except (FileNotFoundError, ProcessLookupError):  # it has just been reaped
        return False


@pytest.mark.parametrize("mode", ["sleeping", "suspended", "spinning", "coroutine", "deep"])
@pytest.mark.parametrize("flags", [[], ["-m32"], ["-static"]])
def test_a_clone_leaves_no_trace(start, mode, flags):
    process = start(build("forkable.c", "-Wl,-z,now", *flags), mode)
    for _ in range(5):
        leaks = report("leaks", "--fork", process.pid)
        assert (leaks["warnings"], leaks["definite"]["blocks"]) == ([], 0)
        assert leaks["reachable"]["bytes"] >= 3000 and leaks["pause_ns"] > 0
        assert process.children() == []
    assert sightings(process)["wake_ups"] == 0
    assert_undisturbed(process)


@pytest.mark.parametrize("mode", ["sleeping", "suspended", "spinning", "coroutine", "deep"])
@pytest.mark.parametrize("flags", [[], ["-m32"]])
@pytest.mark.parametrize("delay", [0, 3000])
def test_memwalk_may_die_after_any_step(start, mode, flags, delay):
    process = start(build("forkable.c", "-Wl,-z,now", *flags), mode)
    shim = {
        "LD_PRELOAD": str(build("mortal.c", "-shared", "-fPIC")),
        "DIE_DELAY": str(delay),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }
    for step in itertools.count(1):
        result = memwalk(
            "heap", "--fork", process.pid, env={**shim, "DIE_AFTER": str(step)}, status=None
        )
        if result.returncode != -signal.SIGKILL:
            break
        if mode == "spinning":
            os.killpg(process.pid, signal.SIGWINCH)  # a clone must run no handler either
        wait_until(lambda: has_only_zombies(process))
    assert result.returncode == 0 and step > 40 and process.children()
    assert sightings(process)["wake_ups"] <= (mode in ("sleeping", "deep")) * step
    assert_undisturbed(process)


def test_blocked_calls_see_no_eintr(start):
    process = start(build("bystander.c"), "blocked", "thread-churn")
    for _ in range(20):
        assert report("leaks", "--fork", process.pid)["definite"]["blocks"] == 0
    assert process.ask()["interruptions"] == 0


def test_no_signal_is_lost(start):
    process = start(build("bystander.c"), "signals")
    sent = 0
    for _ in range(20):
        with subprocess.Popen(
            [MEMWALK, "heap", "--fork", str(process.pid)], stdout=subprocess.DEVNULL
        ) as inspector:
            while inspector.poll() is None:
                os.kill(process.pid, signal.SIGRTMIN)
                sent += 1
                time.sleep(0.0002)
        assert inspector.returncode == 0
    wait_until(lambda: process.ask()["signals"] >= sent)
    assert (process.ask()["signals"], process.children()) == (sent, [])


def test_a_stopped_process_is_simply_copied(start):
    process = start(build("forkable.c"), "spinning")
    os.kill(process.pid, signal.SIGSTOP)
    wait_until(lambda: process.thread_states() == ["T"])
    assert report("leaks", "--fork", process.pid)["definite"]["blocks"] == 0
    wait_until(lambda: process.thread_states() == ["T"])


def test_in_a_pid_namespace(root, start):
    enter = [tool("unshare"), "--pid", "--fork", "--kill-child"]
    need(subprocess.run([*enter, "true"]).returncode == 0, "pid namespaces")
    process = start(*enter, build("forkable.c"), "sleeping")
    (process.pid,) = process.children()
    assert report("leaks", "--fork", process.pid)["warnings"] == []
    assert process.children() == []


def test_refused_under_seccomp(start):
    process = start(build("forkable.c"), "seccomp")
    for verb in ("leaks", "overview"):
        assert "seccomp filter" in refusal(verb, "--fork", process.pid)
    assert_undisturbed(process)


@pytest.mark.parametrize("flags", [[], ["-m32"]])
def test_allowed_under_a_filter_that_allows_the_calls(root, start, flags):
    process = start(build("forkable.c", *flags), "container")
    assert report("leaks", "--fork", process.pid)["warnings"] == []
    assert process.children() == []
    assert_undisturbed(process)


def test_refused_under_a_filter_that_cannot_be_read(start, scratch, unprivileged, as_nobody):
    process = start(shutil.copy(build("forkable.c"), scratch), "container", **unprivileged)
    assert "CAP_SYS_ADMIN" in refusal("leaks", "--fork", process.pid, **as_nobody)


def test_refused_where_memory_is_pinned(start):
    assert "pinned" in refusal("leaks", "--fork", start(build("forkable.c"), "pinned").pid)


def test_refused_where_system_calls_may_be_dispatched(start):
    process = start(build("forkable.c"), "dispatch")
    assert "safely be borrowed" in refusal("leaks", "--fork", process.pid)
    assert_undisturbed(process)


def test_the_clone_holds_no_descriptor(start):
    process = start(build("bystander.c"), "large")
    counts = set()
    with subprocess.Popen(
        [MEMWALK, "heap", "--fork", str(process.pid)], stdout=subprocess.DEVNULL
    ) as inspector:
        while inspector.poll() is None:
            for child in process.children():
                with contextlib.suppress(OSError):
                    descriptors = os.listdir(f"/proc/{child}/fd")
                    if ") t " in Path(f"/proc/{child}/stat").read_text():
                        counts.add(len(descriptors))
    assert 0 in counts


def test_as_an_ordinary_user_and_at_the_limit_on_processes(start, scratch, unprivileged, as_nobody):
    program = shutil.copy(build("forkable.c"), scratch)
    assert (
        report("leaks", "--fork", start(program, **unprivileged).pid, **as_nobody)["warnings"] == []
    )
    process = start(program, "no-children", **unprivileged)
    assert "limit on processes" in refusal("leaks", "--fork", process.pid, **as_nobody)
    assert_undisturbed(process)
