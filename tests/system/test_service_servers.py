"""Real servers as one target, against the page frames that the kernel shows."""

import contextlib
import os
import signal
import socket
import struct
import subprocess

import pytest
from harness import MIB, prepare_target, tool, wait_until
from services import await_asleep, check_sums, children_of, look, near, size_check
from test_postgres import PREPARE, make_cluster

APPLICATION = """
import gc, os
CATALOGUE = [os.urandom(16384) for _ in range(2000)]
SESSIONS = []
gc.freeze()

def serve(request, respond):
    SESSIONS.extend(os.urandom(8192) for _ in range(3000 if "grow" in request["PATH_INFO"] else 0))
    respond("200 OK", [])
    return [b"%d" % os.getpid()]
"""


@pytest.fixture
def launch(scratch, root):
    """SIGINT has each of these servers end its workers, and remove its shared memory."""
    with contextlib.ExitStack() as stack:

        def launch_server(*command, **options):
            options |= {"cwd": scratch, "preexec_fn": prepare_target}
            server = stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
            stack.callback(server.send_signal, signal.SIGINT)
            return server

        yield launch_server


def get(scratch, path):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(scratch / "socket"))
        client.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        return client.makefile("rb").read().split(b"\r\n\r\n")[1]


def look_at_tree(server):
    pids = sorted([server.pid, *children_of(server.pid)])
    await_asleep(pids)
    for options in (["--quick"], []):
        check_size = size_check(pids)
        answer = look("overview", f"tree:{server.pid}", *options)
        assert answer["complete"] and answer["target"]["pids"] == pids, answer["warnings"]
        check_size(answer["total"]["resident"])
        check_sums(answer)
    return answer


def test_nginx(launch, scratch):
    kinds = "client_body proxy fastcgi uwsgi scgi".split()
    (scratch / "nginx.conf").write_text(
        "daemon off; worker_processes 4; pid nginx.pid; events {} http { access_log off; "
        + "".join(f"{kind}_temp_path temp; " for kind in kinds)
        + f"server {{ listen unix:{scratch}/socket; return 200 hello; }} }}"
    )
    nginx = launch(tool("nginx"), "-p", scratch, "-c", "nginx.conf", "-e", os.devnull)
    wait_until(lambda: len(children_of(nginx.pid)) == 4)
    assert get(scratch, "/") == b"hello"
    answer = look_at_tree(nginx)
    assert answer["findings"] == []
    assert sum(each["resident"] for each in answer["processes"]) > 1.5 * answer["total"]["resident"]


def test_gunicorn(launch, scratch):
    (scratch / "shop.py").write_text(APPLICATION)
    options = ["--preload", "--workers", 3, "--timeout", 0, "--bind", f"unix:{scratch}/socket"]
    gunicorn = launch(tool("gunicorn"), *options, "--log-level", "error", "shop:serve")
    wait_until(lambda: len(children_of(gunicorn.pid)) == 3)
    served = set()
    wait_until(lambda: served.add(get(scratch, "/")) or len(served) == 3)
    grown = int(get(scratch, "/grow"))
    answer = look_at_tree(gunicorn)
    holders = {each["path"]: each for each in answer["holders"]}
    catalogue, sessions = holders["shop.CATALOGUE[*]"], holders["shop.SESSIONS[*]"]
    assert (catalogue["bytes"], catalogue["processes"]) == (near(31.4, 2), 4)
    assert (sessions["bytes"], sessions["processes"]) == (near(23.6), 1)
    assert answer["outlier"] == grown


def test_postgresql(launch, scratch, unprivileged):
    home, data = make_cluster("bookworm", scratch, unprivileged)
    settings = ["shared_buffers=32MB", "jit=off", "autovacuum=off", "listen_addresses="]
    settings += [f"unix_socket_directories={scratch}", "dynamic_shared_memory_type=mmap"]
    (data / "pg_hba.conf").write_text("local all all trust\n")
    options = [word for setting in settings for word in ("-c", setting)]
    options += ["-F", "-D", data]
    server = launch(home / "bin/postgres", *options, stderr=subprocess.PIPE, **unprivileged)
    next(line for line in server.stderr if b"ready to accept" in line)
    with contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(Session(scratch / ".s.PGSQL.5432")) for _ in range(3)]
        sessions[0].run("CREATE TABLE t AS SELECT n FROM generate_series(1, 100000) n")
        sessions[0].run(PREPARE % (1, 6000))
        for session in sessions:
            session.run("SELECT count(*) FROM t")
        answer = look_at_tree(server)
    (shared,) = (owner for owner in answer["owners"] if owner["kind"] == "shared")
    assert 4 * MIB < shared["resident"] <= shared["committed"] < 64 * MIB
    assert answer["outlier"] == sessions[0].pid
    assert "CachedPlanSource" in answer["held"]["text"]


class Session(socket.socket):
    """Enough of PostgreSQL's protocol to run a statement."""

    def __init__(self, path):
        super().__init__(socket.AF_UNIX)
        self.connect(str(path))
        self.exchange(b"", b"\0\3\0\0user\0nobody\0database\0postgres\0\0")

    def run(self, statement):
        self.exchange(b"Q", statement.encode() + b"\0")

    def exchange(self, kind, body):
        self.sendall(kind + struct.pack(">I", 4 + len(body)) + body)
        while kind != b"Z":
            kind, size = struct.unpack(">cI", self.recv(5, socket.MSG_WAITALL))
            body = self.recv(size - 4, socket.MSG_WAITALL)
            assert kind != b"E", body
            if kind == b"K":
                (self.pid,) = struct.unpack_from(">I", body)
