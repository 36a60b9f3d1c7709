"""Measurements as JSON lines, each one on disk as soon as it is made."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Row = dict[str, Any]

OURS, CUVS = "warpwalk", "cuvs"
FLOORS = (0.95, 0.99)
SMALL_BATCHES = (1000, 100, 10)
THREADS = (16, 64, 256)
# A filter allows this many rows in 10,000. The first has the target.
ALL_LOTS = 10_000
FILTER_LOTS = (100, 1000, 5000)


class Log:
    def __init__(self, path: Path) -> None:
        self.file = path.open("x", buffering=1)
        self.started = time.monotonic()

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def write(self, row: Row) -> None:
        self.file.write(json.dumps(row) + "\n")

    @contextmanager
    def step(self, side: str, set_name: str, name: str) -> Iterator[None]:
        """Records a failure inside the step, and lets the run go on."""
        outcome = "done"
        try:
            yield
        except Exception as error:  # noqa: BLE001 - no failure may cost the measurements that follow
            outcome = f"{type(error).__name__}: {error}"
            self.write({"side": side, "set": set_name, "kind": "failure", "step": name, "error": outcome})
        print(f"{self.elapsed():5.0f} s  {side} {set_name} {name}: {outcome}", file=sys.stderr, flush=True)


def read(paths: list[Path]) -> list[Row]:
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def select(rows: list[Row], floor: float = 0, **wanted: object) -> list[Row]:
    """The rows with these values, and a recall of at least `floor`."""
    return [row for row in rows if wanted.items() <= row.items() and row.get("recall", 0) >= floor]


def whole_batches(rows: list[Row], k: int, floor: float) -> list[Row]:
    """Those that time all of a set's queries in one call."""
    return [row for row in select(rows, floor, kind="batch", k=k) if row.get("batch") == row.get("queries")]


def lone_calls(rows: list[Row], floor: float) -> list[Row]:
    """Those that time one query a call from one thread."""
    return select(rows, floor, kind="single") + select(rows, floor, kind="persistent", threads=1)


def set_names(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(row["set"] for row in rows if row["kind"] not in ("host", "scale", "failure")))
