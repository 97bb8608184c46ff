"""What the HTML reports show, in real Chromium."""

import json
import re
import shutil

import pytest
from browser import open_browser
from harness import MEMWALK, ROOT, TARGETS, build, memwalk, refusal, report, tool
from jit_programs import mono
from pages import SAMPLES, Viewer
from selenium.webdriver.common.by import By

HOSTILE = "<!--<script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with open_browser() as opened:
        yield opened


@pytest.fixture
def viewer(browser, scratch):
    return Viewer(browser, scratch)


@pytest.fixture
def show(viewer):
    return viewer.show


def test_the_one_screen_leads_with_its_findings(show, browser, start):
    process = start(build("bigheap.cpp"), 200_000)
    text = show(process.pid)
    (lost,) = report("overview", process.pid)["findings"]
    assert text.index(lost["text"]) < text.index("Where the resident")
    order = ["Session", "Where the resident", "page by page", "What keeps it alive"]
    assert sorted(order, key=text.index) == order
    assert "/index.html" not in browser.page_source  # which every Request holds


def test_the_cause_and_its_holders_need_no_scrolling(viewer, start):
    viewer.show(start(tool("python3"), TARGETS / "shop.py").snapshot())
    script = """return [...document.querySelectorAll(".card, [role=treegrid] tr")]
        .filter((each) => each.getBoundingClientRect().bottom < 600).map((each) => each.innerText)"""
    cause, *rows = viewer.run(script)
    assert "is held by __main__.SESSIONS" in cause
    assert [row.split()[:3] for row in rows[1:3]] == [
        ["__main__.SESSIONS", "dict", "1"],
        ["__main__.SESSIONS[*]", "Session", "1,500"],
    ]


def test_shares_are_of_the_whole_whatever_is_cut(viewer, start):
    snapshot = start(build("shapes.cpp", strip=False)).snapshot()

    def shares(title):
        rows = viewer.rows(title, "tbody, tfoot")
        return [float(row["share"].rstrip("%")) for row in rows]

    def close_trees():
        for button in viewer.browser.find_elements(By.XPATH, '//button[.="Close all"]'):
            button.click()

    titles = ["What holds the heap", "The largest holders", "What it is"]
    viewer.show(snapshot)
    close_trees()
    whole = {title: shares(title) for title in titles}
    where = shares("Where the resident bytes are")
    viewer.show(snapshot, "--top", 1)
    close_trees()
    for title in titles:
        first, others = shares(title)
        assert first == whole[title][0] and first + others == pytest.approx(100, abs=0.11)
    assert shares("Where the resident bytes are") == where
    script = """return [...document.querySelectorAll(".flame button")]
        .filter((box) => box.style.top === "24px").map((box) => parseFloat(box.style.width))"""
    widths = viewer.run(script)
    assert len(widths) == 2 and sum(widths) == pytest.approx(100, abs=0.01)


def test_leaks_sort_by_their_size_with_what_hangs_from_them(viewer, scratch):
    leaks = json.loads((SAMPLES / "leaks-1.json").read_text())
    plain = {**leaks["groups"][0], "kind": "definite", "guessed": False, "stack": [], "hanging": []}
    leaks["groups"] = [
        {**plain, "type": "Head", "blocks": 1, "bytes": 24, "holds": {"blocks": 9, "bytes": 976}},
        {**plain, "type": "Buffer", "blocks": 1, "bytes": 500, "holds": {"blocks": 0, "bytes": 0}},
    ]
    leaks.update(definite={"blocks": 2, "bytes": 524}, indirect={"blocks": 9, "bytes": 976})
    (scratch / "leaks.json").write_text(json.dumps(leaks))
    viewer.show(scratch / "leaks.json")
    viewer.heading("Definitely lost", "size").click()
    rows = [(row["what"].split()[0], row["size"]) for row in viewer.rows("Definitely lost")]
    assert rows == [("Head", "1000 B"), ("Buffer", "500 B")]


def test_a_diff_shows_what_shrank_however_much_else_grew(viewer, scratch):
    diff = json.loads((SAMPLES / "diff-1.json").read_text())
    changes = {**{f"up{size}": size for size in range(130, 100, -1)}, "down": -8, "fell": -900}
    diff["groups"] = [{**diff["groups"][0], "key": k, "bytes": v} for k, v in changes.items()]
    diff["by"] = "type"
    (scratch / "diff.json").write_text(json.dumps(diff))
    assert "fell shrank the most, by 900 B." in viewer.show(scratch / "diff.json", "--top", 1)
    rows = viewer.rows("What shrank", "tbody, tfoot")
    shown = [(row["type"], row["bytes"]) for row in rows]
    assert shown == [("fell", "−900 B"), ("1 smaller change", "−8 B")]


def test_jit_code_has_what_replaced_what_and_a_chart_to_scale(viewer, scratch):
    log = scratch / "app.jit"
    memwalk("jit", "record", "-o", log, "--", *mono("dynamic", 4))
    listed = json.loads(memwalk("jit", "list", log, "--reused", "--json").stdout)
    viewer.show("jit", "list", log)
    viewer.unfold()
    shown = [(row["new method"], row["old method"]) for row in viewer.rows("What replaced what")]
    assert shown and shown == [(reuse["later"], reuse["earlier"]) for reuse in listed["reuses"]]

    script = """return [...document.querySelectorAll(".lane div")]
        .map((box) => [box.textContent, parseFloat(box.style.width)])"""
    widths = dict(viewer.run(script))
    assert {name for pair in shown for name in pair} <= set(widths)
    lives = {m["name"]: m["unloaded"] - m["loaded"] for m in listed["methods"] if m["unloaded"]}
    scales = [widths[name] / life for name, life in lives.items() if name in widths]
    assert len(scales) > 1 and max(scales) == pytest.approx(min(scales), rel=0.01)
    peak = re.search(r"and (\S+ \S+) at the peak", viewer.text())[1]
    assert f"{peak} at the top" in viewer.section("Code alive, over time").text


def test_stacks_have_their_peak_and_their_mappings(viewer, start):
    process = start(MEMWALK, "run", "--", build("origins.c", strip=False), "wait")
    text = viewer.show("heap", process.pid, "--by", "stack")
    assert "map_table" in viewer.section("Anonymous mappings").text
    spike = viewer.rows("Larger at the peak")[0]
    assert spike["larger at the peak"].startswith("spike")
    assert (spike["in use"], spike["at peak"], spike["ever"]) == ("0 B", "8.0 MiB", "8.0 MiB")
    order = ["The run made", "The most calls", "Sizes asked for", "At the peak", "at the top"]
    assert sorted(order, key=text.index) == order


def test_long_names_lose_their_arguments(show, viewer, scratch):
    saved = scratch / "leaks.json"
    memwalk("leaks", "-o", saved, "--", build("origins_new.cpp", "-O0", "-g", strip=False))
    show("leaks", saved)
    boxes = [box.split(" · ")[0] for box in viewer.texts(".flame button")]
    assert "std::vector::vector" in boxes and "shop::loseBuffer()" in boxes


def test_a_page_has_the_leaks_of_children_and_of_a_baseline(show, scratch):
    program = build("origins.c", strip=False)
    known, clean = scratch / "known.json", scratch / "clean.json"
    memwalk("leaks", "--children", "report", "-o", known, "--", program, "fork")
    memwalk("leaks", "-o", clean, "--", program, "clean")
    text = show("leaks", known)
    assert "Leaks in 1 of its 1 child" in text and "from lose_grown" in text and "NEW" not in text
    assert "NEW: " in show("leaks", known, "--baseline", clean)
    assert "No new leaks; " in show("leaks", known, "--baseline", known)


def test_a_page_says_that_the_program_died(show, scratch):
    saved, program = scratch / "died.json", build("dying.c", strip=False)
    memwalk("leaks", "-o", saved, "--", program, status=134, input="")
    text = show("leaks", saved)
    assert "It died of SIGABRT" in text and "freeTwice" in text and "No leaks" not in text


def test_names_stay_text(show, browser, start, scratch):
    folder = scratch / "<" / "script>"
    folder.mkdir(parents=True)
    program = shutil.copy(build("shapes.cpp"), folder / HOSTILE)
    assert HOSTILE in show(start(program).pid)
    (scratch / "perf-1.map").write_text(f"1000 10 </script>{HOSTILE}\n")
    assert f"</script>{HOSTILE}" in show("jit", "list", scratch / "perf-1.map")
    assert not browser.find_elements(By.TAG_NAME, "img")


def test_a_long_list_is_cut_and_says_so(show, scratch):
    lines = (f"{0x1000 * i:x} 10 {'name' * 40}{i}\n" for i in range(30_000))
    (scratch / "perf-1.map").write_text("".join(lines))
    text = show("jit", "list", scratch / "perf-1.map")
    assert "30,000 methods" in text and "more: see --top" in text


def test_a_report_with_no_page_is_refused(scratch):
    message = refusal(SAMPLES / "snapshot-1.json", "-o", scratch / "x.html", status=2)
    assert "text and json" in message and not (scratch / "x.html").exists()


def test_devtools_reads_a_heap_snapshot_and_finds_our_retained_sizes(browser, start, scratch):
    process = start(build("shapes.cpp", strip=False))
    path = scratch / "shapes.heapsnapshot"
    memwalk("heap", process.pid, "-o", path)
    heap = report("heap", process.pid, "--by", "retainer")
    # The browser serves its own DevTools, whose loader this is.
    address = browser.capabilities["goog:chromeOptions"]["debuggerAddress"]
    browser.get(f"http://{address}/json/version")
    found = browser.execute_async_script(
        (ROOT / "tests/system/read_heap_snapshot.js").read_text(), path.read_text()
    )
    browser.get_log("browser")
    assert found["bytes"] == heap["used"]["bytes"], found
    assert found["counts"]["zoo::Fish"] == 200
    for group in heap["groups"]:
        if group["key"] == "g_both in shapes":  # which is not alone in holding its block
            assert found["retained"][group["key"]] == 0
        elif group["key"].startswith("g_"):
            assert found["retained"][group["key"]] == group["bytes"]
