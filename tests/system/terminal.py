"""A shell in a real terminal: a tmux server of the test's own."""

import os
import re
import shlex
import subprocess
import termios
from pathlib import Path

from harness import tool, wait_until

PROMPT = "ready>"


class Terminal:
    """The shell is dash, which has job control and never repairs the terminal's modes itself."""

    def __init__(self, directory):
        self.socket = directory / "tmux"
        self.transcript = directory / "transcript"
        shell = ["env", f"PS1={PROMPT} ", "LC_ALL=C.UTF-8", "NO_COLOR=", tool("dash"), "-i"]
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "-c", directory, *shell)
        self.tmux("pipe-pane", f"cat >{self.transcript}")
        self.expect(PROMPT)
        self.original = self.state()

    def close(self):
        self.tmux("kill-server")

    def tmux(self, *arguments):
        command = [tool("tmux"), "-u", "-f", os.devnull, "-S", self.socket, *arguments]
        return subprocess.check_output(list(map(str, command)), text=True, errors="replace")

    def ask(self, question):
        return self.tmux("display-message", "-p", question).strip()

    def press(self, *keys):
        """Each is a key's name, as tmux has it, or else text."""
        self.tmux("send-keys", "--", *keys)

    def run(self, *command):
        self.press(shlex.join(map(str, command)), "Enter")

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def expect(self, *patterns, without=None):
        """Waits until the screen matches them all, and returns it."""
        screen = ""

        def matches():
            nonlocal screen
            screen = self.screen()
            is_clear = without is None or not re.search(without, screen, re.M)
            return is_clear and all(re.search(pattern, screen, re.M) for pattern in patterns)

        try:
            wait_until(matches)
        except AssertionError:
            raise AssertionError(f"no {patterns} without {without} on:\n{screen}") from None
        return screen

    def state(self):
        """All that a full-screen program changes, and must put back."""
        descriptor = os.open(self.ask("#{pane_tty}"), os.O_RDONLY | os.O_NOCTTY)
        try:
            modes = termios.tcgetattr(descriptor)
        finally:
            os.close(descriptor)
        return modes, self.ask("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag} #{pane_title}")

    def job(self):
        """The pid of the one program that the shell is running."""
        shell = self.ask("#{pane_pid}")
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def await_shell(self):
        """Checks that the terminal is as it was, and returns the last command's status."""
        self.expect(rf"{PROMPT}\s*\Z")
        assert self.state() == self.original
        self.press("echo status $?.", "Enter")
        return int(re.findall(r"status (\d+)\.", self.expect(rf"status \d+\.\n{PROMPT}\s*\Z"))[-1])

    def bytes_received(self):
        """All that was sent to the terminal. The shell must be waiting."""
        self.press("echo the''-end", "Enter")
        wait_until(lambda: self.transcript.exists() and b"the-end" in self.transcript.read_bytes())
        return self.transcript.read_bytes()
