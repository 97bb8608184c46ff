"""Rust's containers by debug information, and its stacks. service.rs has the counts."""

import re
import shutil

import pytest
from declared import assert_has, named_share, paths
from harness import MEMWALK, memwalk, report
from programs import build_rust

# Debian's, and any newer one that comes first on the path.
COMPILERS = sorted({None, shutil.which("rustc")} - {"/usr/bin/rustc"}, key=str)


@pytest.fixture(params=COMPILERS, ids=lambda path: "Debian's" if path is None else "newer")
def service(request):
    return build_rust("service.rs", "-g", compiler=request.param)


def test_each_container_folds_to_its_elements(start, service):
    process = start(service)
    found = {key.removeprefix("service::"): row for key, row in paths(process.pid).items()}
    assert_has(
        found,
        {
            "STATE.users": ("HashMap<u64, User>", 1),
            "STATE.users[*]": ("User", 500),
            "STATE.users[*].nickname": ("String text", 250),
            "STATE.users[*].events[*].message": ("String text", 5000),
            "STATE.names[*]": ("String", 510),
            "STATE.ordered[*]": ("Event", 520),
            "STATE.ordered.keys()[*]": ("String text", 520),
            "STATE.by_time[*]": ("Event", 530),
            "STATE.by_time[*].message": ("String text", 530),
            "STATE.inbox[*]": ("Event", 540),
            "STATE.inbox[*].message": ("String text", 540),
            "STATE.backlog[*]": ("Event", 640),
            "STATE.backlog[*].message": ("String text", 640),
            "STATE.messages[*].Text": ("String text", 550),
            "STATE.messages[*].Batch.events[*]": ("Event", 2 * 550),
            "STATE.handlers[*]": ("Logger", 560),
            "STATE.shared_handlers[*].prefix": ("String text", 570),
            "STATE.peers[*]": ("Peer", 580),
            "STATE.words[*]": ("Arc<str>", 590),
            "STATE.frozen[*]": ("Event", 600),
            "STATE.chain[*]": ("Node", 610),
            "RECENT[*]": ("Event", 630),
        },
    )
    suspended = re.compile(r"STATE.tasks\[\*\].<serve at service.rs:\d+>.body")
    assert [row for key, row in found.items() if suspended.fullmatch(key)] == [
        ("Vec<u8> storage", 620)
    ]
    assert named_share(process.pid) > 0.95


def test_a_cycle_of_arcs_is_named_and_its_stack_is_readable(start, service):
    process = start(MEMWALK, "run", "--", service, "cycles")
    leaks = report("leaks", process.pid)
    first = leaks["groups"][0]
    assert (first["type"], first["guessed"]) == ("Arc<Peer>", True) and first["blocks"] >= 999
    assert re.search(r"lost cycles of Arc<Peer>.*Peer\.other.*Weak", leaks["notes"][0])

    functions = [frame["function"] or "" for group in leaks["groups"] for frame in group["stack"]]
    assert "service::lose_cycles" in functions
    assert not [name for name in functions if re.search(r"^_R|^_ZN|\$LT\$|::h[0-9a-f]{16}", name)]
    shown = memwalk("heap", process.pid, "--by", "stack", "--top", 1).stdout
    assert "service::" in shown and "alloc::alloc::" not in shown and "RawVec" not in shown
