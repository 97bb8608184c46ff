"""Types, one path, and all retained sizes, on a heap of ten million blocks."""

from collections.abc import Iterator

from inspection import bigheap, leak_sanitizer_check
from measure import Result, memwalk_cost, peak_private_bytes, report


def types() -> Iterator[Result]:
    target = bigheap()
    ours = memwalk_cost("heap", target.core, "--by", "type").cpu
    yield Result("heap --by type / leaks, CPU s", ours, target.leaks_on_core.cpu, 1.5)


def retention() -> Iterator[Result]:
    core, peer = bigheap().core, leak_sanitizer_check().cpu
    heap = report("heap", core, "--by", "type")
    session = next(group["example"] for group in heap["groups"] if group["key"] == "Session")
    yield Result("who / LSan's check, CPU s", memwalk_cost("who", core, session).cpu, peer, 1)
    retainers = ["heap", core, "--by", "retainer"]
    yield Result("all retained sizes / LSan's check, CPU s", memwalk_cost(*retainers).cpu, peer, 1)
    blocks = heap["used"]["blocks"]
    yield Result("their private bytes / blocks", peak_private_bytes(*retainers), blocks, 32)


BENCHMARKS = [types, retention]
