"""nginx's and APR's pools, and talloc's trees."""

import contextlib
import json
import os
import socket
import subprocess

import pytest
from harness import blocks_by_kind, memwalk, prepare_target, report, tool, wait_until
from programs import build_regions


def rows_of(heap):
    return {row["key"]: row for row in heap["retainers"]}


def zones_of(heap, allocator):
    return {zone["name"]: zone for zone in heap["zones"] if zone["allocator"] == allocator}


@pytest.mark.parametrize("source", ["pid", "core"])
def test_apr_pools_and_talloc_trees_go_by_their_names(start, source):
    process = start(build_regions())
    process.await_idle()
    books, target = process.said, process.view(source)
    heap = report("heap", target, "--by", "retainer")
    rows, zones = rows_of(heap), zones_of(heap, "apr")
    assert heap["complete"] and "hunter2" not in json.dumps(heap)
    assert sum(group["bytes"] for group in heap["groups"]) == heap["used"]["bytes"]

    # A pool's record takes 120 bytes, and each of these has two nodes with a header of 40.
    sessions = zones["server > session"]
    assert sessions["used"]["bytes"] == books["sessions"] * (books["buffer"] + 120 + 2 * 40)
    assert sessions["overhead"] == 0 and zones["apr_global_pool"]["free"]["bytes"] > 1 << 20
    assert rows["server > session > untagged pool"]["objects"] == books["sessions"]

    assert rows["struct server > struct session"]["objects"] == books["sessions"]
    assert rows["struct server > struct session > talloc string"]["objects"] == books["sessions"]
    # The chunk in the talloc pool has no malloc block. The others have a header, and are rounded.
    tree = rows["struct server"]
    assert tree["blocks"] == books["talloc_blocks"] - 1
    assert 96 <= (tree["bytes"] - books["talloc_bytes"]) / tree["blocks"] < 96 + 24

    # One tree of two chunks is lost, and a global points past the header of the other's top.
    leaks = report("leaks", target, status=None)
    assert blocks_by_kind(leaks) == {"definite": 1, "indirect": 1, "possible": 0}


def test_the_first_screen_has_a_remedy_for_apr(start):
    screen = " ".join(memwalk(start(build_regions()).pid).stdout.split())
    assert "is held by server > session: 300 apr_pool_t objects" in screen
    assert "apr_pool_clear" in screen


def test_nginx_has_a_pool_for_each_connection_and_request(scratch):
    (scratch / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off; "
        + "".join(
            f"{kind}_temp_path temp; " for kind in "client_body proxy fastcgi uwsgi scgi".split()
        )
        + "client_header_buffer_size 32k; client_header_timeout 1h; request_pool_size 8k; "
        + f"server {{ listen unix:{scratch}/socket; }} }}"
    )

    def connect(text):
        client = stack.enter_context(socket.socket(socket.AF_UNIX))
        client.connect(str(scratch / "socket"))
        client.sendall(text)
        return client

    command = [tool("nginx"), "-p", scratch, "-c", "nginx.conf", "-e", os.devnull]
    with contextlib.ExitStack() as stack:
        nginx = stack.enter_context(subprocess.Popen(command, preexec_fn=prepare_target))
        stack.callback(nginx.kill)
        wait_until((scratch / "nginx.pid").exists)
        for _ in range(20):
            connect(b"GET / HTTP/1.1\r\nHost: ")
        # It takes them in order, so once it has closed this one it has read the others.
        connect(b"GET / HTTP/1.0\r\n\r\n").makefile("rb").read()
        heap = report("heap", nginx.pid, "--by", "retainer")
        leaks = report("leaks", nginx.pid)

    rows, zones = rows_of(heap), zones_of(heap, "nginx")
    requests = "connection pool > request pool"
    assert set(zones) == {"cycle pool", "connection pool", requests}
    assert (rows["connection pool"]["objects"], rows[requests]["objects"]) == (20, 20)
    assert zones[requests]["bytes"] == 20 * 8192
    assert rows["connection pool"]["own"]["bytes"] > 20 * 32768
    assert not any(blocks_by_kind(leaks).values())
