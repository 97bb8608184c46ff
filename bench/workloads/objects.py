"""objects.py COUNT: holds about COUNT objects in a global dict, until its input ends."""

import sys


class Session:
    def __init__(self, number: int) -> None:
        self.user = f"user-{number}"
        self.started = number * 1.5
        self.events = [number + 1000, (number + 2000, f"page-{number}")]


# Each entry is a key, a Session, its attributes, two strings, a float, a list, its items, a tuple
# and two numbers, of which the attributes and the items are blocks but not objects.
OBJECTS_PER_ENTRY = 9
SESSIONS = {
    f"key-{number}": Session(number) for number in range(int(sys.argv[1]) // OBJECTS_PER_ENTRY)
}
print("ready", flush=True)
sys.stdin.read()
