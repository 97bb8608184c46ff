"""The overview."""

import json
import re
import shlex
import subprocess

import pytest
from harness import MEMWALK, MIB, build, memwalk, report
from programs import IDLE_PROGRAMS, start_idle


def overview(*arguments, **options):
    return json.loads(memwalk("--json", *arguments, **options).stdout)


def switches(process):
    return process.field("voluntary_ctxt_switches")


@pytest.mark.parametrize("name", ["healthy", "untouched", "bash", "sqlite3", "node"])
def test_a_healthy_process_has_no_findings(start, name):
    process = (
        start_idle(start, name) if name in IDLE_PROGRAMS else start(build("footprint.c"), name)
    )
    assert overview(process.pid)["findings"] == []
    text = memwalk(process.pid).stdout
    assert text.count(" resident of ") == 1 and " is held by" in text
    if name in ("healthy", "sqlite3", "node"):  # much of which is one structure
        assert "Nothing stands out" not in text and "--by holder" in text
    else:
        assert "Nothing stands out." in text
        assert max(map(len, text.splitlines())) <= 80 and len(text.splitlines()) <= 25


def test_a_large_block_that_was_never_touched_is_no_cause(start):
    text = " ".join(memwalk(start(build("footprint.c"), "untouched").pid).stdout.split())
    assert re.search(r"200 MiB is held by .* At most \d+ KiB of it takes up memory", text)


@pytest.mark.parametrize(
    "mode, finding", [("holes", "reclaimable"), ("pinned", "fragmented"), ("raw", "unknown")]
)
def test_a_finding_leads_to_a_command_that_works(start, mode, finding):
    (found,) = overview(start(build("footprint.c"), mode).pid)["findings"]
    assert found["finding"] == finding and found["bytes"] > 60 * MIB
    assert memwalk(*shlex.split(found["next"])[1:]).stdout


def test_the_next_command_keeps_the_options_and_ends_with_the_program(scratch):
    (scratch / "hints").touch()
    given = ["--type-hints", str(scratch / "hints"), "--", str(build("bigheap.cpp")), "1000000"]
    options = ["--show-contents", "-o", scratch / "report.json"]
    memwalk(*options, *given, input="")
    suggested = shlex.split(json.loads((scratch / "report.json").read_text())["held"]["next"])
    assert suggested == ["memwalk", "heap", "--by", "retainer", *given]


def test_it_agrees_with_map_and_leaks(start, scratch):
    process = start(build("bigheap.cpp"), 100_000)
    process.await_idle()
    snapshot = process.snapshot(name="it's here")
    answer, leaks = overview(snapshot), report("leaks", snapshot)
    assert answer["owners"] == report("map", snapshot)["owners"]
    (lost,) = answer["findings"]
    assert lost["bytes"] == leaks["definite"]["bytes"] + leaks["indirect"]["bytes"]
    assert shlex.split(lost["next"]) == ["memwalk", "leaks", str(snapshot)]


def test_a_command():
    text = memwalk("--", build("kinds.c"), 1, stdin=subprocess.DEVNULL).stderr
    assert "as it exited" in text and f"memwalk leaks -- {build('kinds.c')} ARGS..." in text


def test_quick_does_not_pause(start):
    process = start(build("footprint.c"), "holes", "many-threads")
    process.await_idle()
    process.pin_files()
    before = switches(process)
    answer = overview("--quick", process.pid)
    assert (answer["pause_ns"], switches(process)) == (0, before)
    assert answer["total"]["resident"] == process.field("Rss", "smaps_rollup")
    assert (answer["threads"], answer["lost"]) == (1000, None)
    owners = {owner["owner"]: owner["resident"] for owner in answer["owners"]}
    assert owners["brk heap"] > 90 * MIB and owners["thread stacks"] > 1000 * 4096


def test_too_long_a_pause_is_not_begun(start):
    process = start(build("footprint.c"), "holes")
    process.await_idle()
    before = switches(process)
    answer = overview(process.pid, "--max-pause", "1ms")
    assert (answer["complete"], answer["pause_ns"], switches(process)) == (False, 0, before)
    assert "--max-pause" in answer["warnings"][0] and answer["total"]["resident"] > 90 * MIB
    assert "--max-pause" in memwalk("leaks", process.pid, "--max-pause", "1ms", status=1).stderr


def test_what_proc_tells_comes_before_the_pause(start):
    process = start(build("bystander.c"), "stuck")  # its capture takes a quarter of a second
    with subprocess.Popen([MEMWALK, str(process.pid)], stdout=subprocess.PIPE, bufsize=0) as screen:
        first = screen.stdout.read(4096)
        assert b" resident of " in first and b"paused" not in first
        assert b"paused" in screen.stdout.read()
