"""The layer check of ./dev lint, on small trees that keep or break each rule."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT

LAYERS = """\
memwalk_layer(base NEEDS fmt::fmt)
memwalk_layer(allocators USES base)
memwalk_layer(languages USES base)
memwalk_layer(questions USES allocators
              languages)
"""
SOUND = {
    "allocators/registry.cpp": "allocators/musl/musl.hpp",
    "allocators/musl/v2/slots.cpp": "allocators/musl/musl.hpp",
    "questions/map/map.cpp": "base/text.hpp",
    "questions/diff/diff.cpp": "questions/map/map.hpp",
    "questions/watch/watch.cpp": "questions/diff/diff.hpp",
    "questions/who/who.cpp": "languages/go/go.hpp",
}


def check(source: Path, includes: dict[str, str]) -> subprocess.CompletedProcess[str]:
    (source / "CMakeLists.txt").write_text(LAYERS)
    for name, header in includes.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(f'#include "{header}"\n')
    command = [sys.executable, str(ROOT / "tools/check_layers.py"), str(source)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_sound_tree_passes(tmp_path: Path) -> None:
    result = check(tmp_path, SOUND)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "name, header, words",
    [
        ("base/text.cpp", "questions/map/map.hpp", "base may not include"),
        ("allocators/musl/a.cpp", "languages/go/go.hpp", "allocators may not include"),
        ("allocators/musl/a.cpp", "allocators/glibc/bins.hpp", "sibling"),
        ("languages/go/a.cpp", "languages/python/python.hpp", "sibling"),
        ("questions/map/a.cpp", "questions/watch/watch.hpp", "questions/map -> questions/watch"),
    ],
)
def test_each_breach_fails(tmp_path: Path, name: str, header: str, words: str) -> None:
    result = check(tmp_path, {**SOUND, name: header})
    assert result.returncode == 1
    (message,) = result.stderr.splitlines()
    assert words in message
