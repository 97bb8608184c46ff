"""Checks that the includes of src/ follow its layers.

A folder of src/ includes only what src/CMakeLists.txt lets it use. Within allocators/ and
languages/ a folder includes no sibling, and within questions/ the folders form no cycle.

    check_layers.py [SOURCE_DIRECTORY]
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

INDEPENDENT_FAMILIES = {"allocators", "languages"}
ACYCLIC_FAMILIES = {"questions"}
# The siblings that a folder there really needs, as in {"languages/a": {"languages/b"}}.
DECLARED_SIBLINGS: dict[str, set[str]] = {}


class Include(NamedTuple):
    file: str
    header: str


def allowed_layers(source: Path) -> dict[str, set[str]]:
    allowed: dict[str, set[str]] = {}
    listing = (source / "CMakeLists.txt").read_text()
    for layer, uses in re.findall(r"^memwalk_layer\((\w+)(?:\s+USES([a-z_\s]+))?", listing, re.M):
        allowed[layer] = {layer}.union(*(allowed[used] for used in uses.split()))
    return allowed


def includes_of(source: Path) -> Iterator[Include]:
    for path in sorted(source.rglob("*.?pp")):
        for header in re.findall(r'^#include "(.+)"', path.read_text(), re.M):
            yield Include(str(path.relative_to(source)), header)


def layer_of(path: str) -> str:
    return path.split("/")[0]


def member_of(path: str) -> str | None:
    """Gives "allocators/glibc" for a file in that folder, and None for allocators/registry.cpp."""
    parts = path.split("/")
    return "/".join(parts[:2]) if len(parts) > 2 else None


def layer_breaches(includes: list[Include], allowed: dict[str, set[str]]) -> Iterator[str]:
    for file, header in includes:
        # layout/ is in runtime/, and has the formats that both sides read.
        if layer_of(header) not in allowed.get(layer_of(file), set()) | {"layout"}:
            yield f"{file}: {layer_of(file)} may not include {header}"


def sibling_includes(includes: list[Include]) -> Iterator[tuple[str, str, Include]]:
    for include in includes:
        own, other = member_of(include.file), member_of(include.header)
        if own and other and own != other and layer_of(own) == layer_of(other):
            yield own, other, include


def sibling_breaches(includes: list[Include]) -> Iterator[str]:
    for own, other, (file, header) in sibling_includes(includes):
        if layer_of(own) in INDEPENDENT_FAMILIES and other not in DECLARED_SIBLINGS.get(own, ()):
            yield f"{file}: {own} may not include its sibling's {header}"


def cycle_breaches(includes: list[Include]) -> Iterator[str]:
    order: TopologicalSorter[str] = TopologicalSorter()
    for own, other, _ in sibling_includes(includes):
        if layer_of(own) in ACYCLIC_FAMILIES:
            order.add(own, other)
    try:
        order.prepare()
    except CycleError as error:
        yield f"these include one another in a cycle: {' -> '.join(reversed(error.args[1]))}"


def main() -> int:
    source = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1] / "src"
    includes = list(includes_of(source))
    breaches = [
        *layer_breaches(includes, allowed_layers(source)),
        *sibling_breaches(includes),
        *cycle_breaches(includes),
    ]
    for breach in breaches:
        print(breach, file=sys.stderr)
    return 1 if breaches else 0


if __name__ == "__main__":
    sys.exit(main())
