"""Compiles ../cuvs/cuvs_bench.cpp against the packed cuVS, and talks to it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .child import Child
from .results import Row
from .sources import package

# The newest release that runs on the nvJitLink of CUDA 13.0. It has no IVF-RaBitQ index.
CUVS_VERSION = "26.6.0"
SOURCE = Path(__file__).parents[1] / "cuvs/cuvs_bench.cpp"


class Refused(Exception):
    """cuVS failed one command, and can take another."""


def toolkit() -> Path:
    nvcc = shutil.which("nvcc")
    if nvcc is None:
        raise FileNotFoundError(
            "nvcc is not on the PATH, and cuVS's side needs the CUDA 13 toolkit's headers"
        )
    return Path(nvcc).resolve().parents[1]


def compile_driver(kit: Path, work: Path) -> None:
    cuvs, cuda = work / "cuvs", toolkit()
    subprocess.run(["tar", "-C", work, "-xf", kit / "cuvs.tar.xz"], check=True, timeout=120)
    (work / "kernels").mkdir(exist_ok=True)
    (cuvs / "include/dlpack").mkdir(exist_ok=True)
    shutil.copyfile(package("torch") / "include/ATen/dlpack.h", cuvs / "include/dlpack/dlpack.h")
    flags = ["-std=c++17", "-O3", "-march=native", "-fopenmp", f"-I{cuvs}/include", f"-I{cuda}/include"]
    libraries = [f"-L{cuvs}/lib", f"-L{cuda}/lib64", "-lcuvs_c", "-lcudart", "-Wl,--allow-shlib-undefined"]
    subprocess.run(["g++", *flags, SOURCE, "-o", cuvs / "cuvs_bench", *libraries], check=True, timeout=120)


def start_driver(work: Path, *arguments: object) -> Child:
    # PyTorch's wheels bring the CUDA libraries that cuVS links to.
    nvidia = package("torch").parent / "nvidia"
    folders = [work / "cuvs/lib", nvidia / "cu13/lib", nvidia / "nccl/lib", toolkit() / "lib64"]
    path = os.pathsep.join(str(folder) for folder in [*folders, os.getenv("LD_LIBRARY_PATH")] if folder)
    # Linked kernels pass between processes through CUDA's cache.
    cache = {"CUDA_CACHE_PATH": str(work / "kernels"), "CUDA_CACHE_DISABLE": "0"}
    return Child(
        [work / "cuvs/cuvs_bench", *map(str, arguments)], os.environ | cache | {"LD_LIBRARY_PATH": path}
    )


def ask(driver: Child, timeout: float, *words: object) -> Row:
    driver.send(" ".join(map(str, words)))
    while (line := driver.receive(timeout)) is not None:
        verdict, _, rest = line.partition(" ")
        if verdict == "ok":
            return dict(json.loads(rest))
        if verdict == "error":
            raise Refused(rest)
        if line:
            print(line, file=sys.stderr)
    raise ChildProcessError("cuvs_bench ended with no reply")
