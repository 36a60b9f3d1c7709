"""A set: a folder with base and query (.fbin or .u8bin), and truth.ibin by squared L2.

Each file is two little-endian u32 (rows, columns), then the rows.
"""

import struct
from dataclasses import dataclass
from pathlib import Path

SUFFIXES = {"f32": "fbin", "u8": "u8bin"}


@dataclass(frozen=True)
class Set:
    folder: Path
    type: str
    rows: int
    queries: int

    @staticmethod
    def read(folder: Path) -> "Set":
        for element, suffix in SUFFIXES.items():
            if (base := folder / f"base.{suffix}").exists():
                return Set(folder, element, count_rows(base), count_rows(folder / f"query.{suffix}"))
        raise FileNotFoundError(f"{folder} has neither base.fbin nor base.u8bin")


def count_rows(path: Path) -> int:
    with path.open("rb") as file:
        return int(struct.unpack("<I", file.read(4))[0])
