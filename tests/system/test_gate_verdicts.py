"""The leak check neither fails a clean program nor passes one that it could not check."""

import json
import signal
import subprocess

import pytest
from harness import blocks_by_kind, build, memwalk, need, report, report_at_exit, tool

NO_LEAKS = {"definite": 0, "indirect": 0, "possible": 0}
GATE = ["leaks", "--quiet", "--error-exitcode", 3]


def gate(*arguments, status=0, **options):
    return memwalk(*GATE, *arguments, status=status, stdin=subprocess.DEVNULL, **options)


def lost_sizes(leaks):
    return [(g["blocks"], g["block_bytes"]) for g in leaks["groups"] if g["kind"] == "definite"]


def functions_of(stack):
    return [frame["function"] for frame in stack]


@pytest.mark.parametrize("source", ["pid", "gcore"])
@pytest.mark.parametrize(
    "moment", ["grow", "grow aligned", "shrink", "shrink aligned", "map", "unmap aligned"]
)
def test_a_block_in_transit_is_not_lost_but_a_leak_beside_it_is(start, moment, source):
    process = start(build("in_transit.c"), *moment.split(), "leak")
    leaks = report("leaks", process.view(source))
    assert leaks["complete"], leaks["warnings"]
    assert blocks_by_kind(leaks) == NO_LEAKS | {"definite": 1}
    assert leaks["definite"]["bytes"] >> 20 == 36


@pytest.mark.parametrize(
    "options, words",
    [([], ""), ([], "_exit"), ([], "quick_exit"), ([], "syscall blocked"), (["--no-stacks"], "")],
)
def test_threads_that_allocate_during_exit_do_not_spoil_the_check(scratch, options, words):
    command = [*options, "--", build("busy_exit.c"), *words.split()]
    assert gate(*command).stderr == ""
    # Beside a leak, any thread that was caught inside malloc makes the report incomplete.
    for _ in range(5):
        gate("-o", scratch / "r.json", *command, "leak", status=3)
        leaks = json.loads((scratch / "r.json").read_text())
        assert leaks["complete"], leaks["warnings"]
        assert lost_sizes(leaks) == [(1, 776)]


def test_busy_threads_hide_no_damage():
    assert "is overwritten" in gate("--", build("busy_exit.c"), "damage", status=125).stderr


def test_a_command_that_died_is_never_called_clean(scratch):
    program, status = build("dying.c", strip=False), 128 + signal.SIGABRT
    result = gate("-o", scratch / "r.json", "--", program, status=status)
    death = json.loads((scratch / "r.json").read_text())["death"]
    assert (death["signal"], death["thread"]) == ("SIGABRT", json.loads(result.stdout)["thread"])
    assert "double free" in death["message"] and "freeTwice" in functions_of(death["stack"])
    text = gate("--", program, status=status).stderr
    assert "it died of SIGABRT" in text and "freeTwice" in text and "no leaks" not in text


@pytest.mark.parametrize("number, name", [(signal.SIGTERM, "SIGTERM"), (40, "SIG40")])
def test_a_signal_that_dumps_no_core_is_named_too(scratch, number, name):
    leaks = report_at_exit("leaks", scratch, build("dying.c"), int(number), status=128 + number)
    assert leaks["death"]["signal"] == name


def test_a_core_says_whether_its_process_died(start):
    process = start(build("dying.c"))
    assert "death" not in report("leaks", process.gcore())
    core = process.kernel_core()
    assert report("leaks", core)["death"] == report("why", core)["death"]
    text = gate(core).stdout
    assert "it died of SIGABRT" in text and "no leaks" not in text


def glib_program():
    flags = subprocess.run(
        [tool("pkg-config"), "--cflags", "--libs", "gobject-2.0"], capture_output=True, text=True
    )
    need(flags.returncode == 0, "libglib2.0-dev")
    return build("slices.c", *flags.stdout.split())


@pytest.mark.parametrize("options", [[], ["--no-stacks"]])
def test_glib_slices_hide_no_leak_of_a_command(scratch, options):
    gate("-o", scratch / "r.json", *options, "--", glib_program(), status=3)
    leaks = json.loads((scratch / "r.json").read_text())
    assert leaks["complete"] and leaks["definite"]["blocks"] == 3
    assert "G_SLICE" not in gate(*options, "--", "env").stdout


@pytest.mark.parametrize("source", ["pid", "gcore"])
def test_glib_slices_make_the_check_of_a_process_incomplete(start, source):
    text = gate(start(glib_program()).view(source), status=125).stdout
    assert "G_SLICE=always-malloc" in text
    leaks = report("leaks", start(glib_program(), env={"G_SLICE": "always-malloc"}).view(source))
    assert leaks["complete"] and leaks["definite"]["blocks"] == 3


def direct_calls_library(kind, *flags):
    return build("direct_calls.c", f"-D{kind}", "-shared", "-fPIC", "-fno-builtin", *flags)


@pytest.mark.parametrize("way", ["deepbind", "deepbind-i386", "dlsym", "internal"])
def test_calls_straight_to_libc_have_their_own_stacks(scratch, way):
    flags = ["-m32"] if "i386" in way else []
    word = direct_calls_library("PLUGIN", *flags) if "deepbind" in way else way
    leaks = report_at_exit("leaks", scratch, build("direct_calls.c", *flags, strip=False), word)
    (group,) = (group for group in leaks["groups"] if group["kind"] == "definite")
    assert "lose" in functions_of(group["stack"])
    assert group["blocks"] == 100 or flags  # on i386 a number may look like an address


def test_calls_past_another_wrapper_of_malloc_get_no_wrong_stack(scratch):
    command = build("direct_calls.c", strip=False), direct_calls_library("PLUGIN")
    wrapped = ["env", f"LD_PRELOAD={direct_calls_library('WRAPPER')}", *command]
    leaks = report_at_exit("leaks", scratch, *wrapped)
    assert leaks["definite"]["blocks"] == 100
    assert not any(group["stack"] for group in leaks["groups"] if group["kind"] == "definite")


@pytest.mark.parametrize("forker", ["", "from-thread"])
@pytest.mark.parametrize("place", ["stack", "register", "key"])
def test_a_forked_child_fails_only_on_its_own_leaks(scratch, place, forker):
    command = ["--children", "fail", "--", build("fork_threads.c"), place, forker]
    gate(*command)
    gate("-o", scratch / "r.json", *command, "leak", status=3)
    (child,) = json.loads((scratch / "r.json").read_text())["children"]
    assert child["complete"] and lost_sizes(child) == [(1, 776)]
    if place == "stack":
        assert child["possible"]["blocks"] == 0
    elif child["possible"]["blocks"] != 0:
        assert "fork did not copy" in " ".join(child["warnings"])


@pytest.mark.parametrize("source", ["pid", "gcore"])
@pytest.mark.parametrize("place", ["stack", "register"])
def test_a_running_child_of_a_threaded_process(start, place, source):
    leaks = report("leaks", start(build("fork_threads.c"), place, "leak").view(source))
    assert leaks["complete"] and lost_sizes(leaks) == [(1, 776)]


def test_a_leak_by_a_new_thread_of_a_forked_child_is_found(start):
    leaks = report("leaks", start(build("fork_threads.c"), "stack", "thread-leak").pid)
    assert (1, 776) in lost_sizes(leaks)
