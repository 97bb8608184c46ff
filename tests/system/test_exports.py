"""pprof, folded stacks and CSV, read by other people's readers."""

import csv
import io
import re
import subprocess

import pytest
from harness import ROOT, build, memwalk, refusal, report, tool


@pytest.fixture
def shapes(start):
    return start(build("shapes.cpp", strip=False))


def pprof(path, *options):
    command = [tool("go"), "tool", "pprof", "-unit=B", "-nodefraction=0", *options, path]
    result = subprocess.run(command, capture_output=True, text=True, env={"HOME": path.parent})
    assert result.returncode == 0, result.stderr
    return result.stdout


def cumulative(path, *options):
    lines = pprof(path, "-top", "-nodecount=9999", *options).splitlines()
    rows = (re.fullmatch(r"\s*\S+ +\S+% +\S+% +(\d+)B? +\S+% +(.+)", line) for line in lines)
    return {row[2]: int(row[1]) for row in rows if row}


def test_without_stacks_pprof_goes_by_retention_path(shapes, scratch):
    path = scratch / "heap.pb.gz"
    memwalk("heap", shapes.pid, "-o", path)
    heap = report("heap", shapes.pid, "--by", "retainer")
    assert f"of {heap['used']['bytes']}B total" in pprof(path, "-top")
    sizes, counts = cumulative(path), cumulative(path, "-sample_index=inuse_objects")
    for group in heap["groups"]:
        assert (sizes[group["key"]], counts[group["key"]]) == (group["bytes"], group["blocks"])
    assert counts["zoo::Walker<4>"] == 100


def test_a_leak_profile_has_the_kinds(start, scratch):
    process = start(build("bigheap.cpp"), 20000)
    path = scratch / "leaks.pprof"
    memwalk("leaks", process.pid, "-o", path)
    leaks, sizes = report("leaks", process.pid), cumulative(path)
    for kind in ("definite", "indirect", "possible"):
        assert sizes[kind] == leaks[kind]["bytes"] > 0
    assert "indirect" not in cumulative(path, "-tagfocus=kind=definite")


def test_folded_stacks_add_up(shapes):
    lines = memwalk("heap", shapes.pid, "--format", "folded").stdout.splitlines()
    weights = {line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) for line in lines}
    assert sum(weights.values()) == report("heap", shapes.pid)["used"]["bytes"]
    assert weights["g_names in shapes;std::map/set node (72 B)?"] == 500 * 72
    assert weights["g_names in shapes;g_names[*].field_0x28;std::string text?"] == 500 * 104


def table(*arguments):
    return list(csv.DictReader(io.StringIO(memwalk(*arguments, "--format", "csv").stdout)))


def test_csv_has_the_rows_that_json_has(shapes):
    groups = report("heap", shapes.pid, "--by", "type")["groups"]
    rows = table("heap", shapes.pid, "--by", "type")
    assert [(row["key"], int(row["bytes"])) for row in rows] == [
        (g["key"], g["bytes"]) for g in groups
    ]
    blocks = table("heap", shapes.pid, "--blocks")
    assert sum(row["state"] == "used" for row in blocks) == sum(g["blocks"] for g in groups)
    assert any(row["heap.used.bytes"] for row in table("map", shapes.pid))
    assert "permissions" in table("map", shapes.pid, "--regions")[0]
    assert table(ROOT / "tests/samples/why-1.json")[0]["limit.limit"] == "rlimit-as"


def test_csv_neutralises_formulas(scratch):
    names = ["=cmd|' /C calc'!A0", "+1", "-1", "@SUM(A1)", 'a "b", c', "tab\there"]
    (scratch / "perf-1.map").write_text("".join(f"{i}000 1 {n}\n" for i, n in enumerate(names)))
    cells = [row["name"] for row in table("jit", "list", scratch / "perf-1.map")]
    assert cells[:5] == ["'" + name for name in names[:4]] + [names[4]] and "\t" not in cells[5]


def test_what_a_format_cannot_show_is_refused(scratch):
    assert "pprof" in refusal("map", 1, "--format", "pprof", status=2)
    assert "binary" in refusal("heap", "--format", "pprof", "--", "true", status=2)
    saved = ROOT / "tests/samples/heap-1.json"
    assert "no pointers" in refusal("heap", saved, "-o", scratch / "x.heapsnapshot", status=2)
