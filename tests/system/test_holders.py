"""What holds the heap of a C program, with symbols and without. holders.c has the counts."""

import re

import pytest
from harness import SOURCES, build, memwalk, report, tool

REQUEST = 232 + 40 + 712  # with its URL and its body
USER = 1512


@pytest.fixture
def server(start):
    return start(build("holders.c", strip=False))


def holders(target):
    return report("overview", target)["holders"]


@pytest.mark.parametrize("source", SOURCES)
def test_each_structure_is_a_row_and_the_rows_add_up(server, source):
    target = server.view(source)
    rows = holders(target)
    used = report("heap", target)["used"]
    assert sum(row["bytes"] for row in rows) == used["bytes"]
    assert sum(row["blocks"] for row in rows) == used["blocks"]
    by_path = {row["path"]: row for row in rows}
    done, active = by_path["g_server.field_0x10[*]"], by_path["g_server.field_0x8[*]"]
    assert done is rows[0]
    assert (done["objects"], done["type"], done["bytes"]) == (20_000, "232 B", 20_000 * REQUEST)
    assert (active["objects"], active["bytes"]) == (3000, 3000 * REQUEST)


def test_a_list_of_nodes_of_many_sizes_is_one_row(server):
    (row,) = [row for row in holders(server.pid) if row["path"].startswith("g_messages")]
    assert row["blocks"] >= 4999 and row["objects"] >= 4990 and row["mixed"]


def test_what_two_variables_hold_is_counted_once_and_is_shared(server):
    rows = holders(server.pid)
    (users,) = [row for row in rows if row["path"].startswith("g_usersBy")]
    assert (users["objects"], users["shared"]) == (4000, 4000 * USER)
    assert rows[0]["shared"] == 0
    assert "Other paths" not in report("overview", server.pid)["held"]["text"]


def test_a_stripped_program_has_the_same_rows_by_offset(start, server):
    stripped = start(build("holders.c"))
    rows = [row for row in holders(stripped.pid) if row["objects"]]
    assert all(re.match(r"holders\+0x[0-9a-f]+", row["path"]) for row in rows)
    named = [row for row in holders(server.pid) if row["objects"]]
    assert [row["bytes"] for row in rows] == [row["bytes"] for row in named]
    assert "info symbol" in memwalk(stripped.pid).stdout


def test_the_first_lines_name_the_largest_holder(server):
    start = " ".join(memwalk(server.pid).stdout.splitlines()[:8])
    assert "19 MiB is held by g_server.field_0x10: 20,000 blocks of 232 B." in start


def test_who_takes_the_path_that_the_screen_printed(server):
    first = holders(server.pid)[0]
    found = report("who", server.pid, first["path"])
    assert found["instances"] == {"bytes": first["bytes"], "blocks": first["blocks"]}
    assert sum(row["bytes"] for row in found["holders"]) == first["bytes"]


def test_node_s_own_heap_is_not_taken_for_its_variables(start):
    code = "kept = Array.from({length: 20000}, () => Buffer.alloc(5000, 1)); console.log('{}')"
    process = start(tool("node"), "-e", code + "; setInterval(() => {}, 1e6)")
    first = holders(process.pid)[0]
    assert first["bytes"] > 20000 * 4500 and first["path"] == "V8 heap"
    groups = report("heap", process.pid, "--by", "type")["groups"]
    assert sum(group["bytes"] for group in groups if group["key"].startswith("std::")) < 2 << 20


def test_diff_by_holder_names_the_list_that_grew(server):
    before = server.snapshot()
    server.ask()
    grown = report("diff", before, server.pid, "--by", "holder")["groups"][0]
    assert grown["key"] == "g_server.field_0x10"
    assert grown["bytes"] == 2000 * REQUEST
