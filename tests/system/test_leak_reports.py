"""Groups, suppressions, baselines and the gate, on a stripped C++ program."""

import json
from xml.etree import ElementTree

import pytest
from harness import blocks_by_kind, build, memwalk, refusal, report

KINDS = ["definite", "indirect", "possible", "reachable", "suppressed"]


@pytest.fixture
def pid(start):
    return start(build("leaky.cpp")).pid


def groups(leaks, kind="definite"):
    return {group["type"]: group for group in leaks["groups"] if group["kind"] == kind}


def suppressing(scratch, text):
    (scratch / "rules").write_bytes(text.encode())
    return "--suppressions", scratch / "rules"


def test_lost_groups_have_a_type_and_what_hangs_from_them(pid):
    leaks = report("leaks", pid)
    lost = groups(leaks)
    assert {name: group["blocks"] for name, group in lost.items()} == {"Session": 3, "Request": 1}
    assert sum(group["holds"]["bytes"] for group in lost.values()) == leaks["indirect"]["bytes"]
    (text,) = (part for part in lost["Session"]["hanging"] if "string" in part["key"])
    assert (text["blocks"], text["guessed"]) == (3, True)
    assert {group["type"] for group in report("leaks", pid, "--by", "size")["groups"]} == {None}


def test_contents_are_shown_only_if_asked_for_and_escaped(pid):
    assert "secret" not in memwalk("leaks", pid, "--json").stdout
    assert r"a secret \x1b[31m" in memwalk("leaks", pid, "--show-contents", "--show", "all").stdout


def test_a_small_group_held_at_one_offset_says_so(pid):
    possible = groups(report("leaks", pid), "possible").values()
    assert sum(group["blocks"] for group in possible if group["offset"] == 40) == 5
    assert "one fixed offset" in " ".join(memwalk("leaks", pid).stdout.split())


def test_what_hangs_only_from_a_suppressed_block_is_suppressed(pid, scratch):
    rules = suppressing(scratch, "\ufeff# known\r\n\r\ntype:Sess*\r\ntype:Absent\r\n")
    leaks = report("leaks", pid, *rules)
    assert blocks_by_kind(leaks) == {"definite": 1, "indirect": 1, "possible": 8}
    assert [(use["line"], use["blocks"]) for use in leaks["suppressions"]] == [(3, 6), (4, 0)]
    assert leaks["suppressed"]["blocks"] == 6
    assert sum(leaks[kind]["bytes"] for kind in KINDS) == report("heap", pid)["used"]["bytes"]
    assert "rules:3" in memwalk("leaks", pid, *rules).stdout


@pytest.mark.parametrize("rule, left", [("module:leaky", 0), ("module:libc*", 4), ("size:1-24", 3)])
def test_rules_by_module_and_size(pid, scratch, rule, left):
    assert report("leaks", pid, *suppressing(scratch, rule))["definite"]["blocks"] == left


def test_rules_that_need_stacks_give_a_warning(pid, scratch):
    leaks = report("leaks", pid, *suppressing(scratch, "leak:*\n{\nx\nMemcheck:Leak\nfun:*\n}\n"))
    assert (leaks["definite"]["blocks"], leaks["complete"]) == (4, True)
    assert "2 suppressions could not be applied" in leaks["warnings"][0]


def test_generated_suppressions_pass_the_gate(pid, scratch):
    gate = ["leaks", pid, "--quiet", "--fail-on", "definite,indirect,possible"]
    assert "Session" in memwalk(*gate, status=1).stdout
    rules = suppressing(scratch, memwalk("leaks", pid, "--gen-suppressions").stdout)
    result = memwalk(*gate, *rules)
    assert result.stdout + result.stderr == ""


def test_a_baseline_fails_new_leaks_alone(start, pid, scratch):
    memwalk("leaks", pid, "-o", scratch / "old.json")
    gate = ["--baseline", scratch / "old.json", "--error-exitcode", 7]
    assert "no new leaks" in memwalk("leaks", start(build("leaky.cpp", "-O1")).pid, *gate).stdout
    memwalk("leaks", start(build("leaky.cpp"), "more").pid, "-o", scratch / "new.json")
    lost = groups(report("leaks", scratch / "new.json", *gate, status=7))
    assert [name for name, group in lost.items() if group["new"]] == ["Novelty"]


def test_a_baseline_tells_two_lines_of_one_function_apart(scratch):
    for symbols in ("-g", "-g0"):
        flags = ["two_sites.cpp", "-O0", symbols]
        program, moved = build(*flags, strip=False), build(*flags, "-DMOVED", strip=False)
        memwalk("leaks", "-o", scratch / "old.json", "--", program)
        gate = ["leaks", "--baseline", scratch / "old.json", "--error-exitcode", 7]
        assert memwalk(*gate, "--quiet", "--", moved).stderr == ""
        for command in [program, 100], [moved, 16], [program, 16, "alone"], [moved, 100, "alone"]:
            memwalk(*gate, "-o", scratch / "new.json", "--", *command, status=7)
            found = json.loads((scratch / "new.json").read_text())["groups"]
            assert [group["blocks"] for group in found if group["new"]] == [1000]


def test_leaksanitizers_rules_do_not_see_the_allocators_library(scratch):
    program = build("two_sites.cpp", "-O0", "-g", strip=False)
    for rule, status in ("libstdc++", 7), ("operator new", 0), ("work", 0):
        rules = suppressing(scratch, f"leak:{rule}")
        memwalk("leaks", *rules, "--error-exitcode", 7, "--", program, status=status)


def test_show_chooses_the_lists_and_never_the_verdict(pid, scratch):
    assert "Session" not in memwalk("leaks", pid, "--show", "none").stdout
    assert groups(report("leaks", pid, "--show", "possible")) == {}
    gate = ["--show", "none", "--error-exitcode", 7]
    assert report("leaks", pid, *gate, status=7)["groups"] == []
    memwalk("leaks", pid, "-o", scratch / "old.json")
    assert report("leaks", pid, *gate, "--baseline", scratch / "old.json")["groups"] == []


def test_bad_input_is_refused_with_its_cause(pid, scratch):
    rules = suppressing(scratch, "type:A\n\nsize:big\n")
    assert "rules, line 3" in refusal("leaks", pid, *rules)
    assert "would overwrite" in refusal("leaks", pid, *rules, "-o", rules[1], status=2)
    assert "cannot read" in refusal("leaks", pid, "--suppressions", scratch / "absent")
    assert "a list of definite" in refusal("leaks", pid, "--show", "lost", status=2)
    for option in ["--top", 1], ["--by", "size"]:
        memwalk("leaks", pid, *option, "-o", scratch / "old.json")
        assert f"without {option[0]}" in refusal("leaks", pid, "--baseline", scratch / "old.json")


def test_kept_blocks_can_be_listed(pid):
    leaks = report("leaks", pid, "--show", "reachable", "--fail-on", "none")
    assert sum(group["bytes"] for group in leaks["groups"]) == leaks["reachable"]["bytes"]
    assert groups(leaks, "reachable")["Pipe"]["blocks"] == 40


def test_valgrind_xml_has_an_error_for_each_group(pid, scratch):
    memwalk("leaks", pid, "-o", scratch / "leaks.json")
    leaks = json.loads((scratch / "leaks.json").read_text())
    xml = memwalk("leaks", scratch / "leaks.json", "--format", "valgrind-xml").stdout
    lost = ElementTree.fromstring(xml).findall("error[kind='Leak_DefinitelyLost']/xwhat")
    assert sorted(int(error.findtext("leakedblocks")) for error in lost) == [1, 3]
    total = sum(int(error.findtext("leakedbytes")) for error in lost)
    assert total == leaks["definite"]["bytes"] + leaks["indirect"]["bytes"]


def test_who_agrees_on_what_holds_a_block(pid):
    kept = groups(report("leaks", pid, "--show", "reachable"), "reachable")["Pipe"]
    doubtful = next(iter(groups(report("leaks", pid), "possible").values()))
    assert "Only a pointer into" not in memwalk("who", pid, kept["example"]).stdout
    assert "Only a pointer into" in memwalk("who", pid, doubtful["example"]).stdout


def test_children_that_went_unchecked_are_mentioned():
    def warnings(script, *options):
        result = memwalk("leaks", "--json", "-o", "-", *options, "--", "sh", "-c", script)
        return json.loads(result.stdout)["warnings"]

    assert "--children" in warnings("/bin/true; exit")[0]
    assert warnings("/bin/true; exit", "--children", "ignore") == warnings("exit") == []
