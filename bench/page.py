"""How long the HTML pages of a heap of ten million blocks take to open."""

import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module

from inspection import bigheap
from measure import MEMWALK, ROOT, ROUNDS, Result

QUESTIONS = [["overview"], ["heap", "--by", "retainer"], ["heap", "--blocks"], ["leaks"]]
# The second frame begins once the first has been painted.
MILLISECONDS_TO_PAINT = """
    const done = arguments[0];
    requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now())));"""


def open_pages(name: str) -> Iterator[Result]:
    """The goal is one second, from the start of navigation. The browser is the tests' own."""
    sys.path.append(str(ROOT / "tests/system"))
    path = bigheap().directory / "page.html"
    with import_module("browser").open_browser(name) as browser:

        def seconds_to_open() -> float:
            browser.get("about:blank")
            browser.get(path.as_uri())
            return float(browser.execute_async_script(MILLISECONDS_TO_PAINT)) / 1000

        for question in QUESTIONS:
            subprocess.run([MEMWALK, *question, bigheap().core, "-o", path], check=True)
            seconds = min(seconds_to_open() for _ in range(ROUNDS))
            yield Result(f"page of {' '.join(question)} in {name} / 1 s", seconds, 1, 1)


def page() -> Iterator[Result]:
    return open_pages("chromium")


def page_in_firefox() -> Iterator[Result]:
    """Needs the geckodriver that tests/fetch unpacks."""
    return open_pages("firefox")


BENCHMARKS = [page]
ONLY_BY_NAME = [page_in_firefox]
