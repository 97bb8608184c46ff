"""Allocates blocks of known sizes, and prints what Python itself says of each one's stack."""

import ctypes
import json
import os
import sys
import sysconfig
import threading
import traceback

kept, stacks = [], {}
# A free-threaded build takes no object from malloc.
make = ctypes.PyDLL(None).malloc if sysconfig.get_config_var("Py_GIL_DISABLED") else bytes


def allocate(size):
    kept.append((make(size + 1), stacks.__setitem__(size, traceback.extract_stack())))


def generate():
    yield allocate(200_000)


def größe(item):
    allocate(300_000)
    return item


class Cart:
    def __init__(self):
        allocate(400_000)


def allocate_without_gil(size):
    # A function of a CDLL, unlike one of a PyDLL, is called with the GIL released.
    _, stacks[size] = ctypes.CDLL(None).malloc(size + 1), traceback.extract_stack()


allocate(100_000)
allocate_without_gil(150_000)
list(generate())
sorted([1], key=größe)
Cart()
for target, size in (allocate, 500_000), (allocate_without_gil, 550_000):
    thread = threading.Thread(target=target, args=[size])
    thread.start()
    thread.join()
# Each of these is freed before the next is compiled, which may then get its address.
for number in range(6, 10):
    exec(compile(f"allocate({number}00_000)", f"made{number}.py", "exec"))
said = {
    size: [[each.name, each.filename, each.lineno] for each in reversed(stack)]
    for size, stack in stacks.items()
}
print(json.dumps(said))
sys.stdout.flush()
os._exit(0)
