"""Feeds a builder: with one array, or with batches."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from . import _native
from ._arrays import IdsLike, RowsLike, as_ids, as_rows
from ._attributes import AttributesLike, Values, as_attributes
from ._errors import InvalidInputError
from ._gpu_rows import GpuRows, gpu_rows

Batches: TypeAlias = (
    Iterable[RowsLike]
    | Iterable[tuple[RowsLike, IdsLike]]
    | Iterable[tuple[RowsLike, IdsLike | None, AttributesLike]]
)

_ARRAY_SIGNS = ("__array__", "__array_interface__", "__cuda_array_interface__", "__dlpack__", "shape")


def build(
    builder: _native.Builder, vectors: Any, ids: IdsLike | None, attributes: AttributesLike | None
) -> _native.Index:
    all_ids = None if ids is None else as_ids(ids)
    in_batches = _is_batches(vectors)
    all_columns = as_attributes(attributes, None) if in_batches else []
    backend, done = builder.backend(), 0
    for batch in vectors if in_batches else [vectors]:
        array, own_ids, own_attributes = _parts(batch) if in_batches else (batch, None, attributes)
        for own, whole, noun in ((own_ids, ids, "ids"), (own_attributes, all_columns or None, "attributes")):
            if own is not None and whole is not None:
                raise InvalidInputError(f"the batches have {noun} of their own: leave out `{noun}`")
        name = f"vectors from row {done} on" if in_batches else "vectors"
        rows = gpu_rows(array, backend) or _on_host(array, name)
        end = done + rows.shape[0]
        batch_ids = all_ids if own_ids is None else as_ids(own_ids)
        columns = as_attributes(own_attributes, rows.shape[0])
        if not in_batches:
            builder.expect_rows(end)
        else:
            _check_counts(all_ids, all_columns, end, is_all=False)
            batch_ids = batch_ids if all_ids is None else all_ids[done:end]
            columns += [column._replace(values=column.values[done:end]) for column in all_columns]
        if isinstance(rows, GpuRows):
            builder.add_from_device(rows, batch_ids, columns)
        else:
            builder.add(rows, batch_ids, columns)
        done = end
        # The next batch may need this one's memory.
        del batch, array, rows
    _check_counts(all_ids, all_columns, done, is_all=True)
    return builder.finish()


def _parts(batch: Any) -> tuple[Any, Any, Any]:
    """Its vectors, and its ids and attributes if it has them."""
    if isinstance(batch, tuple | list) and len(batch) in (2, 3) and _rank(batch[0]) == 2:
        return batch[0], batch[1], batch[2] if len(batch) == 3 else None
    return batch, None, None


def _check_counts(ids: Any, columns: list[Values], rows: int, is_all: bool) -> None:
    given = [(ids, "ids"), *((column.values, f"values of attribute {column.name!r}") for column in columns)]
    for values, noun in given:
        if values is not None and (len(values) < rows or (is_all and len(values) > rows)):
            raise InvalidInputError(
                f"there are {len(values)} {noun} for {rows} rows{'' if is_all else ' or more'}"
            )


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
