"""A C program by its debug information. declared.c has the counts."""

import json
import re

import pytest
from declared import assert_has, paths, screen, types
from harness import SOURCES, build, memwalk, refusal, report, report_at_exit

REQUESTS = 5000 + 700 + 300 + 2 * 400 + 600


def program(*flags, **options):
    return build("declared.c", "-g", *flags, strip=False, **options)


@pytest.fixture
def daemon(start):
    return start(program())


def check_paths(target):
    found = paths(target)
    assert_has(
        found,
        {
            "g_server.done[*]": ("struct request", 5000),
            "g_server.done[*].url": ("char[]", 5000),
            "g_server.timers[*]": ("struct timer", 3000),
            "g_server.timers[*].reason": ("char[]", 3000),
            "g_server.jobs[*]": ("struct job", 2000),
            "g_server.rows[*].label": ("char[]", 1000),
            "g_server.batch.requests[*]": ("struct request", 700),
            "g_server.buckets[*]": ("struct entry", 1200),
            "remember::cache in declared": ("struct request", 300),
            "t_recent in declared": ("struct request", 800),
        },
    )
    local = [row for key, row in found.items() if re.fullmatch(r"<main at .*:\d+>.backlog", key)]
    assert local == [("struct request", 600)]


@pytest.mark.parametrize("source", [*SOURCES, "snapshot"])
def test_each_structure_has_its_path_and_type(daemon, source):
    check_paths(daemon.view(source))


@pytest.mark.parametrize(
    "flags", [["-O0"], ["-m32"], ["-static"], ["-gdwarf-4", "-fdebug-types-section"], ["-flto"]]
)
def test_however_it_was_compiled(start, flags):
    check_paths(start(program(*flags)).pid)


def test_clang_s_debug_information(start):
    check_paths(start(program(compiler="clang")).pid)


def test_the_first_screen_names_the_list_and_its_struct(daemon):
    first = report("overview", daemon.pid)["holders"][0]
    assert (first["path"], first["type"], first["shared"]) == (
        "g_server.done[*]",
        "struct request",
        0,
    )
    assert "is held by g_server.done: 5,000 struct request objects" in screen(memwalk(daemon.pid))


def test_what_the_declarations_leave_open_has_no_certain_name(daemon):
    found = types(daemon.pid)
    assert found["struct request"] == REQUESTS
    # Two structs fit the union, a void pointer says nothing, and a header begins larger things.
    assert not [name for name in found if re.match("struct (circle|square|session)", name)]
    assert_has(found, {"struct header and more?": 1350, "struct header?": 150})
    # One global points at its first member.
    assert found["struct outer"] == 1 and "struct inner" not in found


HINTS = """\
# What the declarations do not say
entry.context = session
shape.as.circle = circle if isRound == 1 | square
"""
AS_TYPED = [
    "\ufeff" + HINTS.replace("\n", "\r\n\r\n"),
    "struct entry.context\t=\tstruct session *;  # why\n"
    "shape.as.circle = circle IF isRound==0x1\nshape.as.circle = square",
]


@pytest.mark.parametrize("hints", [HINTS, *AS_TYPED], ids=["plain", "windows", "as C"])
def test_hints_name_what_void_pointers_and_unions_lead_to(daemon, scratch, hints):
    (scratch / "hints").write_bytes(hints.encode())
    found = types(daemon.pid, "--type-hints", scratch / "hints")
    assert_has(found, {"struct session": 1200, "struct circle": 100, "struct square": 100})


def test_a_hint_that_cannot_be_used_says_why(daemon, scratch):
    hints = scratch / "hints"
    hints.write_text("entry.context = session\nentry.contxt = session\nentry.context = sesion\n")
    warnings = report("heap", daemon.pid, "--by", "type", "--type-hints", hints)["warnings"]
    assert warnings == [
        f"The hint at {hints}:2 was not used: entry has no member named contxt.",
        f"The hint at {hints}:3 was not used: the debug information has no type named sesion.",
    ]
    hints.write_text("entry.context = session\nentry.context session\n")
    assert f"{hints}:2 is no type hint" in refusal(daemon.pid, "--type-hints", hints, status=2)
    assert "cannot read" in refusal(daemon.pid, "--type-hints", scratch / "absent", status=2)
    assert "1 MiB" in refusal(daemon.pid, "--type-hints", "/dev/zero", status=2)


def test_a_lost_block_is_guessed_at_only_where_one_struct_fits(start):
    groups = report("leaks", start(program(), "lose").pid)["groups"]
    assert {(group["type"], group["guessed"], group["blocks"]) for group in groups} == {
        ("struct parcel", True, 100),
        ("char[], held by parcel.address", True, 100),
        ("248 B", False, 100),
    }


def test_rules_and_baselines_from_before_it_had_names_still_match(start, scratch):
    stripped = start(build("declared.c"), "lose")
    memwalk("leaks", stripped.pid, "-o", scratch / "old.json")
    memwalk("leaks", stripped.pid, "-o", scratch / "old.supp")
    assert "type:520 B" in (scratch / "old.supp").read_text()
    named = start(program(), "lose").pid
    gate = ["leaks", named, "--error-exitcode", 9]
    memwalk(*gate, status=9)
    memwalk(*gate, "--baseline", scratch / "old.json")
    memwalk(*gate, "--suppressions", scratch / "old.supp")
    # A baseline that lacks the leak does not gain it by its name.
    old = json.loads((scratch / "old.json").read_text())
    for group in old["groups"]:
        group["type"] = group["type"].replace("520 B", "536 B")
    (scratch / "other.json").write_text(json.dumps(old))
    memwalk(*gate, "--baseline", scratch / "other.json", status=9)


def test_who_shows_fields_and_their_values_only_on_request(daemon):
    plain = memwalk("who", daemon.pid, "request", "--json").stdout
    fields = json.loads(plain)["block"]["fields"]
    assert [(field["offset"], field["name"], field["type"]) for field in fields] == [
        (0, "next", "struct request *"),
        (8, "id", "int"),
        (12, "state", "enum {...}"),
        (16, "url", "char *"),
        (24, "scratch", "char[200]"),
    ]
    assert fields[3]["target_type"] == "char[]"
    assert "secret" not in plain + memwalk("who", daemon.pid, "request").stdout

    shown = report("who", daemon.pid, "request", "--show-contents")["block"]["fields"]
    assert [field["value"] for field in shown[2:]] == ["kServed", '"/secret/path"', '"secret note"']
    dump = memwalk("who", daemon.pid, fields[3]["target"], "--show-contents").stdout
    assert "0000  2f 73 65 63 72 65 74 2f  70 61 74 68 00" in dump and "/secret/path." in dump


def test_streams_that_were_never_closed_need_no_debug_information(scratch):
    command = [build("streams.c"), 20_000]
    (finding,) = report_at_exit("overview", scratch, *command)["findings"]
    assert finding["finding"] == "streams" and "fclose" in finding["remedies"][0]
    assert finding["text"].startswith("20,000 FILE streams were never closed.")
    assert finding["bytes"] > 20_000 * 4096


def test_a_list_of_streams_that_loops_is_not_counted(start):
    process = start(build("streams.c"), 3000, "wait", "loop")
    assert "streams" not in [
        each["finding"] for each in report("overview", process.pid)["findings"]
    ]


def test_a_c_program_has_libc_s_structures_and_no_cxx_containers(start):
    found = types(start(build("streams.c"), 300, "wait").pid)
    assert_has(found, {"FILE": 300, "FILE buffer": 300, "DIR?": 10})
    assert not [name for name in found if "std::" in name]
