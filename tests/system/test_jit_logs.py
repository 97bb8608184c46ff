"""jit list, resolve and maps, on files of each format. node writes the real ones."""

import json
import re
import struct
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, memwalk, refusal, tool

SAMPLE = ROOT / "tests/samples/jit-log-1.jit"
PERF_MAP = "1000 20 first one\n1010 20 second\n2000 10 alone\n2000 10 alone\n"


def jit(verb, *arguments, **options):
    return json.loads(memwalk("jit", verb, *arguments, "--json", **options).stdout)


def names(found):
    return [method["name"] for method in found["methods"]]


def jitdump(*records, pid=7):
    dump = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, pid, 0, 0)
    for time, address, what in records:
        if isinstance(what, int):
            kind, body = 1, struct.pack("<2I5Q", pid, pid, what, address, what, 16, 0)
        else:
            name, code = what
            kind, body = 0, struct.pack("<2I4Q", pid, pid, address, address, len(code), 0)
            body += name + b"\0" + code
        dump += struct.pack("<2IQ", kind, 16 + len(body), time) + body
    return dump


@pytest.fixture
def dump(scratch):
    path = scratch / "jit-7.dump"
    path.write_bytes(
        jitdump(
            (1_000_000, 0x1000, (b"first", b"1" * 16)),
            (1_000_001, 0x1000, (b"also first", b"1" * 16)),
            (2_000_000, 0x3000, (b"lasting", b"2" * 16)),
            (3_000_000, 0x1008, (b"second", b"3" * 16)),
            (4_000_000, 0x1008, 0x2000),
        )
    )
    return path


def test_a_stored_log_opens_whole():
    found = jit("list", SAMPLE, "--reused")
    assert found["complete"] and found["format"] == "log" and "target" not in found
    assert [(m["name"], m["loaded"], m["unloaded"], m["ended"]) for m in found["methods"]] == [
        ("first", 1000, 2000, "collected"),
        ("second", 3000, 4000, "moved"),
        ("second", 4000, None, None),
    ]
    assert found["methods"][0]["domain"] == "plug-in"
    assert [(r["earlier"], r["later"], r["time"]) for r in found["reuses"]] == [
        ("first", "second", 3000)
    ]
    assert (found["live_bytes"], found["peak_bytes"]) == (16, 32)


def test_a_cut_log_gives_its_whole_records(scratch):
    path = scratch / "cut"
    path.write_bytes(SAMPLE.read_bytes()[:-5])
    found = jit("list", path)
    assert names(found) == ["first", "second"]
    assert not found["complete"] and "cut off" in found["warnings"][0]


@pytest.mark.parametrize("form", ["text", "csv"])
def test_bare_lines_have_their_warning_once_on_standard_error(scratch, form):
    (scratch / "cut").write_bytes(SAMPLE.read_bytes()[:-5])
    result = memwalk("jit", "resolve", scratch / "cut", "--format", form, input="1000 1500\n")
    assert result.stderr.count("cut off") == 1 and "cut off" not in result.stdout


def test_a_jitdump(dump):
    first, _, second, moved = jit("list", dump)["methods"]
    assert first["aliases"] == ["also first"] and first["inferred"]
    assert (second["ended"], moved["address"], moved["unloaded"]) == ("moved", "0x2000", None)
    assert "second replaced first" in memwalk("jit", "list", dump, "--reused").stdout


@pytest.mark.parametrize(
    "at, expected",
    [("999999", []), ("0.001s", ["first"]), ("3000000", ["second"]), ("0.004", [])],
)
def test_resolve_at_a_time(dump, at, expected):
    assert names(jit("resolve", dump, "0x100a", "--at", at)) == expected


def test_resolve_with_no_time_gives_every_occupant(dump):
    assert names(jit("resolve", dump, "100A")) == ["first", "second"]


def test_resolve_takes_digits_in_the_base_that_finds_a_method(dump):
    for word in ("1008", str(0x100A)):
        assert names(jit("resolve", dump, word)) == ["first", "second"]


def test_resolve_many(dump):
    lines = "\ufeff100a 3000000\r\n\r\n0x100a\t0.002s\r\n9 9"
    assert memwalk("jit", "resolve", dump, input=lines).stdout == (
        "0x100a 3000000 second\n0x100a 2000000 first\n0x9 9 ?\n"
    )
    assert "line 2" in refusal("jit", "resolve", dump, input="1 1\nzz 1\n")


def test_resolve_says_when_times_are_before_the_log(dump):
    hint = "first code comes only later, at 1000000"
    assert hint in str(jit("resolve", dump, "100a", "--at", "2")["warnings"])
    assert hint in memwalk("jit", "resolve", dump, input="100a 2\n100a 3\n").stderr
    assert hint not in memwalk("jit", "resolve", dump, input="100a 2\n100a 0.002s\n").stderr


def test_maps(dump, scratch):
    found = jit("maps", dump, "-o", scratch / "maps")
    assert found == json.loads((scratch / "maps/index.json").read_text())
    assert [
        (m["from"], m["until"], (scratch / "maps" / m["file"]).read_text()) for m in found["maps"]
    ] == [
        (1_000_000, 3_000_000, "1000 10 first\n3000 10 lasting\n"),
        (3_000_000, None, "3000 10 lasting\n1008 10 second\n2000 10 second\n"),
    ]
    assert "--force" in refusal("jit", "maps", dump, "-o", scratch / "maps")
    jit("maps", SAMPLE, "-o", scratch / "maps", "--force")
    assert not list((scratch / "maps").glob("perf-7.*"))


@pytest.mark.parametrize(
    "spell",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.rstrip(),
        lambda text: re.sub(r"(?m)^(\w+) (\w+) ", r"0x000000000000\1\t0X00\2  ", text),
    ],
)
def test_a_perf_map_lists_what_is_ambiguous(scratch, spell):
    path = scratch / "perf-12.map"
    path.write_bytes(spell(PERF_MAP).encode())
    found = jit("list", path)
    assert found["complete"] and names(found) == ["first one", "second", "alone"]
    assert {(m["pid"], m["loaded"], m["unloaded"]) for m in found["methods"]} == {(12, None, None)}
    assert found["ambiguous"] == [
        {"address": "0x1010", "bytes": 16, "names": ["first one", "second"]}
    ]
    assert names(jit("resolve", path, "1011", "--at", "5")) == ["first one", "second"]
    assert memwalk("jit", "resolve", path, input="1001\n1011\n").stdout == (
        "0x1001 0 first one\n0x1011 0 ? ambiguous: first one and second\n"
    )


def test_names_stay_text(scratch):
    path = scratch / "odd.dump"
    path.write_bytes(jitdump((1, 0x1000, (b"\x1b[2J\n\xff" + b"x" * 100_000, b"1"))))
    assert names(jit("list", path)) == ["\x1b[2J\n\\xff" + "x" * 100_000]
    assert "\x1b" not in memwalk("jit", "list", path).stdout
    (only,) = jit("maps", path, "-o", scratch / "maps")["maps"]
    assert (scratch / "maps" / only["file"]).read_text().count("\n") == 1


def test_nodes_own_files_agree(scratch):
    node = subprocess.Popen(
        [tool("node"), "--perf-prof", "--perf-basic-prof", "-e", "0"], cwd=scratch
    )
    assert node.wait() == 0
    perf_map = Path(f"/tmp/perf-{node.pid}.map")
    try:
        from_map = jit("list", perf_map)
    finally:
        perf_map.unlink()
    from_dump = jit("list", scratch / f"jit-{node.pid}.dump")
    assert from_map["complete"] and from_dump["complete"]

    def places(found):
        return {(m["pid"], m["address"], m["bytes"]) for m in found["methods"]}

    assert len(places(from_dump)) > 1000 and places(from_dump) <= places(from_map)
    assert any("ArrayPrototypePush" in name for name in names(from_dump))


def test_a_saved_list_is_shown_again(dump, scratch):
    memwalk("jit", "list", dump, "-o", scratch / "list.json")
    assert (
        memwalk("jit", "list", scratch / "list.json").stdout == memwalk("jit", "list", dump).stdout
    )


def test_mistakes(dump, scratch):
    assert "list" in refusal("jit", status=2)
    assert "list" in refusal("jit", "lost", dump, status=2)
    assert "name a log" in refusal("jit", "list", status=2)
    assert "--at takes" in refusal("jit", "resolve", dump, "10", "--at", "noon", status=2)
    assert "It has 7" in refusal("jit", "list", dump, "--pid", "8")
    assert "no code log" in refusal("jit", "list", ROOT / "LICENSE")
    assert "overwrite" in refusal("jit", "list", dump, "-o", dump, status=2)
    (scratch / "empty").touch()
    assert "no runtime reported" in memwalk("jit", "list", scratch / "empty").stdout
