"""Servers under load, inspected again and again by every live verb, with memwalk killed at random.

MEMWALK_SOAK=1000 makes it a thousand inspections of each.
"""

import json
import os
import random
import signal
import socket
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import ANY_PAUSE, MEMWALK, Process, build, tool, wait_until

INSPECTIONS = int(os.environ.get("MEMWALK_SOAK", 100))
VERBS = [
    "overview {pid}",
    "map {pid}",
    "heap {pid} --free",
    "heap {pid} --by type",
    "leaks {pid}",
    "leaks {pid} --fork",
    "who {pid} {address}",
    "why {pid}",
    "diff first.core {pid}",
    "watch {pid} --interval 10ms --pause-budget 100 --count 2",
    "snapshot {pid} -o last.core",
    "snapshot {pid} -o last.core --fork",
]


def add_in_server(stream, requests):
    stream.write(b"".join(struct.pack("II", *request) for request in requests))
    stream.flush()
    return [struct.unpack("I", stream.read(4))[0] for _ in requests]


def add_in_redis(stream, requests):
    for key, number in requests:
        stream.write(b"set text%d %s\nincrby sum%d %d\n" % (key, b"x" * (1 + number), key, number))
    stream.flush()
    answers = [stream.readline() for _ in range(2 * len(requests))]
    assert set(answers[::2]) == {b"+OK\r\n"}
    return [int(answer[1:]) for answer in answers[1::2]]


def keep_busy(path, add, seed, done):
    """Checks every reply, and returns their number."""
    generator, sums, answered = random.Random(seed), {}, 0
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(60)
        wait_until(lambda: client.connect_ex(str(path)) == 0)
        stream = client.makefile("rwb")
        while not done.is_set():
            keys = [512 * seed + generator.randrange(512) for _ in range(200)]
            requests = [(key, generator.randrange(1000)) for key in keys]
            for (key, number), answer in zip(requests, add(stream, requests), strict=True):
                sums[key] = sums.get(key, 0) + number
                assert answer == sums[key]
            answered += len(requests)
    return answered


@pytest.fixture(params=["threads", "redis"])
def server(request, scratch):
    redis = [tool("redis-server"), "--port", 0, "--unixsocket", "server.sock", "--save", ""]
    command, add = {
        "threads": ([build("server.c")], add_in_server),
        "redis": ([*redis, "--logfile", "/dev/null"], add_in_redis),
    }[request.param]
    process, done = Process(command, scratch), threading.Event()
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep_busy, scratch / "server.sock", add, n, done) for n in (1, 2)]
        try:
            wait_until((scratch / "server.sock").exists)
            yield process
            done.set()
            assert all(client.result() > 1000 for client in clients)
        finally:
            done.set()
            process.end()


def running_in(session):
    """A clone that memwalk's death has orphaned ends by itself, but may remain as a zombie."""
    pids = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, _, own_session = stat.read_text("latin-1").rsplit(") ", 1)[1].split()[:4]
        except (OSError, IndexError):
            continue
        pids += [int(stat.parent.name)] * (int(own_session) == session and state != "Z")
    return pids


def check_answer(answer):
    assert answer["complete"], answer["warnings"]
    if answer["command"] == "leaks":
        assert (answer["definite"]["blocks"], answer["indirect"]["blocks"]) == (0, 0), answer


def test_a_server_under_load_comes_to_no_harm(server, scratch):
    generator, took = random.Random(1), {}
    address = "0x" + server.proc("maps").split("-")[0]
    (scratch / "tmp").mkdir()
    options = {"cwd": scratch, "env": os.environ | {"TMPDIR": str(scratch / "tmp")}, "text": True}
    server.snapshot(name="first.core")

    def inspect(words, seconds=None):
        command = [MEMWALK, *words.format(pid=server.pid, address=address).split(), "--json"]
        command += ANY_PAUSE if "{pid}" in words else []
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, start_new_session=True, **options
        ) as inspector:
            try:
                output = inspector.communicate(timeout=seconds or 120)[0]
            except subprocess.TimeoutExpired:
                assert seconds, f"{words} hangs"
                inspector.send_signal(generator.choice([signal.SIGKILL, signal.SIGTERM]))
                inspector.communicate(timeout=120)
                # A sanitized memwalk ends with a helper process, which dies just after it.
                wait_until(lambda: running_in(inspector.pid) == [])
            else:
                assert inspector.returncode == 0, words
                check_answer(json.loads(output.splitlines()[-1] if "watch" in words else output))
        assert running_in(inspector.pid) == []

    for number in range(INSPECTIONS):
        words, began = VERBS[number % len(VERBS)], time.monotonic()
        if words in took and generator.random() < 0.4:
            inspect(words, generator.uniform(0.001, took[words]))
        else:
            inspect(words)
            took[words] = time.monotonic() - began
        wait_until(lambda: not {"t", "T"} & set(server.thread_states()))
        assert server.field("TracerPid") == 0
        if (scratch / "last.core").exists():
            inspect("leaks last.core")
            (scratch / "last.core").unlink()

    wait_until(lambda: running_in(server.pid) == [server.pid])
    left = {path.name for path in scratch.rglob("*")}
    assert left == {"server.sock", "tmp", "first.core"}
