"""Loads its rows and forks a worker, which collects garbage or reads them, as its arguments say."""

import array
import gc
import json
import os
import sys

COUNT = 200_000
if "array" in sys.argv:
    ROWS = array.array("q", range(COUNT))
else:
    ROWS = [{"path": f"img_{i:07}.jpg", "labels": [i]} for i in range(COUNT)]
if "freeze" in sys.argv:
    gc.freeze()
if os.fork() != 0:
    os.wait()
    sys.exit()
if "collect" in sys.argv:
    gc.collect()
if "read" in sys.argv:
    sum(1 for row in ROWS)
print(json.dumps({"pid": os.getpid()}), flush=True)
sys.stdin.read()
