"""FAISS's ways to name a set of ids, for a search or a removal."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ._arrays import Int64s, as_int64s
from ._errors import CallError

Mask = NDArray[np.bool_]


class Selector(Protocol):
    """One of this module's selectors, or one of FAISS's own."""

    def is_member(self, id: int, /) -> bool: ...


@dataclass
class SearchParameters:
    """A search returns only the rows that `sel` selects."""

    sel: Selector | None = None


def selected(selector: Selector, ids: Int64s) -> Mask:
    if isinstance(selector, IDSelector):
        return selector._mask(ids)
    if not hasattr(selector, "is_member"):
        raise CallError(f"a {type(selector).__name__} is no IDSelector: wrap ids in IDSelectorBatch")
    return np.fromiter(map(selector.is_member, ids.tolist()), np.bool_, len(ids))


class IDSelector:
    """The ids at which `mask`, a function of an array of ids, is true."""

    def __init__(self, mask: Callable[[Int64s], Mask]) -> None:
        self._mask = mask

    def is_member(self, id: int) -> bool:
        return bool(self._mask(as_int64s([id]))[0])


class IDSelectorAll(IDSelector):
    def __init__(self) -> None:
        super().__init__(lambda ids: np.ones(len(ids), np.bool_))


class IDSelectorRange(IDSelector):
    """The ids from `imin` up to, but without, `imax`."""

    def __init__(self, imin: int, imax: int, assume_sorted: bool = False) -> None:
        super().__init__(lambda ids: (imin <= ids) & (ids < imax))


class IDSelectorBatch(IDSelector):
    """The ids in an array, given as `(ids)` or `(n, ids)`."""

    def __init__(self, *given: Any) -> None:
        members = as_int64s(_array(*given))
        super().__init__(lambda ids: np.isin(ids, members))


IDSelectorArray = IDSelectorBatch


class IDSelectorBitmap(IDSelector):
    """The ids whose bits are set, lowest bit first, in uint8s given as `(bitmap)` or `(n, bitmap)`."""

    def __init__(self, *given: Any) -> None:
        bitmap = np.asarray(_array(*given))
        if bitmap.dtype != np.uint8 or bitmap.ndim != 1:
            raise CallError('a bitmap is an array of uint8, as np.packbits(mask, bitorder="little") gives')

        # As in FAISS, later changes to the caller's bitmap count.
        def mask(ids: Int64s) -> Mask:
            chosen = (ids >= 0) & (ids < 8 * len(bitmap))
            inside = ids[chosen]
            chosen[chosen.nonzero()] = bitmap[inside >> 3] >> (inside & 7) & 1
            return chosen

        super().__init__(mask)


class IDSelectorNot(IDSelector):
    def __init__(self, sel: Selector) -> None:
        super().__init__(lambda ids: ~selected(sel, ids))


class IDSelectorAnd(IDSelector):
    def __init__(self, lhs: Selector, rhs: Selector) -> None:
        super().__init__(lambda ids: selected(lhs, ids) & selected(rhs, ids))


class IDSelectorOr(IDSelector):
    def __init__(self, lhs: Selector, rhs: Selector) -> None:
        super().__init__(lambda ids: selected(lhs, ids) | selected(rhs, ids))


class IDSelectorXOr(IDSelector):
    def __init__(self, lhs: Selector, rhs: Selector) -> None:
        super().__init__(lambda ids: selected(lhs, ids) ^ selected(rhs, ids))


def _array(first: Any, array: Any = None) -> Any:
    return first if array is None else array[:first]
