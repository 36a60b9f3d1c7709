"""Seeded data, and the true neighbours by brute force."""

import numpy as np

DIM = 24
NO_ID = 2**63 - 1


def clustered(count: int, seed: int) -> np.ndarray:
    centres = np.random.default_rng(0).normal(size=(20, DIM))
    random = np.random.default_rng(seed)
    return (centres[random.integers(20, size=count)] + random.normal(size=(count, DIM))).astype(np.float32)


def distances(rows: np.ndarray, queries: np.ndarray, metric: str = "l2") -> np.ndarray:
    rows, queries = rows.astype(np.float64), queries.astype(np.float64)
    products, row_squares, query_squares = queries @ rows.T, (rows**2).sum(1), (queries**2).sum(1)[:, None]
    if metric == "cosine":
        return 1 - products / np.sqrt(row_squares * query_squares)
    return -products if metric == "ip" else query_squares - 2 * products + row_squares


def nearest(rows: np.ndarray, queries: np.ndarray, k: int, metric: str = "l2") -> np.ndarray:
    return np.argsort(distances(rows, queries, metric), axis=1, kind="stable")[:, :k]


def recall(found: np.ndarray, truth: np.ndarray) -> float:
    pairs = zip(found.tolist(), truth.tolist(), strict=True)
    return sum(len(set(hits) & set(true)) for hits, true in pairs) / truth.size
