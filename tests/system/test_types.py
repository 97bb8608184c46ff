"""What blocks are, and who holds them. Each target knows how many of everything it made."""

import re

import pytest
from harness import SOURCES, build, memwalk, refusal, report


def by_type(target, *options):
    heap = report("heap", target, "--by", "type", *options)
    assert sum(group["bytes"] for group in heap["groups"]) == heap["used"]["bytes"]
    return {group["key"]: group for group in heap["groups"]}


def blocks_named(groups, start):
    return sum(group["blocks"] for key, group in groups.items() if key.startswith(start))


def with_symbols(source, *flags):
    return build(source, *flags, strip=False)


@pytest.fixture
def shapes(start):
    return start(with_symbols("shapes.cpp"))


@pytest.mark.parametrize(
    "flags, source",
    [([], source) for source in SOURCES]
    + [([flag], "pid") for flag in ("-m32", "-static", "-no-pie")],
)
def test_cxx_classes_and_containers(start, flags, source):
    groups = by_type(start(build("shapes.cpp", *flags)).view(source))
    for name, count in {
        "zoo::Walker<4>": 100,
        "zoo::Fish": 200,
        "make_shared<zoo::Plain>": 40,
    }.items():
        assert (groups[name]["blocks"], groups[name]["guessed"]) == (count, False)
    for name, count in {
        "zoo::Fish[]": 8,
        "std::map/set node": 500,
        "std::string text, held by std::map/set node": 500,
        "list node": 600,
        "std::unordered_map/set node": 700,
        "std::unordered_map/set buckets": 1,
        "std::vector storage, held by a global of shapes": 2,
        "text, held by a global of shapes": 8,
    }.items():
        # A static program's globals include the C library's.
        assert 0 <= blocks_named(groups, name) - count <= (4 if "-static" in flags else 0), name
        assert all(group["guessed"] for key, group in groups.items() if key.startswith(name))


@pytest.mark.parametrize("flags", [[], ["-m32"]])
def test_hash_tables_are_told_from_what_only_resembles_one(start, flags):
    process = start(build("hash_tables.cpp", *flags))
    groups = by_type(process.pid)
    assert blocks_named(groups, "std::unordered_map/set node") == process.said["nodes"]
    assert blocks_named(groups, "std::unordered_map/set buckets") == process.said["tables"]


def test_without_rtti_a_class_goes_by_its_vtable(start):
    groups = by_type(start(build("shapes.cpp", "-fno-rtti")).pid).values()
    classes = [g for g in groups if re.fullmatch(r"class with vtable shapes\+0x\w+", g["key"])]
    assert sorted(group["blocks"] for group in classes) == [40, 100, 200]
    assert all(group["guessed"] for group in classes)


def test_a_name_too_vast_to_spell_out_stays_mangled(start):
    groups = by_type(start(build("vast_name.cpp")).pid)
    assert blocks_named(groups, "4PairI") == 1


def test_bigheap(start):
    process = start(build("bigheap.cpp"), 200_000)
    groups = by_type(process.pid)
    assert groups["Session"]["blocks"] == process.said["sessions"]
    assert groups["Request"]["blocks"] == process.said["requests"]
    nameless = sum(g["bytes"] for key, g in groups.items() if re.match(r"\d+ B|up to", key))
    assert nameless < 0.1 * sum(group["bytes"] for group in groups.values())


def test_contents_are_shown_only_when_asked_for(shapes):
    for arguments in (["heap", shapes.pid, "--by", "type"], ["who", shapes.pid, "text"]):
        for style in ([], ["--json"]):
            assert "secret" not in memwalk(*arguments, *style).stdout
            shown = memwalk(*arguments, *style, "--show-contents").stdout
            assert "a secret note" in shown and "\x1b" not in shown
    assert "--by type" in refusal("heap", shapes.pid, "--show-contents", status=2)


def test_retainers_are_the_variables(shapes):
    heap = report("heap", shapes.pid, "--by", "retainer")
    assert sum(group["bytes"] for group in heap["groups"]) == heap["used"]["bytes"]
    blocks = {group["key"]: group["blocks"] for group in heap["groups"]}
    # A pointer on the stack into the map takes nothing from its variable.
    assert blocks["g_names in shapes"] == 1000
    assert [blocks[f"g_{name} in shapes"] for name in ("queue", "seen", "chain", "diamond")] == [
        600,
        701,
        1000,
        4,
    ]
    assert blocks["lost"] == 2
    rows = heap["retainers"]
    at = next(i for i, row in enumerate(rows) if row["key"] == "g_names in shapes")
    assert [(row["depth"], row["own"]["blocks"]) for row in rows[at : at + 2]] == [
        (0, 500),
        (1, 500),
    ]


def test_a_stripped_container_is_still_one_retainer(start):
    heap = report("heap", start(build("shapes.cpp"), 900).pid, "--by", "retainer")
    held = [g["blocks"] for g in heap["groups"] if re.fullmatch(r"shapes\+0x\w+", g["key"])]
    assert {600, 701, 900, 1000} <= set(held)


def test_who_folds_a_long_chain(start):
    process = start(with_symbols("shapes.cpp"), 1_000_000)
    found = report("who", process.pid, process.said["last"])
    assert [(step["name"], step["count"]) for step in found["path"]] == [
        ("g_chain in shapes", 1),
        ("24 B", 999_999),
        ("24 B", 1),
    ]
    assert "24 B x 999,999" in memwalk("who", process.pid, process.said["last"]).stdout


def test_who_gives_the_retained_size_and_the_referrers(shapes):
    diamond = report("who", shapes.pid, shapes.said["diamond"])["block"]
    assert (diamond["retained_blocks"], diamond["retained"]) == (4, 24 + 200 + 296 + 1000)
    inside = hex(int(shapes.said["bottom"], 16) + 9)
    bottom = report("who", shapes.pid, inside)
    assert bottom["block"]["address"] == shapes.said["bottom"] and "9 bytes into" in bottom["what"]
    assert bottom["block"]["retained"] == 1000 and bottom["block"]["state"] == "reachable"
    assert [step["name"] for step in bottom["path"]] == [
        "g_diamond in shapes",
        "24 B",
        "200 B",
        "1000 B",
    ]
    assert {"200 B", "296 B"} <= {step["name"] for step in bottom["referrers"]}


def test_who_on_a_lost_block(shapes):
    found = report("who", shapes.pid, shapes.said["lost"])
    assert (found["block"]["state"], found["block"]["retained"]) == ("lost", 1008)
    assert found["referrer_count"] == 0


@pytest.mark.parametrize(
    "kind, words",
    [
        ("free", "tcache"),
        ("data", "g_gap"),
        ("stack", "stack of thread"),
        ("jit", "JIT"),
        ("code", "fill"),
    ],
)
def test_who_on_what_is_no_block(shapes, kind, words):
    found = report("who", shapes.pid, shapes.said[kind])
    assert found["kind"] == kind and words in found["what"] and found["block"] is None


def test_who_by_type(shapes):
    found = report("who", shapes.pid, "walker")
    assert found["instances"]["blocks"] == 100 and found["block"]["type"] == "zoo::Walker<4>"
    assert found["path"][0]["name"] == found["roots"][0]["key"] == "g_animals in shapes"
    assert report("who", shapes.pid, "0x10")["kind"] == "unmapped"
    assert "could be" in refusal("who", shapes.pid, "zoo")
    assert "--by type" in refusal("who", shapes.pid, "Unicorn")
    assert "name an address" in refusal("who", shapes.pid, status=2)


def test_the_one_screen_suggests_retainers_for_a_large_heap(start):
    process = start(build("bigheap.cpp"), 500_000)
    (suggestion,) = report("overview", process.pid)["suggestions"]
    assert suggestion["next"] == f"memwalk heap {process.pid} --by retainer"
