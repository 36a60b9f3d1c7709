"""Errors that a program written for FAISS catches, as the `RuntimeError` that FAISS raises."""

from .._errors import Error, InvalidInputError


class CallError(InvalidInputError, RuntimeError):
    """The index cannot take this call, or has no such row."""


class ReadError(Error, RuntimeError):
    """`read_index` cannot open a file. Its `__cause__` is the error that was met."""
