"""The HTML reports, in real Chromium."""

import json
import shutil

import pytest
from browser import open_browser, prefer_scheme
from harness import MEMWALK, MIB, ROOT, build, memwalk, refusal, report
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

SAMPLES = ROOT / "tests/samples"
HOSTILE = "<!--<script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with open_browser() as opened:
        yield opened


@pytest.fixture
def show(browser, scratch):
    """Opens the page that memwalk makes, and returns its text."""

    def show_page(*arguments):
        path = scratch / "report.html"
        memwalk(*arguments, "-o", path)
        assert path.stat().st_size < 3_000_000
        browser.get_log("performance")
        browser.get(path.as_uri())
        assert browser.get_log("browser") == []
        events = [json.loads(each["message"])["message"] for each in browser.get_log("performance")]
        asked = {
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
            and event["params"]["documentURL"] == path.as_uri()
        }
        assert asked - {"data:,"} == {path.as_uri()}
        return browser.find_element(By.TAG_NAME, "main").text

    return show_page


def texts(browser, selector):
    found = browser.find_elements(By.CSS_SELECTOR, selector)
    return [element.get_attribute("textContent") for element in found]


def test_the_one_screen_leads_with_its_findings(show, browser, start):
    process = start(build("bigheap.cpp"), 200_000)
    text = show(process.pid)
    (lost,) = report("overview", process.pid)["findings"]
    order = [lost["text"], "Session", "Where the resident", "page by page", "What keeps it alive"]
    assert sorted(order, key=text.index) == order
    assert "/index.html" not in browser.page_source  # which every Request holds


def test_the_flame_graph_zooms_and_searches_by_keyboard(show, browser, start):
    show("heap", start(build("shapes.cpp", strip=False)).pid, "--by", "retainer")
    everything = texts(browser, ".flame button")
    browser.find_element(By.CSS_SELECTOR, "input[type=search]").send_keys("G_NAMES")
    matches = [box.split(" · ")[0] for box in texts(browser, ".flame .match")]
    assert matches == ["g_names in shapes", "g_names[*].field_0x28"]
    assert "% match" in texts(browser, ".controls")[0]

    ActionChains(browser).send_keys(Keys.TAB, Keys.TAB, Keys.ENTER).perform()
    zoomed = texts(browser, ".flame button")
    assert zoomed[:2] == everything[:2] and len(zoomed) < len(everything)
    ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    assert texts(browser, ".flame button") == everything


def test_tables_sort_by_any_column(show, browser):
    show(SAMPLES / "map-1.json")
    owners = json.loads((SAMPLES / "map-1.json").read_text())["owners"]
    table = "section:last-of-type table"
    heading = browser.find_elements(By.CSS_SELECTOR, f"{table} th button")[1]
    assert heading.text == "reserved"
    for best in (max, min):
        heading.send_keys(Keys.ENTER)
        first = texts(browser, f"{table} td")[0]
        reserved = {owner["owner"]: owner["reserved"] for owner in owners}
        assert reserved[first] == best(reserved.values())


def test_fragmentation_can_be_seen_in_the_light_and_the_dark(show, browser, start):
    process = start(build("footprint.c"), "pinned")
    (finding,) = report("overview", process.pid)["findings"]
    assert finding["finding"] == "fragmented" and finding["bytes"] > 16 * MIB
    commonest = """
        const canvas = document.querySelector("canvas"), counts = new Map();
        const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
        for (let i = 0; i < pixels.length; i += 4) {
          const colour = `rgb(${pixels[i]}, ${pixels[i + 1]}, ${pixels[i + 2]})`;
          counts.set(colour, (counts.get(colour) || 0) + 1);
        }
        const key = getComputedStyle(document.querySelector(".legend .pinned")).backgroundColor;
        return [[...counts].sort((a, b) => b[1] - a[1])[0][0], key];"""
    colours = []
    for scheme in ("dark", "light"):
        prefer_scheme(browser, scheme)
        show(process.pid)
        drawn, pinned = browser.execute_script(commonest)
        assert drawn == pinned
        colours.append(drawn)
    assert colours[0] != colours[1]


@pytest.mark.parametrize(
    "sample, words",
    [
        ("overview", "Where the resident bytes are"),
        ("heap", "in use"),
        ("leaks", "definitely lost"),
        ("diff", "grew"),
        ("why", "ulimit -v"),
        ("jit-list", "Address against time"),
    ],
)
def test_each_saved_report_has_a_page(show, sample, words):
    text = show(SAMPLES / f"{sample}-1.json")
    assert words in text and "undefined" not in text and "NaN" not in text


def test_stacks_have_their_peak_and_their_mappings(show, browser, start):
    process = start(MEMWALK, "run", "--", build("origins.c", strip=False), "wait")
    text = show("heap", process.pid, "--by", "stack")
    assert "map_table" in text.split("Anonymous mappings")[1]
    rows = texts(browser, "section:first-of-type tr")
    (spike,) = (row for row in rows if row.startswith("spike"))
    assert spike.endswith("0 B" + "0" + "8.0 MiB" + "8.0 MiB")
    order = ["The run made", "Over time", "at the top", "At the peak", "Calls", "Sizes asked for"]
    assert sorted(order, key=text.index) == order


def test_long_names_lose_their_arguments(show, browser, scratch):
    saved = scratch / "leaks.json"
    memwalk("leaks", "-o", saved, "--", build("origins_new.cpp", "-O0", "-g", strip=False))
    show("leaks", saved)
    boxes = [box.split(" · ")[0] for box in texts(browser, ".flame button")]
    assert "std::vector::vector" in boxes and "shop::loseBuffer()" in boxes


def test_a_page_has_the_leaks_of_children_and_of_a_baseline(show, scratch):
    program = build("origins.c", strip=False)
    known, clean = scratch / "known.json", scratch / "clean.json"
    memwalk("leaks", "--children", "report", "-o", known, "--", program, "fork")
    memwalk("leaks", "-o", clean, "--", program, "clean")
    text = show("leaks", known)
    assert "Leaks in 1 of its 1 child" in text and "from lose_grown" in text and "NEW" not in text
    assert "NEW: " in show("leaks", known, "--baseline", clean)
    assert "No new leaks in 1 of its 1 child" in show("leaks", known, "--baseline", known)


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
    assert "30,000 methods" in text and "Only the first" in text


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
