"""Pointers that are easy to miss, and stale words that are easy to take for pointers."""

import os
import subprocess

import pytest
from harness import (
    blocks_by_kind,
    build,
    prepare_target,
    report,
    report_at_exit,
    tool,
    wait_until,
)
from programs import build_rust

ONLY_THE_THREE = {"definite": 3, "indirect": 0, "possible": 0}
NOTHING_LOST = {"definite": 0, "indirect": 0, "possible": 0}


@pytest.mark.parametrize("case", ["epoll", "timer", "tags", "lists", "headers", "empty-array"])
@pytest.mark.parametrize("source", ["pid", "snapshot", "command"])
def test_what_is_held_is_kept(start, scratch, case, source):
    if source == "command":
        leaks = report_at_exit("leaks", scratch, build("held.cpp"), case, "exit")
    else:
        leaks = report("leaks", start(build("held.cpp"), case).view(source))
    assert (blocks_by_kind(leaks), leaks["warnings"]) == (ONLY_THE_THREE, [])


@pytest.mark.parametrize(
    "case, root", [("epoll", "the kernel"), ("tags", "held"), ("lists", "held")]
)
def test_who_agrees(start, case, root):
    pid = start(build("held.cpp"), case).pid
    blocks = report("heap", "--blocks", pid)["blocks"]
    last = [each for each in blocks if each["state"] == "used"][-1]
    answer = report("who", pid, last["address"])
    assert answer["block"]["state"] == "reachable" and root in answer["path"][0]["name"]


@pytest.mark.parametrize("source", ["pid", "snapshot"])
def test_what_io_uring_may_hold_is_not_definitely_lost(start, source):
    leaks = report("leaks", start(build("held.cpp"), "ring").view(source))
    # There are three more than it has requests, so the check must not pass either.
    assert (leaks["definite"]["blocks"], leaks["complete"]) == (0, False)
    assert leaks["possible"]["blocks"] > 200 and "io_uring" in leaks["warnings"][0]


@pytest.mark.parametrize("case, holder", [("ring", "io_uring"), ("epoll-wait", "epoll")])
def test_a_core_lacks_what_the_kernel_holds(start, case, holder):
    process = start(build("held.cpp"), case)
    process.await_idle()
    leaks = report("leaks", process.kernel_core())
    assert (leaks["definite"]["blocks"], leaks["complete"]) == (0, False)
    assert any(holder in warning for warning in leaks["warnings"])


def test_rust_hash_maps_are_kept(start):
    leaks = report("leaks", start(build_rust("maps.rs")).pid)
    assert leaks["definite"]["blocks"] == 0 and leaks["possible"]["blocks"] == 0, leaks["groups"]
    assert leaks["reachable"]["blocks"] > 60_000


def test_the_pools_of_nginx_are_kept(scratch):
    (scratch / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off; "
        + "".join(
            f"{kind}_temp_path temp; " for kind in "client_body proxy fastcgi uwsgi scgi".split()
        )
        + f"server {{ listen unix:{scratch}/socket; }} }}"
    )
    command = [tool("nginx"), "-p", scratch, "-c", "nginx.conf", "-e", os.devnull]
    with subprocess.Popen(command, preexec_fn=prepare_target) as nginx:
        try:
            wait_until((scratch / "nginx.pid").exists)
            leaks = report("leaks", nginx.pid)
        finally:
            nginx.kill()
    assert blocks_by_kind(leaks) == NOTHING_LOST and leaks["reachable"]["bytes"] > 100_000


def stale(*case):
    program = build("stale.c", "-g", "-Wl,-z,now", strip=False)
    return [program, build("library.c", "-shared", "-fPIC"), *case]


def assert_only_the_stale_one_is_lost(leaks):
    lost = [(each["kind"], each["blocks"], each["block_bytes"] // 1000) for each in leaks["groups"]]
    assert (lost, leaks["complete"]) == ([("definite", 1, 1)], True)


ENDINGS = ["joined", "detached", "unjoined"]
STALE = ["idle", "sleeping", "ring-worker", "text"]
STALE += [f"{whose}-tls {how}" for whose in ("program", "library") for how in ENDINGS]


@pytest.mark.parametrize("case", STALE)
@pytest.mark.parametrize("source", ["pid", "core"])
def test_a_stale_word_hides_no_leak(start, case, source):
    process = start(*stale(*case.split()))
    process.await_idle()
    assert_only_the_stale_one_is_lost(report("leaks", process.view(source)))


@pytest.mark.parametrize("case", [*STALE, "buffers", "first-thread"])
def test_a_stale_word_hides_no_leak_at_exit(scratch, case):
    assert_only_the_stale_one_is_lost(
        report_at_exit("leaks", scratch, *stale(*case.split(), "exit"))
    )
