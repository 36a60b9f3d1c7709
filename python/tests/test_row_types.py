"""Packed bits under the Hamming distance, and rows that are stored as bf16."""

import pickle

import numpy as np
import pytest

from warpwalk import Index, InvalidInputError


def test_hamming_counts_the_bits_that_differ(device, rows, queries):
    bits, asked = rows[:500] > 0, queries > 0
    index = Index.build(np.packbits(bits[:400], axis=1), metric="hamming", device=device)
    index.add(np.packbits(bits[400:], axis=1), np.arange(400, 500))
    index = pickle.loads(pickle.dumps(index))
    apart = (asked[:, None] != bits).sum(axis=2)
    found = index.search(np.packbits(asked, axis=1), k=7, plan="exact")
    assert (found.distances == np.sort(apart)[:, :7]).all()
    assert (np.take_along_axis(apart, found.ids.astype(int), axis=1) == found.distances).all()

    info = index.info()
    assert (info.metric, info.element, info.dim) == ("hamming", "u8", bits.shape[1] // 8)
    assert (index.get([3])[0] == np.packbits(bits[3])).all()
    with pytest.raises(InvalidInputError, match="packed in u8"):
        Index.build(rows, metric="hamming", device=device)


def test_bf16_keeps_the_range_of_floats_and_rounds_to_even(device):
    index = Index.build([[1e12, 257], [-1e-20, 259]], dtype="bf16", device=device)
    assert index.info().element == "bf16"
    stored = np.array(index.get([0, 1]))
    assert stored[:, 1].tolist() == [256, 260]
    assert stored[:, 0] == pytest.approx([1e12, -1e-20], rel=2**-8, abs=0)
    assert index.search([0, 259], k=1).distances == 1
