"""The lint's check that the C files in runtime/ depend on each other in one direction only."""

import subprocess
import sys

import pytest
from harness import ROOT

pytestmark = pytest.mark.same_in_every_preset

CHAIN = {
    "top.c": "void middle(void); int setting; void top(void) { middle(); }",
    "middle.c": "void bottom(void); void middle(void) { bottom(); }",
    "top.h": "void top(void); extern int setting; static inline void viaHeader(void) { top(); }",
}


def check(folder, statement):
    bottom = f'#include "top.h"\nvoid bottom(void) {{ {statement}; }}'
    for name, text in {**CHAIN, "bottom.c": bottom}.items():
        (folder / name).write_text(text + "\n")
    command = [sys.executable, ROOT / "tools/check_runtime_calls.py", folder]
    return subprocess.run(command, capture_output=True, text=True)


def test_calls_in_one_direction_pass(tmp_path):
    result = check(tmp_path, "bottom()")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "statement, symbol", [("top()", "top"), ("viaHeader()", "top"), ("++setting", "setting")]
)
def test_a_cycle_fails_and_is_spelled_out(tmp_path, statement, symbol):
    result = check(tmp_path, statement)
    assert result.returncode == 1
    assert sorted(result.stderr.splitlines()[1:]) == [
        f"  bottom.c uses {symbol} from top.c",
        "  middle.c uses bottom from bottom.c",
        "  top.c uses middle from middle.c",
    ]
