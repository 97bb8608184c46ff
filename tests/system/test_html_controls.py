"""The page's script, by keyboard, in Chromium and in Firefox."""

import json

import pytest
from browser import BROWSERS, open_browser
from harness import build, memwalk
from pages import SAMPLES, Viewer, check_against_text
from selenium.webdriver import Keys

pytestmark = pytest.mark.same_in_every_preset

TREE = "What holds the heap"
KIB = 1024
# Of 1,000 KiB in all.
HOLDERS = [
    (0, "cache", 600),
    (1, "cache.pages", 400),
    (2, "cache.pages[*].body", 300),
    (2, "cache.pages[*].needle", 1),
    (1, "cache.index", 150),
    (2, "cache.index[*].body", 100),
    (0, "queue", 300),
    (1, "queue.body", 200),
    *((0, f"small{number:02}", 5) for number in range(20)),
]


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with open_browser(request.param) as opened:
        yield opened


@pytest.fixture
def viewer(browser, scratch):
    return Viewer(browser, scratch)


def save_heap(scratch, holders):
    heap = json.loads((SAMPLES / "heap-1.json").read_text())
    rows = [{"key": key, "depth": depth, "bytes": size} for depth, key, size in holders]
    common = {"blocks": 1, "guessed": False, "own": {"blocks": 0, "bytes": 0}, "objects": 0}
    roots = [row["bytes"] for row in rows if row["depth"] == 0]
    heap.update(by="retainer", groups=[], retainers=[{**common, **row} for row in rows])
    heap.update(used={"blocks": len(roots), "bytes": sum(roots)}, blocks=None)
    (scratch / "heap.json").write_text(json.dumps(heap))
    return scratch / "heap.json"


@pytest.fixture
def holders(viewer, scratch):
    viewer.show(save_heap(scratch, [(depth, key, size * KIB) for depth, key, size in HOLDERS]))
    return viewer


def names(viewer):
    return [row["holder"] for row in viewer.rows(TREE)]


def boxes(viewer, kind=""):
    return [box.split(" · ")[0] for box in viewer.texts(f".flame button{kind}")]


def focused_box(viewer):
    return viewer.focused().split(" · ")[0]


def search_box(viewer):
    return viewer.find("input", viewer.section("What keeps it alive"))


def test_the_tree_opens_and_closes_by_keyboard(holders):
    opened = ["cache", "cache.pages", "cache.pages[*].body", "cache.pages[*].needle", "cache.index"]
    assert names(holders)[:6] == [*opened, "queue"]
    holders.heading(TREE, "share").send_keys(Keys.TAB)
    for key, name in [
        (Keys.RIGHT, "cache.pages"),
        (Keys.DOWN, "cache.pages[*].body"),
        (Keys.LEFT, "cache.pages"),
        (Keys.LEFT + Keys.DOWN, "cache.index"),
        (Keys.RIGHT + Keys.RIGHT, "cache.index[*].body"),
        (Keys.HOME + Keys.ENTER + Keys.DOWN, "queue"),
    ]:
        holders.press(key)
        assert holders.focused().split()[0] == name
    assert names(holders)[:3] == ["cache", "queue", "small00"]
    holders.find("tbody tr:nth-child(2)", holders.section(TREE)).click()
    assert names(holders)[:3] == ["cache", "queue", "queue.body"]


def test_a_filter_finds_rows_that_are_folded_or_not_yet_shown(holders):
    at_first = names(holders)
    box = holders.find("input", holders.section(TREE))
    box.send_keys("INDEX body")
    assert names(holders) == ["cache", "cache.index", "cache.index[*].body"]
    assert "1 of 28 rows match" in holders.section(TREE).text
    holders.press(Keys.ESCAPE)
    assert names(holders) == at_first and "small19" not in at_first
    box.send_keys("small19")
    assert names(holders) == ["small19"]


def test_a_tree_sorts_within_each_level(holders):
    holders.unfold()
    holders.heading(TREE, "held").send_keys(Keys.ENTER, Keys.ENTER)
    assert names(holders)[20:25] == [
        "queue",
        "queue.body",
        "cache",
        "cache.index",
        "cache.index[*].body",
    ]


def test_every_long_table_has_a_filter_and_sorts_by_amount(viewer):
    viewer.show("map", SAMPLES / "map-1.json", "--regions")
    viewer.unfold()
    script = """return [...document.querySelectorAll("table")].map((table) =>
        [table.tBodies[0].rows.length > 10, !!table.closest("section").querySelector("input")])"""
    tables = viewer.run(script)
    assert [True, True] in tables and [True, False] not in tables

    regions = json.loads((SAMPLES / "map-1.json").read_text())["regions"]
    reserved = {region["address"]: region["reserved"] for region in regions}
    for best in (max, min):
        viewer.heading("Regions", "reserved").send_keys(Keys.ENTER)
        assert reserved[viewer.rows("Regions")[0]["address"]] == best(reserved.values())


def test_the_arrows_move_in_the_flame_graph_and_escape_ends_the_zoom(holders):
    everything = boxes(holders)
    search_box(holders).send_keys(Keys.TAB)
    for key, name in [
        (Keys.DOWN, "cache"),
        (Keys.DOWN, "cache.pages"),
        (Keys.RIGHT + Keys.RIGHT, "queue.body"),
        (Keys.UP, "queue"),
        (Keys.LEFT + Keys.DOWN + Keys.RIGHT + Keys.DOWN, "cache.index[*].body"),
    ]:
        holders.press(key)
        assert focused_box(holders) == name
    assert len(holders.texts('.flame [tabindex="0"]')) == 1

    holders.press(Keys.ENTER)
    assert boxes(holders, ":not(.above)") == ["cache.index[*].body"]
    holders.press(Keys.BACKSPACE)
    assert boxes(holders, ".above") == ["all", "cache"]
    holders.press(Keys.ESCAPE)
    assert boxes(holders) == everything and focused_box(holders) == "cache.index"

    holders.find(".flame button:nth-child(3)").click()
    assert boxes(holders) == ["all", "queue", "queue.body"]
    search_box(holders).send_keys(Keys.ESCAPE)
    assert boxes(holders) == everything


def test_the_flame_graph_searches_while_zoomed(holders):
    section = holders.section("What keeps it alive")
    search_box(holders).send_keys("BODY")
    assert "Matches: 600 KiB, 60.0% of all." in section.text
    holders.find(".flame button:nth-child(2)").click()
    assert boxes(holders, ".match") == ["cache.pages[*].body", "cache.index[*].body"]
    assert "400 KiB, 66.7% of this view; 600 KiB, 60.0% of all." in section.text
    for name in ["cache.pages[*].body", "queue.body"]:
        search_box(holders).send_keys(Keys.ENTER)
        assert boxes(holders, ":not(.above)") == [name]

    holders.press(Keys.ESCAPE, Keys.ESCAPE, "needle")  # which is too narrow to be drawn
    assert (boxes(holders, ".match"), boxes(holders, ".hides-match")) == ([], ["cache.pages"])
    holders.press(Keys.ENTER)
    assert boxes(holders, ".match") == ["cache.pages[*].needle"]
    holders.press(Keys.ESCAPE, "all")
    assert "100 KiB, 10.0% of all." in section.text  # the small ones, and not the root


def test_sizes_are_rounded_as_in_the_text(viewer, scratch):
    sizes = [13824, 12800, 10189, 10188, 1792, 1280, 1023]
    check_against_text(viewer, save_heap(scratch, [(0, f"root{size}", size) for size in sizes]))


@pytest.mark.parametrize("sample", ["overview", "leaks", "diff", "why", "jit-list"])
def test_each_kind_of_page_is_drawn_and_fits_a_narrow_window(viewer, sample):
    check_against_text(viewer, SAMPLES / f"{sample}-1.json")
    script = """document.body.style.width = "500px"; return document.body.scrollWidth"""
    assert viewer.run(script) == 500


def test_fragmentation_can_be_seen_in_the_light_and_the_dark(viewer, start, scratch):
    snapshot = start(build("footprint.c"), "pinned").snapshot()
    assert json.loads(memwalk(snapshot, "--json").stdout)["findings"][0]["finding"] == "fragmented"
    commonest = """
        const canvas = document.querySelector("canvas"), counts = new Map();
        const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
        for (let i = 0; i < pixels.length; i += 4) {
          const colour = `rgb(${pixels[i]}, ${pixels[i + 1]}, ${pixels[i + 2]})`;
          counts.set(colour, (counts.get(colour) || 0) + 1);
        }
        const key = getComputedStyle(document.querySelector(".legend .pinned")).backgroundColor;
        return [[...counts].sort((a, b) => b[1] - a[1])[0][0], key];"""
    name = "firefox" if viewer.browser.name == "firefox" else "chromium"
    colours = []
    with open_browser(name, "dark") as dark:
        for each in (viewer, Viewer(dark, scratch)):
            each.show(snapshot)
            drawn, pinned = each.run(commonest)
            assert drawn == pinned
            colours.append(drawn)
    assert colours[0] != colours[1]
