"""Packs all that a run needs from the network into one folder of about 50 MB."""

import re
import shutil
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

from .driver import CUVS_VERSION

WHEELS = [f"libcuvs-cu13=={CUVS_VERSION}", f"librmm-cu13=={CUVS_VERSION}", "rapids-logger==0.2.3"]
LIBRARIES = ["libcuvs.so", "libcuvs_c.so", "librmm.so", "librapids_logger.so", "libgomp*"]
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
FATBIN = re.compile(b"\x50\xed\x55\xba\x01\x00\x10\x00")
CUBIN = 2


def keep_architecture(library: bytearray, sm: int) -> None:
    """Blanks the kernels of every other architecture, in place, so that the file compresses well."""
    for first in [found.start() + 16 for found in FATBIN.finditer(library)]:
        end = first + struct.unpack_from("<Q", library, first - 8)[0]
        at, wanted = first, None
        while at < end:
            kind, _, header, payload = struct.unpack_from("<HHIQ", library, at)
            if kind == CUBIN and struct.unpack_from("<I", library, at + 28)[0] == sm:
                wanted = bytes(library[at : at + header + payload])
            at += header + payload
        if wanted:
            library[first:end] = wanted.ljust(end - first, b"\0")
            struct.pack_into("<Q", library, first - 8, len(wanted))


def pack_cuvs(kit: Path, sm: int) -> None:
    """Writes cuvs.tar.xz: the headers and libraries of cuVS's wheels."""
    with tempfile.TemporaryDirectory() as scratch:
        wheels, cuvs = Path(scratch, "wheels"), Path(scratch, "cuvs")
        platforms = [f"--platform=manylinux_2_{minor}_x86_64" for minor in (24, 27, 28)]
        download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*download, *platforms, "-d", scratch, *WHEELS], check=True)
        for wheel in Path(scratch).glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(wheels)
        shutil.copytree(wheels / "libcuvs/include", cuvs / "include")
        (cuvs / "lib").mkdir()
        for name in LIBRARIES:
            shutil.copy(next(wheels.rglob(name)), cuvs / "lib")
        library = bytearray((cuvs / "lib/libcuvs.so").read_bytes())
        keep_architecture(library, sm)
        (cuvs / "lib/libcuvs.so").write_bytes(library)
        archive_path = kit.resolve() / "cuvs.tar.xz"
        subprocess.run(["tar", "-C", scratch, "-I", "xz -6 -T1", "-cf", archive_path, "cuvs"], check=True)


def pack_model(kit: Path) -> None:
    """Writes tokenizer.json, and minilm.npz with word embeddings in 4 bits and other matrices in 8."""
    model = Path(snapshot_download(MODEL, allow_patterns=["model.safetensors", "tokenizer.json"]))
    shutil.copyfile(model / "tokenizer.json", kit / "tokenizer.json")
    packed = {}
    for name, weight in load_file(model / "model.safetensors").items():
        if weight.dtype != np.float32 or name.startswith("pooler"):
            continue
        if weight.ndim == 1:
            packed[name] = weight
            continue
        levels = 7 if "word_embeddings" in name else 127
        scale = np.abs(weight).max(axis=1, keepdims=True) / levels
        packed[name] = np.round(weight / scale).astype(np.int8)
        packed[name + ":scale"] = scale
    np.savez_compressed(kit / "minilm.npz", allow_pickle=False, **packed)
