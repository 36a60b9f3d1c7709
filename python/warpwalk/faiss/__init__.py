"""FAISS's calls on a flat index, answered by warpwalk. It does not need FAISS.

>>> import warpwalk.faiss as faiss
>>> index = faiss.Index(2, faiss.METRIC_INNER_PRODUCT)
>>> index.add([[1, 0], [3, 0]])
>>> D, I = index.search([[1, 1]], 3)
>>> I.tolist()
[[1, 0, -1]]
"""

from ._arrays import normalize_L2, swig_ptr
from ._errors import CallError, ReadError
from ._files import read_index, write_index
from ._index import (
    METRIC_INNER_PRODUCT,
    METRIC_L2,
    Index,
    IndexFlat,
    IndexFlatIP,
    IndexFlatL2,
    IndexIDMap,
    IndexIDMap2,
)
from ._selectors import (
    IDSelector,
    IDSelectorAll,
    IDSelectorAnd,
    IDSelectorArray,
    IDSelectorBatch,
    IDSelectorBitmap,
    IDSelectorNot,
    IDSelectorOr,
    IDSelectorRange,
    IDSelectorXOr,
    SearchParameters,
)

__all__ = [
    "METRIC_INNER_PRODUCT",
    "METRIC_L2",
    "CallError",
    "IDSelector",
    "IDSelectorAll",
    "IDSelectorAnd",
    "IDSelectorArray",
    "IDSelectorBatch",
    "IDSelectorBitmap",
    "IDSelectorNot",
    "IDSelectorOr",
    "IDSelectorRange",
    "IDSelectorXOr",
    "Index",
    "IndexFlat",
    "IndexFlatIP",
    "IndexFlatL2",
    "IndexIDMap",
    "IndexIDMap2",
    "ReadError",
    "SearchParameters",
    "normalize_L2",
    "read_index",
    "swig_ptr",
    "write_index",
]
