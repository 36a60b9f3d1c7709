"""Links cuVS's search kernels ahead of time, on every core. See ../cuvs/link.hpp."""

import os
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .driver import start_driver
from .results import ALL_LOTS, FILTER_LOTS
from .sets import BITS

TIMEOUT = 50


def kernels(modes: set[str], is_of_bits: bool) -> Iterator[tuple[str, str, int, int]]:
    """The type, algorithm, itopk and lots of a search for each kernel. Lists past 256 have their own."""
    ways = [("single_cta", 64), ("single_cta", 512), ("multi_cta", 64)]
    if is_of_bits:
        yield from ((BITS, *way, ALL_LOTS) for way in ways)
        return
    if modes & {"batch", "single", "threads", "small", "k100"}:
        yield from ((element, *way, ALL_LOTS) for element in ("u8", "f16") for way in ways)
    if "filter" in modes:
        yield from (("u8", *way, FILTER_LOTS[0]) for way in ways)
    if "threads" in modes:
        yield "f16", "persistent", 64, ALL_LOTS


def link_all(work: Path, shapes: Iterable[tuple[int, bool]], modes: set[str]) -> None:
    """A shape is a set's columns, and whether they hold bits."""

    def link(columns: int, element: str, algorithm: str, itopk: int, lots: int) -> None:
        try:
            with start_driver(work, "link", columns, element, algorithm, "full", itopk, 1, 4, 1, lots) as child:
                while child.receive(TIMEOUT) is not None:
                    pass
        except OSError as error:
            print(
                f"{algorithm} for {columns} x {element} is left to its first search: {error}", file=sys.stderr
            )

    jobs = [(columns, *kernel) for columns, is_of_bits in shapes for kernel in kernels(modes, is_of_bits)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda job: link(*job), jobs))
