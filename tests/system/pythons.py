"""The releases of CPython that tests run: Debian's, and those that tests/fetch unpacks."""

from harness import ROOT, need, tool

DEBIAN = "3.11"
WITH_GIL = ["3.8", "3.9", "3.10", DEBIAN, "3.12", "3.13", "3.14.3", "3.15"]
WITH_LIBRARY = WITH_GIL[:-1]  # conda-forge builds no libpython for the newest
FREE_THREADED = ["3.13t", "3.14.3t"]


def home_of(release):
    home = ROOT / "build/python" / release
    need(home.exists(), f"Python {release}: run tests/fetch build")
    return home


def interpreter(release):
    return tool("python3.11") if release == DEBIAN else home_of(release) / "bin/python3"
