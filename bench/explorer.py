"""How soon the explorer answers a key, on a heap of ten million blocks."""

import os
import pty
import select
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from inspection import bigheap
from measure import MEMWALK, Result, spawn

GOAL_SECONDS = 0.05
QUIET_SECONDS = 0.1
REDRAW = "\f"
ESCAPE = "\x1b"
# Each key changes the screen. They go down the largest holder to a block, move, sort and filter on
# the way back, and then into each of the other views.
TOUR = "?h" + "llllll" + "hhjk GgsSS/0x\r" + ESCAPE + "cc" + "1" + "3lll" + "4ll" + "5ll" + "6ll"


class Explorer:
    def __init__(self, terminal: int) -> None:
        self.terminal = terminal

    def read_until_quiet(self) -> bytes:
        drawn = b""
        while select.select([self.terminal], [], [], QUIET_SECONDS)[0]:
            drawn += os.read(self.terminal, 1 << 16)
        return drawn

    def press(self, key: str) -> float:
        """The seconds until the screen changes: to the answer, or to a line of progress."""
        began = time.monotonic()
        os.write(self.terminal, key.encode())
        if not select.select([self.terminal], [], [], 60)[0]:
            sys.exit(f"the key {key!r} changed nothing")
        return time.monotonic() - began

    def is_working(self) -> bool:
        self.read_until_quiet()
        self.press(REDRAW)
        return b"Working" in self.read_until_quiet()

    def await_answer(self) -> None:
        while self.is_working():
            pass


@contextmanager
def exploring(target: object) -> Iterator[Explorer]:
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs}
    with spawn([MEMWALK, "explore", target], env={"TERM": "xterm"}, **streams) as process:
        try:
            select.select([ours], [], [])
            yield Explorer(ours)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def time_each_key() -> list[float]:
    with exploring(bigheap().core) as explorer:
        explorer.read_until_quiet()
        seconds = []
        for key in "?h":  # while the heap is still being analysed
            seconds.append(explorer.press(key))
            explorer.read_until_quiet()
        for key in TOUR:
            explorer.await_answer()
            seconds.append(explorer.press(key))
        return seconds


def explore() -> Iterator[Result]:
    """Each key counts with the best of three tours, as noise only ever adds."""
    seconds = sorted(map(min, time_each_key(), time_each_key(), time_each_key()))
    yield Result("explore, slowest key / 50 ms, s", seconds[-1], GOAL_SECONDS, 1)
    yield Result("explore, median key / 50 ms, s", seconds[len(seconds) // 2], GOAL_SECONDS, 1)


BENCHMARKS = [explore]
