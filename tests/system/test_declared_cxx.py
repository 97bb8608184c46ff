"""The C++ libraries' containers by debug information. containers.cpp has the counts."""

import re

import pytest
from declared import assert_has, named_share, paths, screen, types
from harness import MIB, build, memwalk, report

COMPILERS = {
    "g++": ("g++", []),
    "clang": ("clang++", ["-O0"]),
    "libc++": ("clang++", ["-O0", "-stdlib=libc++"]),
}


def program(compiler="g++"):
    command, flags = COMPILERS[compiler]
    return build("containers.cpp", "-g", *flags, compiler=command, strip=False)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_each_container_folds_to_its_elements(start, compiler):
    process = start(program(compiler))
    found = paths(process.pid)
    assert_has(
        found,
        {
            "cache.byUser": ("std::unordered_map<int, User>", 1),
            "cache.byUser[*]": ("User", 500),
            "cache.byUser[*].events[*]": ("Event", 5000),
            "cache.byUser[*].events[*].message": ("std::string text", 5000),
            "cache.byName": ("std::map<std::string, std::unique_ptr<Event>>", 1),
            "cache.byName[*]": ("Event", 510),
            "cache.byName.keys()[*]": ("std::string text", 510),
            "cache.seen[*]": ("long", 520),
            "cache.history[*]": ("Event", 530),
            "cache.undo[*]": ("Event", 540),
            "cache.inbox[*]": ("Event", 550),
            "cache.inbox[*].message": ("std::string text", 550),
            "cache.shapes[*].corners[*]": ("unsigned long", 5 * 560),
            "cache.sessions[*]": ("Session", 570),
            "cache.adopted[*]": ("Event", 580),
            "cache.spare[*]": ("Event", 590),
            "cache.either[*]": ("Event", 600),
            "cache.callbacks[*]": ("lambda in fill", 610),
            "cache.callbacks[*].captured": ("std::string text", 610),
            "cache.ring[*].message": ("std::string text", 620),
            "cache.tree.children[*]": ("Tree", sum(3**depth for depth in range(1, 7))),
        },
    )
    assert re.fullmatch(r"Polygon<unsigned long, 5(UL)?>", found["cache.shapes[*]"][0])
    assert [row for key, row in found.items() if key.endswith(".local[*]")] == [("Event", 630)]
    assert not [key for key in found if re.search(r"\b_M_|\b__|mostRecent", key)]
    assert named_share(process.pid) > 0.95

    first = report("overview", process.pid)["holders"][0]
    assert first["path"].startswith("cache.byUser[*]") and first["shared"] < first["bytes"] / 100


def test_unused_capacity_is_a_finding_if_it_takes_memory(start):
    process = start(program(), "cleared")
    overview = report("overview", process.pid)
    (finding,) = overview["findings"]
    assert (finding["finding"], finding["bytes"]) == ("capacity", 40 * MIB)
    assert finding["text"] == "40 MiB is capacity of 10 empty vectors in Buffer.data."
    assert "shrink_to_fit" in finding["remedies"][0] and overview["held"]["remedies"] == []
    shown = screen(memwalk(process.pid))
    assert shown.index("is capacity of") < shown.index("is held by")

    assert report("overview", start(program(), "reserved").pid)["findings"] == []


@pytest.mark.parametrize("compiler", ["g++", "libc++"])
def test_a_cycle_of_shared_pointers_is_named(start, compiler):
    leaks = report("leaks", start(program(compiler), "cycles").pid)
    first = leaks["groups"][0]
    assert (first["type"], first["guessed"]) == ("make_shared<Session>", False)
    assert first["blocks"] >= 999
    assert re.search(
        "lost cycles of make_shared<Session>.*Session.peer.*weak_ptr", leaks["notes"][0]
    )


def test_who_lists_a_container_as_one_field(start):
    fields = report("who", start(program()).pid, "User", "--show-contents")["block"]["fields"]
    by_name = {field["name"]: field for field in fields}
    assert list(by_name) == ["key", "value.name", "value.events"]
    assert by_name["value.name"]["value"] == f'"{"s" * 40}{by_name["key"]["value"]}"'
    events = by_name["value.events"]
    assert (events["type"], events["elements"]) == ("std::vector<Event>", 10)


def test_libstdcxx_s_shapes_are_not_seen_under_libcxx(start):
    stripped = build("containers.cpp", "-O0", "-stdlib=libc++", compiler="clang++")
    found = types(start(stripped).pid)
    assert not [name for name in found if re.match("std::(string|map|unordered)", name)]
    assert [name for name in found if name.startswith("std::vector storage")]
