"""Feeds a builder: with one array, or with batches."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from . import _native
from ._arrays import IdsLike, RowsLike, as_ids, as_rows
from ._errors import InvalidInputError
from ._gpu_rows import GpuRows, gpu_rows

Batches: TypeAlias = Iterable[RowsLike] | Iterable[tuple[RowsLike, IdsLike]]

_ARRAY_SIGNS = ("__array__", "__array_interface__", "__cuda_array_interface__", "__dlpack__", "shape")


def build(builder: _native.Builder, vectors: Any, ids: IdsLike | None) -> _native.Index:
    all_ids = None if ids is None else as_ids(ids)
    in_batches = _is_batches(vectors)
    backend, done = builder.backend(), 0
    for batch in vectors if in_batches else [vectors]:
        is_pair = in_batches and isinstance(batch, tuple | list) and len(batch) == 2 and _rank(batch[0]) == 2
        if is_pair and all_ids is not None:
            raise InvalidInputError("the batches have ids of their own: leave out `ids`")
        array = batch[0] if is_pair else batch
        name = f"vectors from row {done} on" if in_batches else "vectors"
        rows = gpu_rows(array, backend) or _on_host(array, name)
        end = done + rows.shape[0]
        batch_ids = as_ids(batch[1]) if is_pair else all_ids
        if not in_batches:
            builder.expect_rows(end)
        elif all_ids is not None:
            if len(all_ids) < end:
                raise InvalidInputError(f"there are {len(all_ids)} ids for {end} rows or more")
            batch_ids = all_ids[done:end]
        if isinstance(rows, GpuRows):
            builder.add_from_device(rows, batch_ids)
        else:
            builder.add(rows, batch_ids)
        done = end
        # The next batch may need this one's memory.
        del batch, array, rows
    if all_ids is not None and len(all_ids) != done:
        raise InvalidInputError(f"there are {len(all_ids)} ids for {done} rows")
    return builder.finish()


def _on_host(array: Any, name: str) -> Any:
    rows, lone = as_rows(array, name)
    if lone:
        raise InvalidInputError(f"the {name} have shape {rows.shape[1:]}, but must be (rows, dim)")
    return rows


def _is_array(value: object) -> bool:
    # On the type, since reading such a property may be work, or an error.
    return any(hasattr(type(value), sign) or sign in getattr(value, "__dict__", ()) for sign in _ARRAY_SIGNS)


def _is_batches(vectors: Any) -> bool:
    if _is_array(vectors) or isinstance(vectors, str | bytes) or not isinstance(vectors, Iterable):
        return False
    return not isinstance(vectors, Sequence) or _rank(vectors) > 2


def _rank(value: Any) -> int:
    """How many axes it has, going by its first items. An array that does not say is taken for a matrix."""
    if _is_array(value):
        return len(value.shape) if hasattr(value, "shape") else 2
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return 1 + (_rank(value[0]) if value else 0)
    return 0
