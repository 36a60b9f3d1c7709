"""One run: makes the sets while cuVS's driver compiles and its kernels link, then times one side at a time."""

import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .child import Child
from .cuvs_side import CuvsSide
from .driver import CUVS_VERSION, compile_driver
from .linking import link_all
from .our_side import bench
from .results import CUVS, OURS, Log
from .sets import BITS, Set

# With their columns.
MADE_SETS = {"sift": 128, "text384": 384, "text768": 768, "text1536": 1536, "short384": 384}
MADE_SETS |= {"bits384": 48, "bits1536": 192}
CUVS_MODES = ["build", "memory", "batch", "single", "threads", "small", "k100", "filter"]
SET_MODES = [*CUVS_MODES, "asked", "writes"]
MODES = [*SET_MODES, "scale"]
# The rest are tuned on floats, or need more true neighbours than a set has to find the ties.
BITS_MODES = ["build", "memory", "batch", "single", "small", "asked", "writes"]


def modes_for(data: Set, modes: list[str]) -> list[str]:
    return [mode for mode in modes if data.type != BITS or mode in BITS_MODES]


@dataclass
class Run:
    """The flags of `compare.py run`."""

    kit: Path
    work: Path
    warpwalk: Path
    device: str
    sets: list[str]
    modes: list[str]
    sides: list[str]
    rows: int
    seconds: float
    timeout: float

    def go(self, log: Log) -> None:
        self.work, self.warpwalk = self.work.resolve(), self.warpwalk.resolve()
        self.work.mkdir(parents=True, exist_ok=True)
        modes = [mode for mode in self.modes if mode in SET_MODES]
        if not set(modes) & set(CUVS_MODES):
            self.sides = [side for side in self.sides if side != CUVS]
        with log.step("both", "", "host"):
            log.write(self.host())
        sets = self.prepare(log) if modes else []
        if OURS in self.sides:
            for data in sets:
                metric = "hamming" if data.type == BITS else "l2"
                if own := ",".join(modes_for(data, modes)):
                    self.ours(log, data.folder.name, data.folder, "--metric", metric, "--modes", own)
            if "scale" in self.modes:
                self.ours(log, "synthetic", "--scale", f"{self.rows},{10 * self.rows}")
        if CUVS in self.sides:
            for done, data in enumerate(sets):
                # Each set has an equal share of the time that is left.
                deadline = log.elapsed() + (self.seconds - log.elapsed()) / (len(sets) - done)
                CuvsSide(self.work, data, log).run(modes_for(data, modes), deadline)

    def ours(self, log: Log, name: str, *arguments: str | Path) -> None:
        with log.step(OURS, name, "bench"):
            bench(log, self.warpwalk, self.timeout, "--device", self.device, *arguments)

    def host(self) -> dict[str, object]:
        def output(*command: str | Path) -> str:
            return subprocess.check_output(command, text=True, timeout=20).strip()

        row: dict[str, object] = {"kind": "host", "cores": os.cpu_count(), "system": platform.platform()}
        if self.device != "cpu":
            row["gpu"] = output("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
        if OURS in self.sides:
            row[OURS] = output(self.warpwalk, "--version").split()[-1]
        if CUVS in self.sides:
            row[CUVS] = CUVS_VERSION
        return row

    def prepare(self, log: Log) -> list[Set]:
        home = self.work / f"{self.rows}-rows"
        folders = [home / name if name in MADE_SETS else Path(name).absolute() for name in self.sets]
        missing = [folder for folder in folders if folder.parent == home and not folder.exists()]
        with ThreadPoolExecutor() as pool:
            for kind in ("sift", "text"):
                if some := [folder for folder in missing if (folder.name == "sift") == (kind == "sift")]:
                    pool.submit(self.make, log, kind, some)
            if CUVS in self.sides:
                with log.step(CUVS, "", "compile"):
                    compile_driver(self.kit, self.work)
                with log.step(CUVS, "", "link"):
                    shapes = {(MADE_SETS[f.name], f.name.startswith(BITS)) for f in missing}
                    there = [Set.read(folder) for folder in folders if folder not in missing]
                    link_all(self.work, shapes | {(s.columns, s.type == BITS) for s in there}, set(self.modes))
        sets = []
        for folder in folders:
            with log.step("both", folder.name, "open"):
                sets.append(Set.read(folder))
        return sets

    def make(self, log: Log, kind: str, folders: list[Path]) -> None:
        command: list[str | Path] = [
            sys.executable,
            "-m",
            "comparison.make",
            self.kit,
            str(self.rows),
            *folders,
        ]
        path = [str(Path(__file__).parents[1]), *filter(None, [os.getenv("PYTHONPATH")])]
        with (
            log.step("both", kind, "make"),
            Child(command, os.environ | {"PYTHONPATH": os.pathsep.join(path)}) as child,
        ):
            while (line := child.receive(4 * self.timeout)) is not None:
                print(line, file=sys.stderr)
