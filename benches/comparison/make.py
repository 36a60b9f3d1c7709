"""Makes sets, in a process of its own so that the GPU is left clean.

python -m comparison.make KIT ROWS FOLDER...    (sift alone, or text sets alone)
"""

import sys
from pathlib import Path

from . import sources


def main(kit: Path, rows: int, folders: list[Path]) -> None:
    is_sift = folders[0].name == "sift"
    raw = sources.sift_rows(rows) if is_sift else sources.text_tokens(kit, rows)
    # The pools above fork, so they come before PyTorch and its threads.
    from . import embed

    if is_sift:
        embed.write_sift(folders[0], raw)
    else:
        embed.write_text(kit, folders, raw)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), [Path(folder) for folder in sys.argv[3:]])
