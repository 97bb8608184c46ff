"""--max-pause, and a process that calls exec. bench/stalls.py times the stalls themselves."""

import itertools
import re

import pytest
from harness import ANY_PAUSE, build, memwalk, refusal, report, system_library, wait_until


def test_a_refusal_says_how_to_allow_the_pause(start):
    process = start(build("heartbeat.c"), "threads", 400)
    said = refusal("heap", process.pid, "--max-pause", "10ms")
    assert "would take about" in said and "--fork" in said
    enough = re.search(r"Allow it with --max-pause (\w+),", said)[1]
    assert (
        "would take" not in memwalk("heap", process.pid, "--max-pause", enough, status=None).stderr
    )


def test_a_step_that_hangs_does_not_hold_the_process(start):
    process = start(build("heartbeat.c"))
    shim = {
        "LD_PRELOAD": str(build("slow_copy.c", "-shared", "-fPIC")),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }
    # The shim lets the copy go on only once the process runs again.
    assert "ran out of time" in refusal("heap", process.pid, "--max-pause", "200ms", env=shim)
    assert process.field("TracerPid") == 0


def test_a_thread_in_vfork_leaves_time_for_an_answer(start):
    process = start(build("heartbeat.c"), "vfork")
    wait_until(lambda: "D" in process.thread_states())
    leaks = report("leaks", process.pid, "--max-pause", "240ms")
    assert "did not stop" in leaks["warnings"][0] and len(leaks["warnings"]) == 1


def test_fork_gives_an_answer_on_threads_that_never_leave_jemalloc(start):
    preload = {"LD_PRELOAD": system_library("libjemalloc.so.2")}
    process = start(build("heartbeat.c"), "resizing", 2, env=preload)
    leaks = report("leaks", "--fork", process.pid)
    assert leaks["definite"]["blocks"] == 0 or not leaks["complete"]
    assert process.children() == []


@pytest.mark.parametrize("threads", ["alone", "threaded"])
@pytest.mark.parametrize("options", [[], ["--fork"]])
def test_a_process_that_calls_exec_goes_on_and_gets_the_right_reason(
    start, scratch, threads, options
):
    process = start(build("execs.c"), threads)
    for _ in range(15):
        result = memwalk("heap", process.pid, *options, status=None)
        assert result.returncode == 0 or "called exec" in result.stderr, result.stderr
    starts = (scratch / "starts").stat().st_size
    wait_until(lambda: (scratch / "starts").stat().st_size > starts + 1)


@pytest.mark.parametrize("delay", [100, 6000])
def test_a_process_may_call_exec_at_any_step(start, scratch, delay):
    process = start(build("execs.c"), "threaded", "asked")
    shim = {
        "LD_PRELOAD": str(build("asks_at_step.c", "-shared", "-fPIC")),
        "ASK": f"/proc/{process.pid}/fd/0",
        "ASK_DELAY": str(delay),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }
    for step in itertools.count(1):
        wait_until(lambda: (scratch / "starts").stat().st_size == step)
        wait_until(lambda: process.thread_states() == ["S"] * 3)
        env = {**shim, "ASK_AT": str(step)}
        memwalk("heap", "--fork", process.pid, *ANY_PAUSE, env=env, cwd=scratch)
        if not (scratch / "asked").exists():
            break
        (scratch / "asked").unlink()
    assert step > 40
