"""Checks that the C files in runtime/ depend on each other in one direction only.

One file depends on another if its object refers to a function or variable that the other defines.
That includes what it reaches through inline functions in headers.
"""

import subprocess
import sys
import tempfile
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# For each file: the files that it depends on, each with the symbols that it takes from there.
Dependencies = dict[Path, dict[Path, set[str]]]


def symbols_of(source: Path) -> tuple[set[str], set[str]]:
    """The global symbols that the file defines, and those that it needs from elsewhere."""
    includes = [f"-I{ROOT / 'include'}", f"-I{ROOT / 'runtime'}"]
    with tempfile.NamedTemporaryFile(suffix=".o") as output:
        # Unoptimised, so that no call is removed or inlined.
        command = ["cc", "-std=gnu11", "-O0", "-w", *includes, "-c", str(source)]
        subprocess.run([*command, "-o", output.name], check=True)
        listing = subprocess.check_output(["nm", "--extern-only", "-P", output.name], text=True)
    kinds = {name: kind for name, kind, *_ in map(str.split, listing.splitlines())}
    needed = {name for name, kind in kinds.items() if kind in "Uvw"}
    return kinds.keys() - needed, needed


def dependencies_in(folder: Path) -> Dependencies:
    symbols = {source: symbols_of(source) for source in sorted(folder.glob("*.c"))}
    return {
        user: {
            other: needed & defined for other, (defined, _) in symbols.items() if needed & defined
        }
        for user, (_, needed) in symbols.items()
    }


def describe_cycle(dependencies: Dependencies) -> list[str]:
    """One line for each step of some cycle. Empty if there is none."""
    try:
        TopologicalSorter(dependencies).prepare()
    except CycleError as error:
        cycle: list[Path] = error.args[1][::-1]
        return [
            f"  {user.name} uses {', '.join(sorted(dependencies[user][other]))} from {other.name}"
            for user, other in zip(cycle, cycle[1:])
        ]
    return []


def main() -> int:
    """Checks the folders given, or else those of runtime/. Each is linked on its own."""
    folders = [Path(name) for name in sys.argv[1:]] or sorted((ROOT / "runtime").glob("*/"))
    status = 0
    for folder in folders:
        if steps := describe_cycle(dependencies_in(folder)):
            print(f"{folder}: files depend on each other in a cycle:", file=sys.stderr)
            print(*steps, sep="\n", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
