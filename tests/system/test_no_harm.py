"""A process that was inspected goes on exactly as before."""

import os
import random
import resource
import signal
import subprocess
import threading
import time

import pytest
from harness import (
    ANY_PAUSE,
    MEMWALK,
    MIB,
    SANITIZED,
    blocks_by_kind,
    build,
    limited,
    memwalk,
    refusal,
    report,
    wait_until,
)


def inspect_and_kill(pid, generator, longest):
    inspector = subprocess.Popen([MEMWALK, "leaks", str(pid)], stdout=subprocess.DEVNULL)
    time.sleep(generator.uniform(0, longest))
    inspector.kill()
    inspector.wait()


def run_time(pid):
    began = time.monotonic()
    memwalk("leaks", pid)
    return time.monotonic() - began


@pytest.mark.parametrize("flags", [[], ["-m32"]])
def test_blocked_calls_see_no_eintr(start, flags):
    process = start(build("bystander.c", *flags), "blocked")
    for _ in range(10):
        process.await_idle()
        assert report("leaks", process.pid)["complete"]
    process.await_idle()
    assert process.ask()["interruptions"] == 0


@pytest.mark.parametrize("killed", [False, True])
def test_no_signal_is_lost(start, killed):
    process = start(build("bystander.c"), "signals")
    generator, longest = random.Random(1), run_time(process.pid)
    done, sent = threading.Event(), []

    def send():
        while not done.is_set() and len(sent) < 200_000:
            sent.extend(os.kill(process.pid, signal.SIGRTMIN) for _ in range(20))
            time.sleep(0.0002)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        for _ in range(60):
            inspect_and_kill(process.pid, generator, longest) if killed else memwalk(
                "heap", process.pid
            )
    finally:
        done.set()
        sender.join()
    wait_until(lambda: process.ask()["signals"] >= len(sent))
    assert process.ask()["signals"] == len(sent)


def test_a_stopped_process_stays_stopped(start):
    process = start(build("bystander.c"), "malloc-threads")
    os.kill(process.pid, signal.SIGSTOP)
    wait_until(lambda: set(process.thread_states()) == {"T"})
    first = report("heap", "--blocks", process.pid)
    wait_until(lambda: set(process.thread_states()) == {"T"})
    assert report("heap", "--blocks", process.pid)["blocks"] == first["blocks"]
    os.kill(process.pid, signal.SIGCONT)
    rounds = process.ask()["rounds"]
    wait_until(lambda: process.ask()["rounds"] > rounds)


def test_threads_may_come_and_go(start):
    process = start(build("bystander.c"), "thread-churn")
    for _ in range(60):
        leaks = report("leaks", process.pid, *ANY_PAUSE)
        assert leaks["complete"], leaks["warnings"]
        assert leaks["definite"]["blocks"] == 0, leaks["groups"]
    rounds = process.ask()["rounds"]
    wait_until(lambda: process.ask()["rounds"] > rounds)


@pytest.mark.parametrize("mode", ["malloc-alone", "malloc-threads"])
@pytest.mark.parametrize("flags", [[], ["-static"], ["-m32"]])
def test_a_target_inside_malloc_is_let_out_first(start, mode, flags):
    process = start(build("bystander.c", *flags), mode)
    for _ in range(40):
        leaks = report("leaks", process.pid, *ANY_PAUSE)
        assert leaks["complete"], leaks["warnings"]
        assert blocks_by_kind(leaks)["definite"] == 0, leaks["groups"]


def test_killing_memwalk_at_any_moment_leaves_the_target_running(start):
    process = start(build("bystander.c"), "blocked", "large", "thread-churn")
    generator, longest = random.Random(2), run_time(process.pid)
    for _ in range(60):
        before = process.ask()
        inspect_and_kill(process.pid, generator, longest)
        wait_until(lambda: process.ask()["rounds"] > before["rounds"])
        wait_until(lambda: not {"t", "T"} & set(process.thread_states()))
        assert process.ask()["interruptions"] <= before["interruptions"] + 2  # one for each waiter
    assert process.field("TracerPid") == 0


def test_the_target_uses_no_more_memory_afterwards(start):
    # Its pages are shared with its parent: pinning one would give it a copy.
    process = start(build("bystander.c"), "large", "forked")
    process.await_idle()

    def usage():
        rollup = [process.field(name, "smaps_rollup") for name in ("Rss", "Private_Dirty")]
        return rollup + [process.field("VmPTE")]

    process.pin_files()
    before = usage()
    assert report("leaks", process.pid)["reachable"]["bytes"] > 328 * MIB
    assert usage() == before


def test_a_process_whose_first_thread_has_exited(start):
    process = start(build("bystander.c"), "leaderless")
    wait_until(lambda: "Z" in process.thread_states())
    leaks = report("leaks", process.pid)
    assert (leaks["complete"], leaks["definite"]["blocks"]) == (True, 0)


def test_a_thread_that_cannot_stop_does_not_hold_the_others(start):
    process = start(build("bystander.c"), "stuck")
    wait_until(lambda: "D" in process.thread_states())
    leaks = report("leaks", process.pid)
    assert not leaks["complete"]
    assert f"Thread {process.pid} did not stop" in leaks["warnings"][0]
    assert process.ask()["pid"] == process.pid


@pytest.mark.skipif(SANITIZED, reason="AddressSanitizer cannot run under a memory limit")
def test_a_target_beyond_the_budget_spills_to_a_private_file(start, scratch):
    process = start(build("bigheap.cpp"), 2_000_000)
    process.await_idle()
    tight = {"preexec_fn": limited(resource.RLIMIT_DATA, 100 * MIB)}
    spill = scratch / "spill"
    spill.mkdir()
    spilled = report("leaks", process.pid, "--tmpdir", spill, **tight)
    assert spilled["groups"] == report("leaks", process.pid)["groups"]
    assert spilled["complete"] and not list(spill.iterdir())
    assert "it is in memory" in refusal("leaks", process.pid, "--tmpdir", "/dev/shm", **tight)
    assert "ulimit -v" in refusal(
        "leaks", process.pid, preexec_fn=limited(resource.RLIMIT_AS, 100 * MIB)
    )
