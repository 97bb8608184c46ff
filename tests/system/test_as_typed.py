"""Times, addresses and file names, as people type them."""

import gzip
import json

import pytest
from harness import ROOT, build, memwalk, refusal, report


@pytest.fixture
def process(start):
    return start(build("leaky.cpp"))


def test_an_interval_in_hours(process):
    assert report("watch", process.pid, "--count", 1, "--interval", "1h")["interval"] == 3600


def test_an_address_in_either_base(process):
    example = report("leaks", process.pid)["groups"][0]["example"]
    for word in (int(example, 16), example[2:]):
        assert report("who", process.pid, word)["block"]["address"] == example
    assert report("who", process.pid, 4096)["address"] == "0x1000"


def test_digits_are_hexadecimal_if_only_that_is_mapped(start):
    pid = start(build("minimal.c", "-no-pie")).pid
    assert report("who", pid, "400010")["address"] == "0x400010"


def test_a_snapshot_is_compressed_as_its_name_says(process, scratch):
    packed = process.snapshot(name="app.gz")
    assert gzip.decompress(packed.read_bytes()).startswith(b"\x7fELF")
    assert report("leaks", packed)["definite"] == report("leaks", process.pid)["definite"]
    assert ".zst or .gz" in refusal("snapshot", process.pid, "-o", scratch / "app.xz", status=2)


def test_a_file_is_what_its_name_says_or_is_refused(scratch):
    saved = ROOT / "tests/samples/heap-1.json"
    for name, start in ("a.htm", "<!doctype"), ("a.jsonl", "{"), ("a.log", memwalk(saved).stdout):
        memwalk(saved, "-o", scratch / name)
        assert (scratch / name).read_text().startswith(start)
    assert ".html" in refusal(saved, "-o", scratch / "b.svg", status=2)
    for arguments in [saved], [saved, "--json"]:
        assert "not compressed" in refusal(*arguments, "-o", scratch / "b.json.gz", status=2)
    assert "not compressed" in refusal("run", "-o", scratch / "b.gz", "--", "true", status=2)
    assert list(scratch.glob("b.*")) == []


@pytest.mark.parametrize("name", ["x" * 200_000, "é, " * 70_000], ids=["one word", "many"])
@pytest.mark.parametrize("sample", ["heap", "leaks", "who"])
def test_a_vast_name_is_cut_for_people_and_whole_in_json(scratch, sample, name):
    answer = json.loads((ROOT / f"tests/samples/{sample}-1.json").read_text())
    if sample == "who":
        answer["what"] = name
    else:
        answer["by"] = "type"
        answer["groups"][0].update(key=name, type=name)
    (scratch / "vast.json").write_text(json.dumps(answer))
    text = memwalk(scratch / "vast.json").stdout
    assert "…" in text and len(text) < 8000
    assert len(memwalk(scratch / "vast.json", "--json").stdout) > len(name)
