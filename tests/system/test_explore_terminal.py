"""`memwalk explore` on terminals of every kind, and how it leaves them."""

import os
import re
import select
import shutil
import signal

import pytest
from harness import MEMWALK, memwalk, refusal, status_field, tool, wait_until
from sdk import RELEASE
from terminal import KEYS, build_ledger

COLOUR = r"\x1b\[(\d+;)*3[1-3]m"


@pytest.fixture
def ledger(start):
    return start(build_ledger())


def test_each_way_out_restores_the_terminal(terminal, ledger):
    terminal.run("ulimit", "-c", 0)
    assert terminal.await_shell() == 0
    ways = [("q", 0), ("C-c", 128 + signal.SIGINT), ("C-\\", 128 + signal.SIGQUIT)]
    ways += [(number, 128 + number) for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGABRT)]
    ways += [(signal.SIGBUS, 1)]  # as when a core is cut short while it is read
    for way, status in ways:
        terminal.explore(ledger.pid)
        assert terminal.state() != terminal.original
        terminal.press(way) if isinstance(way, str) else os.kill(terminal.job(), way)
        assert terminal.await_shell() == status
    terminal.expect("a file was cut short")


def test_ctrl_z_and_fg(terminal, ledger):
    terminal.explore(ledger.pid)
    terminal.press("l")
    terminal.expect("^Holders > g_ledger")
    running = terminal.state()
    terminal.press("C-z")
    assert terminal.await_shell() == 128 + signal.SIGTSTP
    assert status_field(terminal.job(), "State") == "T"
    terminal.resize(100, 30)
    terminal.run("fg")
    terminal.expect(r"^(?=.{100}$)Holders > g_ledger", KEYS)
    assert terminal.state() == running
    terminal.press("Down", "q")
    assert terminal.await_shell() == 0


def test_it_ends_with_its_terminal(terminal, ledger):
    terminal.explore(ledger.pid)
    explorer = os.pidfd_open(terminal.job())
    terminal.tmux("respawn-pane", "-k")
    wait_until(lambda: select.select([explorer], [], [], 0)[0])
    os.close(explorer)


def test_it_follows_the_size(terminal, ledger):
    terminal.explore(ledger.pid)
    terminal.press("3l")
    for columns, rows in [(132, 50), (40, 10), (2, 2), (80, 24)]:
        terminal.resize(columns, rows)
        if columns > 2:
            terminal.expect(rf"^(?=.{{{columns}}}$)Types.* 1 of 500$", r"^> .*\n", r"q quit\n\Z")
    terminal.press("NPage")
    terminal.expect(r" 1\d of 500$")
    terminal.press("End")
    terminal.expect("500 of 500$")


def test_colour_can_be_refused(terminal, ledger):
    terminal.explore(ledger.pid)
    assert re.search(COLOUR, terminal.screen("-e"))
    for setting in ("NO_COLOR=1", "TERM=vt100"):
        terminal.press("q")
        assert terminal.await_shell() == 0
        terminal.explore(ledger.pid, launcher=["env", setting, MEMWALK])
        assert not re.search(COLOUR, terminal.screen("-e"))
        terminal.press("Down")
        terminal.expect(r"\n  .*g_ledger.*\n> ")


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_text_from_the_target_stays_text(terminal, start, locale):
    ledger = start(build_ledger(), "hostile")
    terminal.explore(ledger.pid, "--show-contents", launcher=["env", f"LC_ALL={locale}", MEMWALK])
    terminal.expect("#{10}" if locale == "C" else "█{10}")
    terminal.press("5/shared", "Enter", "li")
    wide = r"\xe6\xbc\xa2" if locale == "C" else "漢"
    terminal.expect(
        r"^name: /memfd:\\x1b\]2;pwn\\x07\\x1b\[2J\\xc2\\x9b", "\n?".join(map(re.escape, wide))
    )
    terminal.press("h2")
    terminal.expect("^Findings", "resident")
    terminal.press("a", ledger.said["owner"], "Enter", "/password", "Enter", "i")
    terminal.expect(r"contents: .*\]2;pwn")
    terminal.press("qq")
    assert terminal.await_shell() == 0
    received = terminal.bytes_received()
    assert not re.search(b"\x1b]2;|\xc2\x9b|\xe2\x80\xae|\xff|\a", received)
    assert received.isascii() == (locale == "C")


def test_a_terminal_that_the_machine_does_not_know(terminal, ledger):
    terminal.explore(ledger.pid, launcher=["env", "TERM=no-such-terminal", MEMWALK])
    assert re.search(COLOUR, terminal.screen("-e"))
    terminal.press("Right")
    terminal.expect("^Holders > g_ledger")
    terminal.press("q")
    assert terminal.await_shell() == 0


@pytest.mark.same_in_every_preset
def test_the_static_program_needs_no_terminfo_or_locale(root, terminal, ledger, scratch):
    (scratch / "jail/proc").mkdir(parents=True)
    shutil.copy(RELEASE / "bin/memwalk-static", scratch / "jail/memwalk")
    (scratch / "enter").write_text('mount --rbind /proc jail/proc; exec "$@"')
    launcher = [tool("unshare"), "--mount", "sh", "-e", "enter", tool("chroot"), "jail", "/memwalk"]
    terminal.explore(ledger.pid, launcher=launcher)
    terminal.press("Right")
    terminal.expect("^Holders > g_ledger", rf"{ledger.said['orders']}  \.orders")
    terminal.press("q")
    assert terminal.await_shell() == 0


def test_with_no_terminal_it_says_so(terminal, ledger, scratch):
    assert "needs a terminal" in refusal("explore", ledger.pid, input="")
    assert "needs a terminal" in refusal("explore", "--", "touch", scratch / "ran", input="")
    assert not (scratch / "ran").exists()
    terminal.press(f"{MEMWALK} explore {ledger.pid} | cat", "Enter")
    terminal.expect("its output is not one")
    terminal.run("env", "TERM=dumb", MEMWALK, "explore", ledger.pid)
    terminal.expect("can move its cursor")
    assert terminal.await_shell() == 1


def test_a_saved_report_is_refused(ledger, scratch):
    memwalk(ledger.pid, "-o", scratch / "report.json")
    assert "holds no blocks" in refusal("explore", scratch / "report.json", status=2)
