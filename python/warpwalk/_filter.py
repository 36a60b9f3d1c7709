"""Which rows a search may return."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from . import _native
from ._arrays import IdsLike, as_ids
from ._attributes import Value, as_value
from ._errors import InvalidInputError, allocating
from ._libraries import to_host

_Step = tuple[Any, ...]


class Filter:
    """Limits a search to some rows. Make one with `allow`, `deny` or `col`, and join them with `&`, `|` and `~`.

    It works with any index. Ids that an index lacks are ignored.
    """

    @allocating
    def __init__(self, ids: IdsLike, allow: bool) -> None:
        # Copied because the caller may change the array.
        own = as_ids(ids).copy()
        self._native = _native.Filter(own, allow)
        # How it was made, operands first. A pickle holds these.
        self._steps: tuple[_Step, ...] = (("ids", own, allow),)

    @classmethod
    def allow(cls, ids: IdsLike) -> Filter:
        """Only these rows may be returned. With no ids, a search has no hits."""
        return cls(ids, True)

    @classmethod
    def deny(cls, ids: IdsLike) -> Filter:
        """Any row but these may be returned."""
        return cls(ids, False)

    def __and__(self, other: Filter) -> Filter:
        return _made(self._native & _checked(other)._native, (*self._steps, *other._steps, ("&",)))

    def __or__(self, other: Filter) -> Filter:
        return _made(self._native | _checked(other)._native, (*self._steps, *other._steps, ("|",)))

    def __invert__(self) -> Filter:
        return _made(~self._native, (*self._steps, ("~",)))

    def __bool__(self) -> bool:
        # Python would keep only one side of `a and b`, or of `1 < col("x") < 5`.
        if any(step[0] in ("test", "isin") for step in self._steps):
            raise InvalidInputError(
                "join filters with &, | and ~, not with and, or, not or a chain of comparisons"
            )
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return _replay, (self._steps,)

    def __repr__(self) -> str:
        texts: list[str] = []
        for kind, *given in self._steps:
            if kind == "ids":
                texts.append(f"Filter.{'allow' if given[1] else 'deny'}(<{len(given[0])} ids>)")
            elif kind == "isin":
                texts.append(f"col({given[0]!r}).isin(<{len(given[1])} values>)")
            elif kind == "test":
                form = "col({!r}).{}({!r})" if given[1] == "contains" else "(col({!r}) {} {!r})"
                texts.append(form.format(*given))
            else:
                last = texts.pop()
                texts.append(f"~{last}" if kind == "~" else f"({texts.pop()} {kind} {last})")
        return texts[0]


class Column:
    """An attribute, as `col` names it. Comparing it with a number or a string gives a `Filter`."""

    # So that NumPy leaves `np.int64(5) < col("x")` to this class.
    __array_ufunc__ = None

    def __init__(self, name: str) -> None:
        self._name = name

    def __eq__(self, value: Value) -> Filter:  # type: ignore[override]
        return self._test("==", value)

    def __ne__(self, value: Value) -> Filter:  # type: ignore[override]
        return self._test("!=", value)

    def __lt__(self, value: float) -> Filter:
        return self._test("<", value)

    def __le__(self, value: float) -> Filter:
        return self._test("<=", value)

    def __gt__(self, value: float) -> Filter:
        return self._test(">", value)

    def __ge__(self, value: float) -> Filter:
        return self._test(">=", value)

    def contains(self, tag: str) -> Filter:
        """The rows that have `tag` among their tags."""
        return self._test("contains", tag)

    def isin(self, values: Iterable[Value]) -> Filter:
        """The rows whose number or string is one of `values`."""
        given = to_host(values)
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise InvalidInputError(f"isin takes a list of values for attribute {self._name!r}")
        own = [as_value(self._name, value) for value in given]
        return _made(_native.Filter.isin(self._name, own), (("isin", self._name, own),))

    def _test(self, operator: str, value: Value) -> Filter:
        given = (self._name, operator, as_value(self._name, value))
        return _made(_native.Filter.test(*given), (("test", *given),))

    def __repr__(self) -> str:
        return f"col({self._name!r})"


def col(name: str) -> Column:
    """Names an attribute, to filter by: `(col("tenant") == "acme") & (col("time") >= 100)`."""
    return Column(name)


def _made(native: _native.Filter, steps: tuple[_Step, ...]) -> Filter:
    made = Filter.__new__(Filter)
    made._native, made._steps = native, steps
    return made


def _checked(other: object) -> Filter:
    if not isinstance(other, Filter):
        raise InvalidInputError(
            f"a filter cannot be joined with {other!r}: put each comparison in parentheses"
        )
    return other


def _replay(steps: tuple[_Step, ...]) -> Filter:
    stack: list[_native.Filter] = []
    for kind, *given in steps:
        if kind == "~":
            stack.append(~stack.pop())
        elif kind in ("&", "|"):
            last = stack.pop()
            stack.append(stack.pop() & last if kind == "&" else stack.pop() | last)
        else:
            stack.append((_native.Filter if kind == "ids" else getattr(_native.Filter, kind))(*given))
    return _made(stack[0], steps)
