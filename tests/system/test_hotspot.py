"""HotSpot's heap, against the JVM's own class histogram and a program that knows its holders."""

import collections
import gzip
import json
import os
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from harness import MIB, memwalk, report, wait_until
from java_programs import jdk_tool, shop_command

COUNT = 3000
G1, PARALLEL, SERIAL = "-XX:+UseG1GC", "-XX:+UseParallelGC", "-XX:+UseSerialGC"
WIDE = "-XX:-UseCompressedOops"
PRIMITIVES = dict(zip("BCDFIJSZ", "byte char double float int long short boolean".split()))


def source_name(name):
    element = name.lstrip("[")
    if element == name:
        return re.sub(r"/(0x)?[0-9a-f]+$", "", name)
    return source_name(PRIMITIVES.get(element, element[1:-1])) + "[]" * name.count("[")


def histogram(release, pid):
    command = [jdk_tool(release, "jcmd"), "-J-Xint", str(pid), "GC.class_histogram", "-all"]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    counts = collections.Counter()
    for blocks, size, name in re.findall(r"(?m)^ *\d+: +(\d+) +(\d+) +(\S+)", text):
        counts[source_name(name), "blocks"] += int(blocks)
        counts[source_name(name), "bytes"] += int(size)
    return counts


def types(target):
    heap = report("heap", target, "--by", "type", "--top", 100_000)
    counts = collections.Counter()
    for group in heap["groups"]:
        for unit in ("blocks", "bytes"):
            counts[group["key"], unit] += group[unit]
    return heap, counts


def holders(target):
    rows = report("heap", target, "--by", "retainer", "--top", 100_000)["retainers"]
    return {row["key"]: row for row in rows}


@pytest.mark.parametrize(
    "release, flags",
    [
        ("8", [G1]),
        ("8", [PARALLEL]),
        ("8", [SERIAL, WIDE]),
        ("11", [G1, WIDE, "-XX:-UseCompressedClassPointers"]),
        # Up to 17, the histogram leaves out dead objects that G1 has marked so and not moved.
        ("debian", [G1, "-XX:MarkSweepDeadRatio=0"]),
        ("debian", [PARALLEL, WIDE, "-XX:-UseCompressedClassPointers"]),
        ("21", [SERIAL, "-XX:ObjectAlignmentInBytes=16"]),
        ("25", [G1, "-XX:+UseCompactObjectHeaders"]),
        ("25", [PARALLEL]),
        ("25", [SERIAL, WIDE]),
    ],
    ids=lambda value: "".join(value),
)
def test_counts_equal_the_class_histogram(start, release, flags):
    pid = start(*shop_command(release, *flags)).pid
    before = histogram(release, pid)
    heap, ours = types(pid)
    after = histogram(release, pid)
    assert heap["complete"] and not heap["warnings"]
    assert ours["Shop$Event", "blocks"] == COUNT and len(before) > 400
    for key in before:
        # The histogram fills each thread's buffer first, and older fillers are of these classes.
        if not re.fullmatch(r"int\[\]|java.lang.Object|jdk.internal.vm.Filler.*", key[0]):
            assert before[key] <= ours[key] <= after[key], key


@pytest.mark.parametrize(
    "release, flags, source",
    [
        ("8", [PARALLEL], "pid"),
        ("debian", [G1], "snapshot"),
        ("debian", [SERIAL, WIDE], "core"),
        ("25", [G1, "-XX:+UseCompactObjectHeaders"], "pid"),
    ],
    ids=lambda value: "".join(value),
)
def test_paths(start, release, flags, source):
    rows = holders(start(*shop_command(release, *flags)).view(source))
    paths = {row.get("type"): key for key, row in rows.items() if row["objects"] == COUNT}
    assert paths["Shop$Event"] == "Shop.TRAIL[*]"
    assert paths["byte[]"] == "Shop.TRAIL[*].payload"
    assert paths["Shop$Session"] == "Shop.SESSIONS[*]"
    assert paths["Shop$Key"] == "Shop.SESSIONS.keys()[*]"
    assert paths["Shop$Order"] == "Shop.ORDERS[*]"
    assert paths["Shop$Job"] == "Shop.JOBS[*]"
    assert paths["Shop$Price"] == "Shop.PRICES[*]"
    assert paths["Shop$Context"].endswith(".threadLocals[*][*]")
    # A word that is left over in a frame may point straight at one of them.
    (locals_,) = (
        key for key, row in rows.items() if row.get("type") == "Shop$Local" and "[*]" in key
    )
    assert locals_.startswith("<stack of thread") and rows[locals_]["objects"] > COUNT - 10
    # A collector's stale pointer can take a few of those that are only softly held.
    assert COUNT * 0.9 < rows["Shop.SOFT[*].referent"]["objects"] <= COUNT
    assert not any(key.startswith("Shop.WEAK[*].referent") for key in rows)
    assert rows["Shop.BUFFERS[*].address"]["bytes"] >= 100 * 16 * 1024
    assert rows["Shop.INFLATERS[*].zsRef.address"]["bytes"] >= 100 * 7000
    assert rows["Shop.DEFLATERS[*].zsRef.address"]["bytes"] >= 5 * 256 * 1024


@pytest.mark.parametrize(
    "release, flags",
    [("11", [G1]), ("debian", [SERIAL, "-XX:NativeMemoryTracking=summary"]), ("25", [PARALLEL])],
    ids=lambda value: "".join(value),
)
def test_an_object_is_kept_or_is_garbage(start, release, flags):
    snapshot = start(*shop_command(release, *flags)).snapshot()
    kinds = "definite,indirect,possible,garbage"
    groups = report("leaks", snapshot, "--show", kinds, "--top", 100_000, status=None)["groups"]
    classes = {key for key, _ in types(snapshot)[1] if re.match(r"java\.|jdk\.|Shop|\w+\[]", key)}
    assert {group["kind"] for group in groups if group["type"] in classes} == {"garbage"}
    garbage = {group["type"]: group["blocks"] for group in groups if group["kind"] == "garbage"}
    assert garbage["Shop$Dropped"] > 0.9 * COUNT and "java.lang.Thread" not in garbage


def test_growth_and_the_exports_go_by_static_fields(start, scratch):
    process = start(*shop_command("debian", SERIAL))
    before = process.snapshot()
    process.ask()
    changes = report("diff", before, process.pid)
    assert (changes["by"], changes["groups"][0]["key"]) == ("holder", "Shop.TRAIL")
    assert changes["groups"][0]["bytes"] > COUNT * 1000
    sample = report("watch", process.pid, "--count", 1)
    watched = {group["key"]: group["bytes"] for group in sample["groups"]}
    assert sample["by"] == "holder" and watched["Shop.TRAIL"] > 2 * COUNT * 1000
    assert report("who", before, "Shop$Order")["block"]["holder"] == "Shop.ORDERS[*]"

    folded = memwalk("heap", before, "--format", "folded").stdout
    assert f"Shop.TRAIL[*].payload;byte[] {COUNT * 1016}\n" in folded
    memwalk("heap", before, "-o", scratch / "heap.pb.gz")
    assert b"Shop.TRAIL[*].payload" in gzip.decompress((scratch / "heap.pb.gz").read_bytes())
    memwalk("heap", before, "-o", scratch / "java.heapsnapshot")
    graph = json.loads((scratch / "java.heapsnapshot").read_text())
    assert [graph["strings"][name] for name in graph["nodes"][1::7]].count("Shop$Event") == COUNT


@pytest.mark.parametrize("release", ["8", "25"])
def test_the_first_screen_of_a_stopped_jvm(start, release):
    process = start(*shop_command(release, G1))
    os.kill(process.pid, signal.SIGSTOP)
    wait_until(lambda: set(process.thread_states()) == {"T"})
    screen = report("overview", process.pid)
    owners = {owner["owner"] for owner in screen["owners"]}
    areas = {"JVM metaspace", "JVM code cache", "JVM collector tables", "thread stacks"}
    assert owners >= {"hotspot Java heap", *areas} and "JVM heap" not in owners
    assert "Shop.TRAIL[*]" in [holder["path"] for holder in screen["holders"]]
    (loaders,) = [each for each in screen["findings"] if each["finding"] == "class-loaders"]
    assert re.match(r"6 class loaders .* by Shop.PLUGINS, .* Shop\$Plugin", loaders["text"])


def test_a_collection_in_progress_is_avoided_or_admitted(start):
    heap, counts = types(start(*shop_command("debian", SERIAL), "collect").pid)
    assert counts["Shop$Event", "blocks"] == COUNT or not heap["complete"]


@pytest.mark.parametrize("flag, name", [("UseZGC", "ZGC"), ("UseShenandoahGC", "Shenandoah")])
def test_other_collectors_are_named_and_measured(start, flag, name):
    screen = report("overview", start(*shop_command("debian", f"-XX:+{flag}")).pid)
    owners = {owner["owner"]: owner["resident"] for owner in screen["owners"]}
    assert owners["JVM heap"] > 3 * MIB and "hotspot Java heap" not in owners
    (warning,) = (each for each in screen["warnings"] if "JVM" in each)
    assert name in warning and screen["runtimes"] == ["the JVM"]


def places_of(text, process, library):
    mappings = re.findall(rf"(?m)^(\w+)-(\w+) r... (\w+) .* (/.*/{library})$", process.proc("maps"))
    data = Path(mappings[0][3]).read_bytes()
    for begin, end, offset in ([int(number, 16) for number in each[:3]] for each in mappings):
        for found in re.finditer(text, data[offset : offset + end - begin]):
            yield begin + found.start()


def test_a_release_that_renames_a_field_gives_no_wrong_answer(start):
    process = start(*shop_command("debian", G1))
    os.kill(process.pid, signal.SIGSTOP)
    wait_until(lambda: set(process.thread_states()) == {"T"})
    fields = "_layout_helper _subklass _narrow_oop._shift _narrow_klass._base _hrm _tlab _fields"
    fields += " _is_gc_active _oop_size_offset"
    truth = types(process.pid)[1]
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
        for field in fields.split():
            places = list(places_of(field.encode() + b"\0", process, "libjvm.so"))
            assert places, field
            for place in places:
                os.pwrite(memory.fileno(), b"X", place)
            heap, counts = types(process.pid)
            for place in places:
                os.pwrite(memory.fileno(), b"_", place)
            is_unread = "hotspot" not in {zone["allocator"] for zone in heap["zones"]}
            if is_unread:
                assert any("not one that memwalk knows" in each for each in heap["warnings"]), field
            else:
                assert counts == truth or not heap["complete"], field


def test_a_replaced_class_archive_is_not_used(start, scratch):
    archive = scratch / "classes.jsa"
    shutil.copy(
        Path(jdk_tool("debian", "java")).resolve().parents[1] / "lib/server/classes.jsa", archive
    )
    process = start(
        *shop_command("debian", SERIAL, "-Xshare:on", f"-XX:SharedArchiveFile={archive}")
    )
    snapshot = process.snapshot()
    assert types(snapshot)[1]["Shop$Event", "blocks"] == COUNT
    other = bytearray(archive.read_bytes())
    other[4] ^= 1  # its checksum
    archive.unlink()
    archive.write_bytes(other)
    heap, _ = types(snapshot)
    (warning,) = heap["warnings"]
    assert not heap["complete"] and "classes.jsa is missing, or is not the file" in warning


def test_a_broken_header_costs_one_object(start):
    process = start(*shop_command("debian", SERIAL))
    ((begin, end),) = re.findall(r"(?m)^(fc000000)-(\w+) rw", process.proc("maps"))
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(int(begin, 16))
        eden = memory.read(min(int(end, 16) - int(begin, 16), 16 * MIB))
        field = eden.index(struct.pack("<Q", 0x1122334455667788))
        memory.seek(int(begin, 16) + field - 8)
        memory.write(b"\xff" * 4)
    heap, counts = types(process.pid)
    assert not heap["complete"] and any("no valid header" in each for each in heap["warnings"])
    assert counts["Shop$Victim", "blocks"] == 0 and counts["Shop$Event", "blocks"] == COUNT
