"""Neither a look nor a supervisor changes what a blocking call does, or when it returns."""

import errno
import json
import os
import select
import subprocess

import pytest
from harness import (
    ANY_PAUSE,
    MEMWALK,
    blocks_by_kind,
    build,
    build_on_glibc,
    memwalk,
    need,
    report,
    tool,
    wait_until,
)

LOOKS = int(os.environ.get("MEMWALK_SOAK", 6))
BITS = pytest.mark.parametrize("flags", [[], ["-m32"]], ids=["64", "32"])
PAUSES = pytest.mark.parametrize("options", [[], ["--fork"]], ids=["copy", "fork"])
SUPERVISORS = pytest.mark.parametrize("verb", ["leaks", "why"])

TIMEOUT_ERRORS = {
    **dict.fromkeys(
        ["sigtimedwait", "semtimedop", "recv", "read", "recvmsg", "send", "accept"], errno.EAGAIN
    ),
    "io_uring_enter": errno.ETIME,
    "connect": errno.EINPROGRESS,
    "futex": errno.ETIMEDOUT,
}


def has_spoken(process):
    return select.select([process.popen.stdout], [], [], 0)[0]


def assert_all_timed_out(waits, seconds, latest):
    results = {name: -result for name, (result, _) in waits.items() if result != 0}
    assert results == TIMEOUT_ERRORS and len(waits) > 20
    assert {
        name: took for name, (_, took) in waits.items() if not seconds - 0.02 < took < latest
    } == {}


def assert_all_whole(process):
    before = process.ask()
    wait_until(lambda: all(made > before[name][0] + 2 for name, (made, _) in process.ask().items()))
    assert {name: wrong for name, (_, wrong) in process.ask().items() if wrong} == {}


@BITS
@PAUSES
def test_timers_end_when_they_are_due(start, flags, options):
    process = start(build("timers.c", *flags), 3000, "large")
    pauses = []
    while not has_spoken(process):
        assert len(pauses) < 1000, "a timer never fires"
        leaks = report("leaks", process.pid, *ANY_PAUSE, *options)
        pauses.append(leaks["pause_ns"] / 1e9)
    # One pause may cover the end of a wait. The others must not add up.
    assert_all_timed_out(process.ask(""), 3, 3.3 + max(pauses) + sum(pauses) / 4)


def test_timers_end_under_watch(start):
    process = start(build("timers.c"), 1500)
    command = [MEMWALK, "watch", str(process.pid), "--interval", "0.1", "--pause-budget", "100"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as watch:
        try:
            wait_until(lambda: has_spoken(process))
        finally:
            watch.terminate()
    assert_all_timed_out(process.ask(""), 1.5, 2.5)


@BITS
@SUPERVISORS
@pytest.mark.parametrize("signals", ["once", "signalled"])
def test_an_ignored_signal_delays_no_timer_of_a_command(verb, flags, signals):
    output = memwalk(verb, "--", build("timers.c", *flags), 2000, signals, input="\n").stdout
    assert_all_timed_out(json.loads(output.splitlines()[1]), 2, 3)  # a restart would take 3.2 s


@BITS
@PAUSES
@pytest.mark.parametrize("mode", ["stalled", "busy"])
def test_no_transfer_is_cut_short(start, flags, options, mode):
    process = start(build("transfers.c", *flags), mode)
    for _ in range(LOOKS):
        assert report("leaks", process.pid, *ANY_PAUSE, *options)["definite"]["blocks"] == 0
    assert_all_whole(process)
    assert process.field("TracerPid") == 0


@BITS
@SUPERVISORS
@pytest.mark.parametrize("mode", ["stalled", "busy"])
def test_an_ignored_signal_cuts_no_transfer_of_a_command(start, verb, flags, mode):
    program = build("transfers.c", *flags)
    process = start(MEMWALK, verb, "-o", "/dev/null", "--", program, mode, "signalled")
    assert_all_whole(process)
    process.popen.communicate()


def test_a_writer_that_sleeps_is_not_touched(start):
    process = start(build("transfers.c"), "stalled", "write", "send", "recv")
    wait_until(lambda: process.thread_states() == ["S"] * 4)

    def traces():
        threads = sorted(int(task.name) for task in process.tasks())[1:]
        switches = [process.field("voluntary_ctxt_switches", f"task/{id}/status") for id in threads]
        return switches, process.field("Private_Dirty", "smaps_rollup")

    memwalk("leaks", process.pid)
    before = traces()
    assert report("leaks", process.pid)["complete"]
    assert traces() == before


def test_python_loses_no_output_to_a_slow_pipe(start):
    process = start(tool("python3"), "-uc", "print({}); input(); print('x' * 3_000_000)")
    process.popen.stdin.write("\n")
    process.popen.stdin.flush()
    received = 0
    while received < 2_000_000:
        received += len(process.popen.stdout.read(200_000))
        memwalk(process.pid)
    assert received + len(process.popen.stdout.read()) == 3_000_001


LOOPS = {
    "glibc": lambda: build("event_loop.c"),
    "static": lambda: build("event_loop.c", "-static"),
    "musl": lambda: build("event_loop.c", compiler="musl-gcc"),
    "glibc 2.28": lambda: build_on_glibc("event_loop.c", "2.28"),
}


@pytest.mark.parametrize("program", LOOPS)
@pytest.mark.parametrize("threads", ["alone", "threaded"])
@pytest.mark.parametrize("source", ["pid", "snapshot"])
def test_what_a_sleepers_register_may_hold_is_not_definitely_lost(start, program, threads, source):
    process = start(LOOPS[program](), 600_000, 0, threads)
    process.await_idle()
    leaks = report("leaks", process.view(source))
    assert leaks["complete"]
    assert blocks_by_kind(leaks) == {"definite": 0, "indirect": 0, "possible": 1}
    assert "left asleep" in leaks["warnings"][0]
    state = hex(~process.said["state"] % 2**64)
    assert report("who", process.view(source), state)["block"]["state"] == "possible"


def test_six_unknown_registers_excuse_only_six_blocks(start):
    process = start(build("event_loop.c"), 600_000, 1000)
    process.await_idle()
    leaks = report("leaks", process.pid)
    assert blocks_by_kind(leaks) == {"definite": 995, "indirect": 0, "possible": 6}


@pytest.mark.parametrize("flags, timeout", [([], -1), ([], 150), (["-m32"], 600_000)])
def test_where_every_register_can_be_had_the_count_is_exact(start, flags, timeout):
    process = start(build("event_loop.c", *flags), timeout, 3, "threaded")
    process.await_idle()
    leaks = report("leaks", process.pid)
    assert blocks_by_kind(leaks) == {"definite": 3, "indirect": 0, "possible": 0}


def test_a_sleeper_is_known_within_a_pid_namespace(root, start):
    enter = [tool("unshare"), "--pid", "--fork", "--kill-child"]
    need(subprocess.run([*enter, "true"]).returncode == 0, "pid namespaces")
    process = start(*enter, build("event_loop.c"), 600_000, 0, "threaded")
    (process.pid,) = process.children()
    process.await_idle()
    assert blocks_by_kind(report("leaks", process.pid))["possible"] == 1


def test_a_process_that_only_sleeps_is_not_cloned(start):
    process = start(build("event_loop.c"), 600_000, 0)
    process.await_idle()
    switches = process.field("voluntary_ctxt_switches")
    assert report("leaks", "--fork", process.pid)["complete"]
    assert (process.field("voluntary_ctxt_switches"), process.children()) == (switches, [])


def test_an_event_loop_waits_for_its_clone(start):
    process = start(build("event_loop.c"), 150, 0)
    for _ in range(3):
        report("leaks", "--fork", process.pid)
        assert process.children() == []


@BITS
@pytest.mark.parametrize("case", ["send", "recv", "handler", "sandbox"])
def test_a_resumed_call_ends_as_it_would_have(flags, case):
    command = [build("ended_early.c", *flags), case]
    bare = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert memwalk("leaks", "--", *command).stdout == bare


def test_a_sandbox_without_restart_syscall_survives(start):
    process = start(build("ended_early.c"), "sandbox")
    wait_until(lambda: memwalk("leaks", process.pid, status=None).returncode != 0)
    process.popen.wait(20)
    assert (process.popen.returncode, process.popen.stdout.read()) == (0, "0\n0\n")


def test_an_ignored_signal_for_a_held_thread_cuts_no_sleeper_short(start):
    process = start(build("transfers.c"), "stalled", "write", "send")
    wait_until(lambda: process.thread_states() == ["S"] * 3)
    shim = {
        "LD_PRELOAD": str(build("signaller.c", "-shared", "-fPIC")),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }
    memwalk("leaks", process.pid, env=shim)
    assert_all_whole(process)
