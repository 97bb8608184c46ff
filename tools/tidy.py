"""Runs clang-tidy on all C and C++, a folder at a time.

Nearly all of its time goes to the standard headers, so a folder's files are checked as one
translation unit. That also keeps the names in their anonymous namespaces distinct.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDES = [f"-I{ROOT / 'include'}", f"-I{ROOT / 'runtime'}"]


def preprocessor_flags(command: str) -> list[str]:
    words = shlex.split(command.replace("-isystem ", "-isystem"))
    return [word for word in words if word.startswith(("-D", "-I", "-isystem", "-std"))]


def sources_of(unit: Path, build: Path) -> list[Path]:
    """Our C++ files in a translation unit, which may be a batch that CMake wrote."""
    if unit.parent.name == "Unity":
        return [Path(name) for name in re.findall(r'#include "(.+)"', unit.read_text())]
    return [] if unit.is_relative_to(build) or unit.suffix == ".c" else [unit]


def folder_jobs(build: Path) -> list[list[str]]:
    folders: dict[Path, tuple[list[str], list[str]]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        for path in sources_of(Path(entry["file"]), build):
            depth = 1 if path.name.endswith("_test.cpp") else 2
            folder = ROOT.joinpath(*path.relative_to(ROOT).parts[:depth])
            files, flags = folders.setdefault(folder, ([], []))
            files += [] if str(path) in files else [str(path)]
            flags += [flag for flag in preprocessor_flags(entry["command"]) if flag not in flags]
    return [
        [files[0], "--", *flags, *(f"--include={other}" for other in files[1:])]
        for files, flags in folders.values()
    ]


def target_jobs() -> list[list[str]]:
    standards = {".c": "-std=gnu11", ".cpp": "-std=c++20"}
    paths = sorted((ROOT / "tests/targets").iterdir())
    paths += [*sorted((ROOT / "examples").rglob("*")), *sorted((ROOT / "bench").rglob("*"))]
    paths += sorted((ROOT / "tests/guest").iterdir())
    query = ["pkg-config", "--cflags", "gobject-2.0", "apr-1"]
    flags = ["-w", *INCLUDES, *subprocess.check_output(query, text=True).split()]
    jobs = [[str(p), "--", standards[p.suffix], *flags] for p in paths if p.suffix in standards]
    (conformance,) = (job for job in jobs if job[0].endswith("/conformance.c"))
    jobs.remove(conformance)
    adapters = sorted((ROOT / "tests/targets/adapters").glob("*.h"))
    return jobs + [[*conformance, f'-DADAPTER="{p}"'] for p in adapters if p.stem != "malloc"]


def runtime_jobs() -> list[list[str]]:
    flags = ["-std=gnu11", *INCLUDES]
    return [[str(path), "--", *flags] for path in sorted((ROOT / "runtime").rglob("*.c"))]


def passes(job: list[str]) -> bool:
    result = subprocess.run(["clang-tidy", "--quiet", *job], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, file=sys.stderr)
    return result.returncode == 0


def main() -> int:
    jobs = folder_jobs(Path(sys.argv[1]).resolve()) + target_jobs() + runtime_jobs()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(passes, jobs))) else 1


if __name__ == "__main__":
    sys.exit(main())
