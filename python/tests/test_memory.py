"""A result that does not fit is an `OutOfMemoryError`, and the process goes on."""

import os
import subprocess
import sys

SCRIPT = """
import resource
import numpy as np
from warpwalk import Filter, Index, OutOfMemoryError

MIB = 2**20

def attempt(name, room, call):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + room * MIB, limits[1]))
    try:
        call()
    except OutOfMemoryError:
        print(name)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)

index = Index.build([[0], [1]], device="cpu")
queries = np.zeros((20_000, 1), np.float32)
attempt("search", 200, lambda: index.search(queries, 16_384))
many = Index.build(queries[:1000], device="cpu")
attempt("knn_graph", 100, lambda: many.knn_graph(16_384))
found = index.search(queries[:500], 16_384)
attempt("mask", 4, lambda: found.mask)
ids = np.zeros(8 * MIB, np.uint64)
attempt("filter", 100, lambda: Filter.allow(ids))
attempt("rows", 16, lambda: index.search(ids[:, None]))
# The core's own result fits, and the copy of it does not.
wide = Index.build(np.zeros((1, 8192), np.uint8), device="cpu")
attempt("get", 110, lambda: wide.get(ids[:2048]))
print(index.search([1], 1).ids)
"""


def test_each_allocation_fails_with_an_error():
    # The allocator's spare arenas and freed blocks would be room that the limit does not see.
    allocator = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "65536"}
    ran = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        env=os.environ | allocator,
        capture_output=True,
        text=True,
        check=False,
    )
    assert ran.stdout.split() == ["search", "knn_graph", "mask", "filter", "rows", "get", "[1]"], ran.stderr
