"""Sets of ids that a search may or may not return."""

from __future__ import annotations

from typing import Any

from . import _native
from ._arrays import IdsLike, as_ids
from ._errors import allocating


class Filter:
    """Limits a search to some rows. Make one with `allow` or `deny`, and reuse it with any index.

    Ids that an index lacks are ignored.
    """

    @allocating
    def __init__(self, ids: IdsLike, allow: bool) -> None:
        # Kept for pickling, and copied because the caller may change the array.
        self._ids, self._allow = as_ids(ids).copy(), allow
        self._native = _native.Filter(self._ids, allow)

    @classmethod
    def allow(cls, ids: IdsLike) -> Filter:
        """Only these rows may be returned. With no ids, a search has no hits."""
        return cls(ids, True)

    @classmethod
    def deny(cls, ids: IdsLike) -> Filter:
        """Any row but these may be returned."""
        return cls(ids, False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Filter, (self._ids, self._allow)

    def __repr__(self) -> str:
        return f"Filter.{'allow' if self._allow else 'deny'}(<{len(self._ids)} ids>)"
