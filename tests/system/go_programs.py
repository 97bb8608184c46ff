"""Builds the Go programs in tests/targets."""

import os
import subprocess

from harness import BUILT, ROOT, TARGETS, build_once, need, tool


def build_go(release, source="go_shop.go", *flags):
    environment = {**os.environ, "GOCACHE": str(BUILT / "go"), "GOTOOLCHAIN": "local"}
    environment |= {"CGO_ENABLED": str(int("native" in source)), "CC": tool("gcc")}
    environment.pop("GOROOT", None)
    go = tool("go") if release == "debian" else ROOT / "build/go" / release / "go/bin/go"
    need(os.path.exists(go), f"Go {release}: run tests/fetch build")
    command = [go, "build", *flags, "-o"]
    return build_once(
        "shop",
        [command, (TARGETS / source).read_bytes()],
        lambda to: subprocess.run([*command, to, TARGETS / source], check=True, env=environment),
    )
