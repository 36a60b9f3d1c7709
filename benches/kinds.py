"""Made kinds of rows and queries, many of which defeat a search of fixed effort."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[Any]
Sets = tuple[Matrix, Matrix]
Metric = Literal["l2", "cosine", "ip", "hamming"]

QUERIES = 1000


def unit(x: Matrix) -> Matrix:
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def split(x: Matrix) -> Sets:
    return x[:-QUERIES], x[-QUERIES:]


class Draws:
    """Seeded parts for `rows` rows and their queries. By default a part has a line for each of both."""

    def __init__(self, rows: int) -> None:
        self.rng = np.random.default_rng(0)
        self.rows = rows
        self.both = rows + QUERIES

    def normal(self, dim: int, count: int = 0) -> Matrix:
        return self.rng.standard_normal((count or self.both, dim), dtype=np.float32)

    def directions(self, dim: int, count: int = 0) -> Matrix:
        return unit(self.normal(dim, count))

    def choices(self, among: Matrix, count: int = 0) -> Matrix:
        return among[self.rng.integers(len(among), size=count or self.both)]

    def meanings(self, dim: int, count: int = 0) -> Matrix:
        """Unit rows like a model's: overlapping topics in 24 latent dimensions."""
        latent = self.choices(self.normal(24, 100), count) + 0.7 * self.normal(24, count)
        return unit(latent @ self.normal(dim, 24))

    def blobs(self, dim: int, size: int, apart: float) -> Matrix:
        return self.choices(apart * self.normal(dim, self.rows // size)) + self.normal(dim)

    def words(self, length: int) -> Matrix:
        """Texts whose words are common ones, or their topic's."""
        topics = self.rng.integers(200, size=(self.both, 1))
        shape = self.both, length
        return (self.rng.zipf(1.3, shape) + 97 * topics * (self.rng.random(shape) < 0.7)) % 20_000


def other_modality(draw: Draws, dim: int = 128) -> Sets:
    """Text queries of an image index: each side lies in a cone of its own."""
    rows, queries = split(draw.meanings(dim))
    images, texts = draw.directions(dim, 2)
    rows = rows + 0.4 * draw.directions(dim, draw.rows) + images
    return unit(rows), unit(0.3 * queries + draw.directions(dim, QUERIES) + texts)


def planted_matches(draw: Draws, dim: int = 128) -> Sets:
    """A few rows come from another source, and each query is at cosine 0.8 to one of them."""
    rows = unit(draw.meanings(dim, draw.rows) + 0.2 * draw.directions(dim, draw.rows))
    strangers = draw.rng.choice(draw.rows, max(QUERIES, draw.rows // 200), replace=False)
    rows[strangers] = draw.directions(dim, len(strangers))
    return rows, unit(rows[strangers[:QUERIES]] + 0.75 * draw.directions(dim, QUERIES))


def padded_factors(draw: Draws) -> Sets:
    """Rows of varied length get a last column that makes them equally long. Queries have 0 there."""
    rows, queries = split(unit(draw.choices(draw.normal(64, 100)) + draw.normal(64)) * np.exp(0.5 * draw.normal(1)))
    squares = (rows**2).sum(1)
    return np.c_[rows, np.sqrt(squares.max() - squares)], np.pad(queries, ((0, 0), (0, 1)))


def zero_rows(draw: Draws, zeros: int = 30) -> Sets:
    """Some texts could not be embedded, and their zero rows are near every noisy query."""
    rows, queries = split(unit(draw.meanings(128) + 0.7 * draw.directions(128)))
    rows[draw.rng.choice(draw.rows, zeros, replace=False)] = 0
    return rows, unit(queries + 0.7 * draw.directions(128, QUERIES))


def between(sets: Sets) -> Sets:
    """Each query is halfway between two others."""
    rows, queries = sets
    return rows, (queries + queries[::-1]) / 2


def packed(sets: Sets) -> Sets:
    return np.packbits(sets[0] > 0, axis=1), np.packbits(sets[1] > 0, axis=1)


def packed_between_blobs(draw: Draws) -> Sets:
    rows, queries = between(split(draw.blobs(32, 1000, 3)))
    planes = draw.normal(512, 32)
    return packed((rows @ planes, queries @ planes))


def near_copies(draw: Draws) -> Sets:
    originals, queries = split(draw.meanings(96, draw.rows // 40 + QUERIES))
    return draw.choices(originals, draw.rows) + 0.03 * draw.directions(96, draw.rows), queries


def few_words(draw: Draws, length: int) -> Sets:
    """Rows are sums of twelve words' vectors, and queries of `length`."""
    table = draw.normal(96, 20_000)
    rows, queries = split(draw.words(12))
    return sum((table[words] for words in rows.T), np.zeros(96, np.float32)), table[queries[:, :length]].sum(1)


def word_counts(draw: Draws) -> Sets:
    counts = np.zeros((draw.both, 256), np.uint8)
    for words in draw.words(20).T:
        counts[np.arange(draw.both), words % 256] += 1
    return split(counts)


def minority(draw: Draws, dim: int = 128, one_in: int = 50) -> Sets:
    """A few rows, and every query, come from a source with more latent dimensions."""
    rows = draw.meanings(dim)
    others = draw.rows // one_in + QUERIES
    rows[-others:] = unit(draw.normal(48, others) @ draw.normal(dim, 48))
    return split(rows)


def tight_clusters(draw: Draws) -> Sets:
    """One row in fifty, and every query, lies in one of ten clusters that codes cannot resolve."""
    rows = draw.meanings(64)
    tight = draw.rows // 50 + QUERIES
    rows[-tight:] = draw.choices(1.2 * draw.directions(64, 10), tight) + 0.003 * draw.meanings(64, tight)
    return split(rows)


def series(draw: Draws) -> Sets:
    """Overlapping windows of a random walk, each less its mean."""
    windows = np.lib.stride_tricks.sliding_window_view(draw.normal(1, 4 * draw.both + 64)[:, 0].cumsum(), 64)
    windows = windows[::4][: draw.both]
    return split(windows - windows.mean(1, keepdims=True))


def spectrum(draw: Draws, dim: int, power: float) -> Matrix:
    """Topics, and noise whose variance falls from one column to the next."""
    scales = np.arange(1, dim + 1, dtype="f4") ** -power
    return draw.meanings(dim) + draw.normal(dim) * (0.6 * scales / np.linalg.norm(scales))


def drift(draw: Draws) -> Sets:
    """The last tenth of the rows, and every query, lies along other axes."""
    rows = draw.meanings(512)
    late = draw.rows // 10 + QUERIES
    rows[-late:] = draw.meanings(512, late)
    return split(rows)


def variants(draw: Draws) -> Sets:
    """One row in thirty, and every query, is one of 200 variants that differ only off the main axes."""
    rows = draw.meanings(512)
    count = draw.rows // 30 + QUERIES
    rows[-count:] = draw.choices(rows[: count // 200], count) + 0.3 * draw.meanings(512, count) * draw.normal(512, 1)
    return split(rows)


def opposite(sets: Sets) -> Sets:
    return sets[0], -sets[1]


KINDS: dict[str, tuple[Metric, Callable[[Draws], Sets]]] = {
    "other_modality": ("cosine", other_modality),
    "planted_matches": ("cosine", planted_matches),
    "padded_factors_ip": ("ip", padded_factors),
    "padded_factors_l2": ("l2", padded_factors),
    "zero_rows": ("l2", zero_rows),
    "one_zero_row": ("l2", lambda draw: zero_rows(draw, 1)),
    "meanings": ("cosine", lambda draw: split(draw.meanings(128))),
    "two_topics": ("cosine", lambda draw: between(split(draw.meanings(128)))),
    "outliers": ("l2", lambda draw: (draw.meanings(128, draw.rows), 10 * draw.directions(128, QUERIES))),
    "gaussian_24": ("l2", lambda draw: split(draw.normal(24))),
    "gaussian_48": ("l2", lambda draw: split(draw.normal(48))),
    "gaussian_means": ("l2", lambda draw: between(split(draw.normal(32)))),
    "gaussian_256": ("l2", lambda draw: split(draw.normal(256))),
    "gaussian_32_ip": ("ip", lambda draw: split(draw.normal(32))),
    "uniform_4": ("l2", lambda draw: split(draw.rng.random((draw.both, 4), np.float32))),
    "uniform_64": ("l2", lambda draw: split(draw.rng.random((draw.both, 64), np.float32))),
    "falling_spectrum": ("l2", lambda draw: split(draw.normal(128) * np.arange(1, 129, dtype="f4") ** -0.6)),
    "heavy_tails": ("l2", lambda draw: split(draw.normal(32) / np.linalg.norm(draw.normal(3), axis=1)[:, None])),
    "blobs": ("l2", lambda draw: split(draw.blobs(64, 1000, 2))),
    "between_blobs": ("l2", lambda draw: between(split(draw.blobs(32, 1000, 3)))),
    "near_copies": ("l2", near_copies),
    "texts": ("cosine", lambda draw: few_words(draw, 12)),
    "three_words": ("cosine", lambda draw: few_words(draw, 3)),
    "bits": ("l2", lambda draw: split((draw.meanings(128) > 0).astype(np.uint8))),
    "packed_bits": ("hamming", lambda draw: packed(split(draw.meanings(512)))),
    "packed_few_bits": ("hamming", lambda draw: packed(split(draw.meanings(64)))),
    "packed_two_topics": ("hamming", lambda draw: packed(between(split(draw.meanings(1024))))),
    "packed_between_blobs": ("hamming", packed_between_blobs),
    "packed_copies": ("hamming", lambda draw: packed(near_copies(draw))),
    "packed_noise": ("hamming", lambda draw: packed(split(draw.normal(128)))),
    "skewed_factors": ("ip", lambda draw: between(split(draw.meanings(64) * np.exp(0.3 * draw.normal(1))))),
    "positive_factors": ("ip", lambda draw: split(draw.rng.gamma(0.3, 1, (draw.both, 48)))),
    "minority": ("cosine", minority),
    "small_minority": ("cosine", lambda draw: minority(draw, one_in=500)),
    # The stopping rule was not fitted to those below.
    "word_counts": ("cosine", word_counts),
    "tight_clusters": ("ip", tight_clusters),
    "far_clusters": ("l2", lambda draw: split(draw.blobs(16, 45, 100))),
    "series": ("l2", series),
    "opposite": ("ip", lambda draw: opposite(split(draw.meanings(96) + draw.directions(96, 1)))),
    # Wide enough for short codes.
    "wide_modality": ("cosine", lambda draw: other_modality(draw, 512)),
    "wide_planted": ("cosine", lambda draw: planted_matches(draw, 512)),
    "wide_minority": ("cosine", lambda draw: minority(draw, 512)),
    "wide_spectrum": ("l2", lambda draw: split(spectrum(draw, 768, 0.5))),
    "wide_outliers": ("l2", lambda draw: (spectrum(draw, 512, 0.6)[: draw.rows], draw.directions(512, QUERIES))),
    "wide_factors": ("ip", lambda draw: between(split(spectrum(draw, 512, 0.6) * np.exp(0.3 * draw.normal(1))))),
    "wide_drift": ("l2", drift),
    "wide_variants": ("l2", variants),
}
