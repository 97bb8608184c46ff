"""The manual's commands work, its output is real, and its links lead somewhere."""

import contextlib
import re

import pytest
from harness import ROOT
from manual import PAGES, TRANSCRIPT, Shell, steps_of


def words_of(text):
    return set(re.findall(r"\b[A-Za-z_][A-Za-z_.:]{3,}\b", text))


def check_page(shell, page):
    for command, shown in steps_of(page):
        output = shell.run(command, shown)
        # A command that memwalk runs may fail: that is what some pages are about.
        assert shell.status == 0 or " -- " in command, f"{command}\n{output}"
        assert not re.search(r"(?m)^memwalk: ", output), f"{command}\n{output}"
        missing = words_of(shown) - words_of(output)
        assert len(missing) <= len(words_of(shown)) / 10, f"{command}\n{missing}\n{output}"
        headline = words_of(shown.partition("\n")[0])
        assert not shown or headline in map(words_of, output.splitlines()), f"{command}\n{output}"
        if command == "echo $?":
            assert output == shown


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search(TRANSCRIPT, page.read_text())],
    ids=lambda page: page.stem,
)
def test_the_commands_of_a_page_print_what_it_shows(start, scratch, page):
    with contextlib.closing(Shell(start, scratch)) as shell:
        check_page(shell, page)


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.same_in_every_preset
def test_every_link_leads_somewhere():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]:
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose_of(page)):
            linked = page.parent / path if path else page
            if not linked.exists() or (anchor and anchor not in anchors_of(linked)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
