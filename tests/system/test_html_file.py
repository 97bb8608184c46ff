"""Making a page, with no browser, so that the sanitizers see it too."""

import json
import re

from harness import ROOT, build, memwalk, refusal

SAMPLES = ROOT / "tests/samples"


def data_of(*arguments):
    page = memwalk(*arguments, "--format", "html").stdout
    return json.loads(re.search(r'"application/json">(.*?)</script>', page)[1])


def test_each_page_has_the_conclusion_of_its_text_report(start):
    snapshot = start(build("shapes.cpp", strip=False)).snapshot()
    verbs = ["overview", "overview-service", "map", "heap", "leaks", "diff", "why", "jit-list"]
    questions = [[SAMPLES / f"{verb}-1.json"] for verb in verbs]
    for question in [*questions, [snapshot], [snapshot, "--top", 1]]:
        text = " ".join(memwalk(*question).stdout.lower().split())
        assert data_of(*question)["headline"].lower() in text


def test_a_report_with_no_page_is_refused(scratch):
    message = refusal(SAMPLES / "snapshot-1.json", "-o", scratch / "x.html", status=2)
    assert "text and json" in message and not (scratch / "x.html").exists()
