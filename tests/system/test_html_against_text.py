"""A page never says less than the text report, whatever the verb and the target."""

import subprocess

import pytest
from browser import open_browser
from harness import ANY_PAUSE, MEMWALK, TARGETS, build, memwalk, tool
from jit_programs import mono
from pages import SAMPLES, Viewer, check_against_text, lines_missing
from services import await_asleep, build_workers

NO_INPUT = {"stdin": subprocess.DEVNULL}
QUESTIONS = [["overview"], ["map"], ["heap"], ["leaks"], ["why"]]


@pytest.fixture(scope="module")
def browser():
    with open_browser() as opened:
        yield opened


@pytest.fixture
def viewer(browser, scratch):
    return Viewer(browser, scratch)


@pytest.fixture
def check(viewer):
    return lambda *arguments: check_against_text(viewer, *arguments)


@pytest.fixture
def check_saved(check, scratch):
    """For a target that does not stand still: both reports are made from one saved one."""

    def check_as_saved(verb, *arguments):
        path = scratch / "saved.json"
        memwalk(verb, "-o", path, *arguments, status=None, cwd=scratch, **NO_INPUT)
        check(path)
        path.unlink()

    return check_as_saved


@pytest.mark.same_in_every_preset
def test_the_comparison_misses_no_lost_sentence_row_or_figure(viewer):
    sample = SAMPLES / "map-1.json"
    text = memwalk(sample).stdout
    viewer.show(sample)
    passages = viewer.passages()
    assert lines_missing(text, passages) == []
    for lost in ("is its own", "total", "committed,"):
        (line,) = lines_missing(text, [each for each in passages if lost not in each])
        assert lost in line
    assert lines_missing(text, [each.replace("KiB", "MiB") for each in passages])


def test_every_verb_that_has_a_page(check):
    checked = set()
    for sample in SAMPLES.glob("*.json"):
        if memwalk(sample, "--format", "html", status=None).returncode == 0:
            check(sample)
            check(sample, "--top", 1)
            checked.add(sample.stem.rsplit("-", 1)[0])
    assert checked >= {"overview", "overview-service", "map", "heap", "leaks", "diff", "why"}
    assert "jit-list" in checked


def test_a_process(check, start):
    snapshot = start(build("bigheap.cpp"), 5000).snapshot()
    for question in QUESTIONS:
        check(*question, snapshot)
    for by in ("zone", "type", "retainer", "holder"):
        check("heap", snapshot, "--by", by)
    check("overview", snapshot, "--top", 2)
    check("heap", snapshot, "--by", "retainer", "--top", 2)
    check("heap", snapshot, "--by", "type", "--show-contents")
    check("leaks", snapshot, "--show-contents")
    check("why", snapshot, "--size", "100T")


def test_options_that_add_a_list(check, viewer, start):
    snapshot = start(build("bigheap.cpp"), 100).snapshot()
    check("heap", snapshot, "--free")
    assert "The free lists of glibc main arena" in viewer.texts("h2")
    check("heap", snapshot, "--blocks", "--top", 50)
    assert [row["state"] for row in viewer.rows("Blocks")] == 50 * ["used"]
    assert "at most 50 rows" in viewer.text()
    check("heap", snapshot, "--blocks", "--free", "--top", 50)
    assert {row["state"] for row in viewer.rows("Blocks")} == {"free"}
    check("map", snapshot, "--regions")
    assert "r-xp" in {row["mode"] for row in viewer.rows("Regions")}


def test_python(check, start):
    snapshot = start(tool("python3"), TARGETS / "shop.py").snapshot()
    check("overview", snapshot)
    check("heap", snapshot, "--by", "retainer")
    check("leaks", snapshot)


def test_a_service(check_saved, start):
    server = start(build_workers(), 3, 8)
    await_asleep([server.pid, *server.said["workers"]])
    for question in [*QUESTIONS[:4], ["overview", "--quick"], ["heap", "--by", "retainer"]]:
        check_saved(*question, f"tree:{server.pid}", *ANY_PAUSE)


def test_a_crash(check, start):
    process = start(build("crash.c", "-g", strip=False), "double")
    process.popen.wait()
    core = process.kernel_core()
    for question in QUESTIONS:
        check(*question, core)


def test_a_recording(check, start, scratch):
    program, path = build("origins.c", "-g", strip=False), scratch / "run.stacks"
    memwalk("run", "-o", path, "--", program, **NO_INPUT)
    for recording in (path, *SAMPLES.glob("recording-*")):
        check("heap", recording)
    snapshot = start(MEMWALK, "run", "--", program, "wait").snapshot()
    for question in (["overview"], ["leaks"], ["heap", "--by", "stack"], ["heap", "--by", "type"]):
        check(*question, snapshot)


def test_a_leak_gate(check_saved, scratch):
    program, rules, known = build("origins.c", strip=False), scratch / "rules", scratch / "old.json"
    rules.write_text("leak:lose_grown\nleak:nothing_of_that_name\n")
    memwalk("leaks", "--children", "report", "-o", known, "--", program, "fork")
    check_saved("leaks", "--suppressions", rules, "--", program)
    check_saved("leaks", "--show", "all", "--", program)
    check_saved("leaks", "--children", "report", "--", program, "fork")
    check_saved("leaks", "--children", "report", "--baseline", known, "--", program, "fork")
    check_saved("leaks", "--", build("dying.c", strip=False))


def test_a_failure_in_a_child(check_saved, viewer):
    python = f"{tool('prlimit')} --as=500000000 {tool('python3')} -c 'bytes(1 << 30)'"
    check_saved("why", "--", "sh", "-c", f"{python}; exit 3")
    text = viewer.text()
    assert "a child process of the command, sh (pid" in text
    assert "The process then exited with 1." in text and "any one of:" in text


def test_a_diff(check, start):
    process = start(build("growing.cpp", "-rdynamic"))
    before = process.snapshot(name="before")
    process.ask()
    after = process.snapshot(name="after")
    for by in ("holder", "size", "mapping"):
        check("diff", before, after, "--by", by)
    check("diff", after, before, "--top", 2)


def test_jit_code(check, scratch):
    log, perf_map = scratch / "app.jit", scratch / "perf-1.map"
    memwalk("jit", "record", "-o", log, "--", *mono("dynamic", 4))
    check("jit", "list", log)
    check("jit", "list", log, "--reused")
    perf_map.write_text("1000 20 first\n1010 20 second\n")
    check("jit", "list", perf_map)
