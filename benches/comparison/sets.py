"""A set: a folder with base and query (.fbin or .u8bin), and truth.ibin by squared L2.

Each file is two little-endian u32 (rows, columns), then the rows. If the folder has a file named `hamming`,
its bytes are packed bits, and the truth is by that distance.
"""

import struct
from dataclasses import dataclass
from pathlib import Path

SUFFIXES = {"f32": "fbin", "u8": "u8bin"}
BITS = "bits"
HAMMING_MARK = "hamming"


@dataclass(frozen=True)
class Set:
    folder: Path
    type: str
    rows: int
    columns: int
    queries: int

    @staticmethod
    def read(folder: Path) -> "Set":
        for element, suffix in SUFFIXES.items():
            if (base := folder / f"base.{suffix}").exists():
                kind = BITS if (folder / HAMMING_MARK).exists() else element
                return Set(folder, kind, *shape(base), shape(folder / f"query.{suffix}")[0])
        raise FileNotFoundError(f"{folder} has neither base.fbin nor base.u8bin")


def shape(path: Path) -> tuple[int, int]:
    with path.open("rb") as file:
        return struct.unpack("<II", file.read(8))
