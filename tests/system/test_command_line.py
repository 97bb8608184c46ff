"""Targets, output, exit statuses, and commands run under memwalk."""

import json
import os
import pty
import shutil
import signal
import subprocess
import uuid

import pytest
from harness import (
    MEMWALK,
    ROOT,
    build,
    memwalk,
    refusal,
    report,
    report_at_exit,
    status_field,
    tool,
    wait_until,
)


@pytest.mark.parametrize(
    "verb",
    ["", *"overview explore map heap leaks who diff watch why snapshot run".split()],
)
def test_help_opens_with_examples_and_fits(verb):
    lines = memwalk(*verb.split(), "--help").stdout.splitlines()
    assert lines[2] == "Examples:" and lines[3].startswith("  memwalk ")
    assert max(map(len, lines)) <= 80


@pytest.mark.parametrize(
    "verb, formats",
    [
        ("watch", "text and json"),
        ("diff", "text, json, html and csv"),
        ("jit record", "text, json, html, csv and folded"),
    ],
)
def test_help_offers_only_the_formats_that_work(verb, formats):
    assert f"One of {formats};" in " ".join(memwalk(*verb.split(), "--help").stdout.split())


def test_version():
    assert memwalk("--version").stdout == "memwalk 0.1.0\n"


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([], "memwalk --help"),
        (["heap"], "name a target"),
        (["heap", "--"], "a command must follow"),
        (["heap", "x", "--", "true"], "not both"),
        (["why", "x", "y"], "not expected"),
        (["heap", "x", "--nonsense"], "--nonsense"),
        (["heap", "x", "--top", "-1"], "whole number"),
        (["heap", "x", "--by", "colour"], "choices are size, type"),
        (["heap", "x", "--json", "--format", "text"], "contradict"),
        (["heap", "x", "--sysroot", "/no/such"], "takes a directory"),
        (["leaks", "x", "--error-exitcode", "256"], "from 1 to 255"),
        (["leaks", "pid:x"], "takes a number"),
        (["heep", "1"], "'heep' is not a verb"),
        (["1", "--max-pause", "soon"], "takes a time"),
        (["run", "./server", "--port", "80"], "goes after --"),
        (["snapshot", "1"], "name the file"),
        (["snapshot", "1", "-o", "a", "--report", "./a"], "overwrite the snapshot"),
        (["heap", "--fork", "--", "true"], "running process"),
        (["--quick", "--", "true"], "running process"),
    ],
)
def test_usage_errors(arguments, cause):
    assert cause in refusal(*arguments, status=2)


def test_a_process_by_name(start, scratch):
    name = f"a-rather-long-{uuid.uuid4().hex[:12]}"
    (scratch / "bin").mkdir()
    program = shutil.copy(build("minimal.c"), scratch / "bin" / name)
    first = start(program)
    assert report("heap", name)["target"]["pid"] == first.pid
    # A file of that name wins, unless it is the program or we are told.
    assert report("heap", name, cwd=scratch / "bin")["target"]["pid"] == first.pid
    assert "is a program" in refusal("heap", "./" + name, cwd=scratch / "bin")
    (scratch / name).touch()
    assert "is empty" in refusal("heap", name, cwd=scratch)
    assert report("heap", "name:" + name, cwd=scratch)["target"]["pid"] == first.pid
    second = start(program)
    assert report("heap", name)["target"]["pids"] == sorted([first.pid, second.pid])
    message = refusal("why", name)
    assert str(first.pid) in message and str(second.pid) in message


def test_text_from_the_target_stays_text(start, scratch):
    name = b'\x1b[2J\n\xff"\xc2\x9b'
    process = start(shutil.copy(build("minimal.c"), scratch / os.fsdecode(name)))
    assert memwalk("heap", process.pid).stdout.startswith('\\x1b[2J\\x0a\\xff"\\xc2\\x9b (pid')
    assert report("heap", process.pid)["target"]["program"] == '\x1b[2J\n\\xff"\x9b'


def test_output_files(start, scratch):
    process = start(build("minimal.c"))
    assert memwalk("heap", process.pid, "-o", scratch / "heap-%p.JSON").stdout == ""
    saved = scratch / f"heap-{process.pid}.JSON"
    before = saved.read_text()
    assert json.loads(before)["used"]["blocks"] == 2
    assert "no process" in refusal("heap", 2147483646, "-o", saved)
    assert "overwrite the target" in refusal("heap", saved, "-o", saved, status=2)
    assert saved.read_text() == before
    assert "cannot write" in refusal("heap", process.pid, "-o", scratch / "no/such")
    assert "No space left" in refusal("heap", process.pid, "-o", "/dev/full")


@pytest.mark.parametrize("environment, coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(start, environment, coloured):
    ours, theirs = pty.openpty()
    pid = start(build("minimal.c")).pid
    memwalk("leaks", pid, capture_output=False, stdout=theirs, env={"TERM": "xterm", **environment})
    assert (b"\x1b[" in os.read(ours, 4096)) == coloured


@pytest.mark.parametrize(
    "sample", sorted((ROOT / "tests/samples").glob("*.json")), ids=lambda path: path.name
)
def test_saved_reports_open_whole(scratch, sample):
    saved = json.loads(sample.read_text())
    untidy = scratch / "untidy.json"
    untidy.write_bytes(b"\xef\xbb\xbf\r\n" + sample.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")

    def includes(now, then):
        if isinstance(then, dict):
            return all(includes(now[name], value) for name, value in then.items())
        if isinstance(then, list):
            return len(now) == len(then) and all(map(includes, now, then))
        return now == then

    for path in (sample, untidy):
        assert includes(report("overview", path), saved)
    text = memwalk(sample).stdout
    target = saved.get("target", {})
    assert text and text.startswith(target.get("service") or target.get("program", ""))


def test_a_command_keeps_its_streams_and_status():
    result = memwalk(
        "leaks", "--", "sh", "-c", "cat; echo oops >&2; exit 7", input="hello", status=7
    )
    assert result.stdout == "hello"
    assert result.stderr.startswith("oops\nsh (as it exited")


def test_a_command_inherits_nothing_of_ours():
    command = [
        "sh",
        "-c",
        "cat /proc/$$/oom_score_adj; ls /proc/self/fd; grep ^Sig[BI] /proc/self/status",
    ]
    assert memwalk("heap", "--", *command).stdout == subprocess.check_output(command, text=True)


def test_error_exitcode():
    gate = ["leaks", "--error-exitcode", 42, "--"]
    memwalk(*gate, build("kinds.c"), 1, status=42)
    memwalk("leaks", "--", build("kinds.c"), 1, status=0)
    memwalk(*gate, build("minimal.c"), input="", status=0)
    memwalk(*gate, "sh", "-c", "exit 3", status=3)


def test_a_command_that_cannot_start(scratch):
    assert "not on the PATH" in refusal("leaks", "--", "no-such-program", status=127)
    (scratch / "plain").write_text("")
    assert "Permission denied" in refusal("leaks", "--", scratch / "plain", status=126)


def test_a_command_is_examined_at_a_fatal_signal(scratch):
    heap = report_at_exit(
        "heap", scratch, "bash", "-c", "kill -TERM $$", status=128 + signal.SIGTERM
    )
    assert heap["complete"] and heap["used"]["blocks"] > 100


@pytest.mark.parametrize("place", ["thread-stack", "register"])
def test_a_command_is_examined_with_its_threads_intact(scratch, place):
    for _ in range(10):
        leaks = report_at_exit("leaks", scratch, build("roots.c"), place, "-")
        assert (leaks["complete"], leaks["definite"]) == (True, {"blocks": 1, "bytes": 2008})


def test_a_command_is_followed_through_exec_from_a_thread(scratch):
    script = (
        "import os, sys, threading, time;"
        "threading.Thread(target=time.sleep, args=(99,)).start();"
        "threading.Thread(target=os.execv, args=(sys.argv[1], sys.argv[1:])).start()"
    )
    leaks = report_at_exit("leaks", scratch, tool("python3"), "-c", script, build("kinds.c"), 1)
    assert leaks["target"]["program"] == "kinds" and leaks["definite"]["blocks"] > 0


def test_signals_reach_the_command(start):
    process = start(MEMWALK, "heap", "--", build("bystander.c"), "blocked", stderr=subprocess.PIPE)
    os.kill(process.pid, signal.SIGSTOP)
    wait_until(lambda: set(process.thread_states()) <= {"t", "T"})
    os.kill(process.pid, signal.SIGCONT)
    assert process.ask()["pid"] == process.pid
    process.popen.terminate()
    assert process.popen.wait() == 128 + signal.SIGTERM
    assert "as it exited" in process.popen.stderr.read()


def test_a_command_outlives_memwalk(start):
    process = start(MEMWALK, "heap", "--", build("bystander.c"))
    process.popen.kill()
    process.popen.wait()
    assert process.ask()["pid"] == process.pid


def test_a_signal_to_the_group_arrives_once(start):
    script = (
        "import os, signal, sys; reader, writer = os.pipe2(os.O_NONBLOCK);"
        "signal.set_wakeup_fd(writer); signal.signal(signal.SIGTERM, lambda *_: None);"
        "print('{}', flush=True); input(); print(len(os.read(reader, 99)), flush=True)"
    )
    process = start(MEMWALK, "heap", "--", tool("python3"), "-c", script)
    (python,) = process.children()
    for _ in range(10):
        os.killpg(process.popen.pid, signal.SIGTERM)
        # Two signals that are pending together count as one, so let this one be handled first.
        wait_until(
            lambda: status_field(process.pid, "State") == "S" == status_field(python, "State")
        )
    assert process.ask() == 10


def test_the_job_stops_when_the_command_stops_itself(start):
    process = start(MEMWALK, "heap", "--", "bash", "-c", "echo {}; kill -STOP $$; echo 7")
    wait_until(lambda: process.thread_states() == ["T"])
    os.killpg(process.pid, signal.SIGCONT)
    assert process.ask("") == 7


def test_ctrl_c_ends_a_shell_loop():
    loop = f"for i in 1 2; do {MEMWALK} heap -- tr a-z A-Z; echo next; done"
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp("bash", ["bash", "-c", loop])
    with open(terminal, "r+b", buffering=0) as screen:
        screen.write(b"ready\n")
        assert b"READY\r\n" in screen
        screen.write(b"\x03")
        wait_until(lambda: status_field(pid, "State") == "Z")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGINT


@pytest.mark.parametrize("option", ["--free", "--blocks", "--by zone"])
def test_a_saved_report_refuses_a_view_that_it_lacks(start, scratch, option):
    memwalk("heap", start(build("minimal.c")).pid, "-o", scratch / "plain.json")
    assert f"saved without {option}" in refusal("heap", scratch / "plain.json", *option.split())
