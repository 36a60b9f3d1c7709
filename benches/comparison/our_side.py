"""Runs `warpwalk bench`, and passes its lines on."""

import json
from pathlib import Path

from .child import Child
from .results import OURS, Log


def bench(log: Log, binary: Path, timeout: float, *arguments: str | Path) -> None:
    """`timeout` is the longest wait for a line."""
    with Child([binary, "bench", "--json", *arguments]) as child:
        while (line := child.receive(timeout)) is not None:
            log.write({"side": OURS} | json.loads(line))
