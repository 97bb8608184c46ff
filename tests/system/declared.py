"""What the tests of debug information share."""

import re

from harness import report

SIZE_ONLY = re.compile(r"(\d+ B|up to )")


def paths(target, *options):
    """The type and the number of objects at each path of the tree of holders."""
    found = report("heap", target, "--by", "retainer", "--top", 1000, *options)
    assert found["warnings"] == []
    return {
        row["key"]: (f"{row.get('type')}{'?' * row.get('guessed', False)}", row["objects"])
        for row in found["retainers"]
    }


def types(target, *options):
    """The number of blocks of each type. A guess ends with a question mark."""
    groups = report("heap", target, "--by", "type", *options)["groups"]
    return {group["key"] + "?" * group["guessed"]: group["blocks"] for group in groups}


def is_named(name, group):
    return not group["guessed"] and not SIZE_ONLY.match(name)


def named_share(target, *options):
    groups = report("heap", target, "--by", "type", *options)["groups"]
    named = sum(group["bytes"] for group in groups if is_named(group["key"], group))
    return named / sum(group["bytes"] for group in groups)


def assert_has(found, expected):
    assert {key: found.get(key) for key in expected} == expected


def screen(result):
    return " ".join(result.stdout.split())
