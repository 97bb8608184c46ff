"""The JDKs that the tests run, and the program that they run on them."""

import subprocess

from harness import ROOT, TARGETS, build_once, need, tool


def jdk_tool(release, name):
    if release == "debian":
        return tool(name)
    path = ROOT / "build/openjdk" / release / "bin" / name
    need(path.exists(), f"OpenJDK {release}: run tests/fetch build")
    return path


def shop_command(release, *flags):
    source = TARGETS / "Shop.java"

    def compile_into(folder):
        subprocess.run([tool("javac"), "--release", "8", "-d", folder, source], check=True)

    classes = build_once("shop", [source.read_text()], compile_into)
    # Eden has room for all that it allocates after its own collection.
    quiet = ["-Xms64m", "-Xmx64m", "-Xmn32m", "-XX:TieredStopAtLevel=1"]
    return [jdk_tool(release, "java"), *quiet, *flags, "-cp", classes, "Shop"]
