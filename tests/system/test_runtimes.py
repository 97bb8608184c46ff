"""Runtimes whose heaps are not walked: named, scanned as roots, and shown in the map."""

import pytest
from harness import MIB, TARGETS, report, tool

NODE = "a = Array.from({length: 2e6}, (_, i) => ({i})); process.stdin.resume(); console.log('{}')"
HOARDERS = {
    "V8": lambda _: [tool("node"), "-e", NODE],
    "JVM": lambda _: [tool("java"), "-Xmx256m", "-XX:+UseShenandoahGC", TARGETS / "Hoarder.java"],
}


@pytest.mark.parametrize("name", HOARDERS)
@pytest.mark.parametrize("options", [[], ["--fork"]])
def test_a_runtime_heap_is_named(start, scratch, name, options):
    answer = report("overview", start(*HOARDERS[name](scratch)).pid, "--max-pause", 20, *options)
    owners = {owner["owner"]: owner["resident"] for owner in answer["owners"]}
    assert owners[f"{name} heap"] > 60 * MIB and owners["unknown"] < owners[f"{name} heap"] / 2
    assert any(name in warning and "roots" in warning for warning in answer["warnings"])
    assert "unknown" not in [finding["finding"] for finding in answer["findings"]]
