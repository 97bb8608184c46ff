"""Opens memwalk's HTML pages in a browser, reads them, and compares them with the text report."""

import itertools
import json
import re
from collections import Counter

from harness import ROOT, memwalk
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

SAMPLES = ROOT / "tests/samples"

UNFOLD = """
    const press = (label) => [...document.querySelectorAll("button.plain")]
      .filter((button) => !button.hidden && label.test(button.textContent))
      .forEach((button) => button.click());
    [/^Show all/, /^Show \\d+ more/, /^Open all/].forEach(press);
    for (const details of document.querySelectorAll("details")) details.open = true;"""


class Viewer:
    def __init__(self, browser, directory):
        self.browser = browser
        self.paths = (directory / f"page{number}.html" for number in itertools.count())

    def show(self, *arguments, **options):
        """Opens the page that memwalk makes, and returns its text."""
        path = next(self.paths)
        memwalk(arguments[0], *self.with_output(path, arguments[1:]), **options)
        assert path.stat().st_size < 3_000_000
        is_chromium = self.browser.name != "firefox"
        if is_chromium:
            self.browser.get_log("performance")
        self.browser.get(path.as_uri())
        if is_chromium:
            assert self.browser.get_log("browser") == []
            assert self.requests_of(path) - {"data:,"} == {path.as_uri()}
        assert self.run("return performance.getEntriesByType('resource')") == []
        self.run("window.errors = []; onerror = (message) => errors.push(message)")
        return self.text()

    @staticmethod
    def with_output(path, arguments):
        at = arguments.index("--") if "--" in arguments else len(arguments)
        return [*arguments[:at], "-o", path, *arguments[at:]]

    def requests_of(self, path):
        log = self.browser.get_log("performance")
        events = [json.loads(each["message"])["message"] for each in log]
        return {
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
            and event["params"]["documentURL"] == path.as_uri()
        }

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def text(self):
        return self.run("return document.querySelector('main').innerText")

    def texts(self, selector, within=None):
        script = "return [...(arguments[1] || document).querySelectorAll(arguments[0])]"
        return self.run(script + ".map((each) => each.innerText)", selector, within)

    def section(self, title):
        return self.browser.find_element(By.XPATH, f'//section[h2="{title}"]')

    def find(self, selector, within=None):
        return (within or self.browser).find_element(By.CSS_SELECTOR, selector)

    def rows(self, title, part="tbody"):
        """The rows that a section's table shows now, each by its columns' titles."""
        script = """
            const table = arguments[0].querySelector("table");
            const cellsOf = (row) => [...row.cells].map((cell) => cell.innerText.trim());
            const rows = table.querySelectorAll(`:is(${arguments[1]}):not([hidden]) tr`);
            return [table.tHead.rows[0], ...rows].map(cellsOf);"""
        titles, *rows = self.run(script, self.section(title), part)
        return [dict(zip(titles, row)) for row in rows]

    def heading(self, title, column):
        return self.section(title).find_element(By.XPATH, f'.//th/button[.="{column}"]')

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()
        assert self.run("return errors") == []

    def focused(self):
        return self.run("return document.activeElement.innerText.trim()")

    def unfold(self):
        self.run(UNFOLD)

    def passages(self):
        """What a reader can see by unfolding everything: each row, paragraph and frame."""
        self.unfold()
        caption, headline = self.texts("main > :nth-child(-n + 2)")
        return [f"{caption} {headline}", *self.texts("h2, p, .card, tr, li")]


# A row that stands for rows which the text left out. The page has those rows themselves.
LEFT_OUT = re.compile(
    r"  (\+ )?others(  |$)|\d others?(  |$)|\d more bins?$|\d smaller changes?$|^ *and (\S+ )?more"
    r"|^--top shows |^There is damage in \d+ more"
)


def words_of(text):
    """In any order. A figure keeps its sign and its unit."""
    text = re.sub(r"(?<=\d),(?=\d)", "", text.lower().replace("−", "-"))
    text = re.sub(r"(?<=\d) ([kmgtpe]ib|b|ms|s)\b", r"\1", text)
    words = (word.strip('.,:;"') for word in re.split(r"[\s()]+", text))
    words = ("0" if word == "0b" else word for word in words)
    return Counter(word for word in words if re.search(r"\w", word) and word != "x")


def lines_of(report):
    """Without the titles of columns, which a page may word in its own way."""
    for block in report.split("\n\n"):
        first, *rest = block.splitlines()
        is_heading = rest and re.search(r"\S  +\S", first) and not re.search(r"\d", first)
        yield from rest if is_heading else [first, *rest]


def is_within(wanted, words):
    """The text marks with … where it has cut a name."""
    return all(
        all(any(piece in each for each in words) for piece in word.split("…"))
        if "…" in word
        else words[word] >= count
        for word, count in wanted.items()
    )


def lines_missing(report, passages):
    """The lines of a text report whose words and figures are not together in any one passage."""
    known = [words_of(passage) for passage in passages]
    wanted = {line: words_of(line) for line in lines_of(report) if not LEFT_OUT.search(line)}
    assert wanted
    return [line for line in wanted if not any(is_within(wanted[line], each) for each in known)]


def check_against_text(viewer, *arguments):
    """The target must be a file, so that both reports are of one moment."""
    viewer.show(*arguments)
    assert lines_missing(memwalk(*arguments).stdout, viewer.passages()) == [], arguments
    assert not re.search(r"\b(undefined|NaN|Infinity)\b", viewer.text())
