"""The CPU's part of making sets, from the photographs and source text in installed Python packages."""

import importlib.util
import multiprocessing
import zlib
from functools import partial
from pathlib import Path

import numpy as np

QUERIES = 10_000
SEED = 1
KEYPOINTS_A_JOB = 5000
PASSAGE_TOKENS = 46
FIRST_TOKEN, LAST_TOKEN = 101, 102
TEXT_PACKAGES = """torch scipy sklearn pandas jax sympy matplotlib statsmodels numpy numba networkx xarray
    cupy skimage timm onnx pyarrow lightning torch_geometric pygments"""


def package(name: str) -> Path:
    """An installed package's folder, found without importing it."""
    spec = importlib.util.find_spec(name)
    if spec is None or not spec.submodule_search_locations:
        raise FileNotFoundError(f"the package {name} is missing: install benches/requirements.txt")
    return Path(spec.submodule_search_locations[0])


def distinct(rows: np.ndarray, wanted: int) -> np.ndarray:
    """That many rows, shuffled, no two alike."""
    words = rows.view(np.uint64)
    keys = (words * np.random.default_rng(0).integers(1, 2**63, words.shape[1], np.uint64)).sum(axis=1)
    keep = np.random.default_rng(SEED).permutation(np.unique(keys, return_index=True)[1])
    if len(keep) < wanted:
        raise SystemExit(f"this host yields {len(keep)} distinct rows, and {wanted} are wanted")
    return rows.take(keep[:wanted], axis=0)


def describe(photo: Path, seed: int) -> np.ndarray:
    import cv2

    cv2.setNumThreads(1)
    image = cv2.imread(str(photo), cv2.IMREAD_GRAYSCALE)
    if image is None:
        raise OSError(f"cannot read {photo}")
    spans, starts = [image.shape[1], image.shape[0], 3, 360], [0, 0, 2, 0]
    places = np.random.default_rng(seed).random((KEYPOINTS_A_JOB, 4)) * spans + starts
    keypoints = [cv2.KeyPoint(x, y, size, angle) for x, y, size, angle in places.tolist()]
    return cv2.SIFT.create().compute(image, keypoints)[1].astype(np.uint8)


def sift_rows(rows: int) -> np.ndarray:
    """SIFT descriptors at random places, sizes and angles: the rows, then the queries."""
    files = [*(package("skimage") / "data").iterdir(), *(package("sklearn") / "datasets/images").iterdir()]
    photos = sorted(
        file for file in files if file.suffix in (".png", ".jpg") and file.stat().st_size > 60_000
    )
    wanted = rows + QUERIES
    # Flat patches and repeats are dropped, so make some to spare.
    jobs = range(int(wanted * 1.15) // KEYPOINTS_A_JOB + 1)
    with multiprocessing.Pool() as pool:
        parts = pool.starmap(describe, [(photos[job % len(photos)], SEED << 20 | job) for job in jobs])
    vectors = np.concatenate(parts)
    return distinct(vectors[vectors.any(axis=1)], wanted)


def passages(kit: Path, files: list[Path]) -> np.ndarray:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(kit / "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    pieces = [np.empty((0, PASSAGE_TOKENS), np.int16)]
    for file in files:
        text = file.read_text(encoding="utf-8", errors="replace")[:200_000]
        ids = np.array(tokenizer.encode(text, add_special_tokens=False).ids, np.int16)
        pieces.append(ids[: len(ids) // PASSAGE_TOKENS * PASSAGE_TOKENS].reshape(-1, PASSAGE_TOKENS))
    return framed(np.concatenate(pieces))


def framed(tokens: np.ndarray) -> np.ndarray:
    return np.pad(tokens, ((0, 0), (1, 1)), constant_values=((0, 0), (FIRST_TOKEN, LAST_TOKEN)))


def many_tokens(kit: Path, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Passages of all installed source text with that many tokens, and from other files one for each query."""
    suffixes = (".py", ".pyi", ".h", ".hpp", ".cuh")
    files = sorted(f for f in package("torch").parent.rglob("*") if f.suffix in suffixes and f.is_file())
    files = [files[at] for at in np.random.default_rng(SEED).permutation(len(files))]
    asking, others = files[::100], [file for at, file in enumerate(files) if at % 100]
    wanted, found = -(-rows // PASSAGE_TOKENS), []
    # Repeats are dropped, so make some to spare.
    enough = wanted * 3 // 2
    with multiprocessing.Pool() as pool:
        queries = np.concatenate(pool.starmap(passages, [(kit, asking[job::16]) for job in range(16)]))
        for some in pool.imap(partial(passages, kit), [others[job::256] for job in range(256)]):
            found.append(some)
            if sum(map(len, found)) > enough:
                break
    base = np.concatenate(found)
    if len(base) < enough:
        # The text has run out, so some is cut again, half a passage on.
        half = PASSAGE_TOKENS // 2
        again = base[: enough - len(base) + 1, 1:-1].ravel()[half:-half].reshape(-1, PASSAGE_TOKENS)
        base = np.concatenate([base, framed(again)])
    return distinct(base, wanted), distinct(queries, QUERIES)


def text_tokens(kit: Path, rows: int) -> np.ndarray:
    """Passages of Python source: the rows, then the queries, which come from other files."""
    base: list[Path] = []
    queries: list[Path] = []
    for file in sorted(file for name in TEXT_PACKAGES.split() for file in package(name).rglob("*.py")):
        is_query = zlib.crc32(f"{SEED}{file.parent.name}/{file.name}".encode()) % 20 == 0
        (queries if is_query else base).append(file)
    parts = []
    with multiprocessing.Pool() as pool:
        for files, wanted in ((base, rows), (queries, QUERIES)):
            tokens = pool.starmap(passages, [(kit, files[job::64]) for job in range(64)])
            parts.append(distinct(np.concatenate(tokens), wanted))
    return np.concatenate(parts)
