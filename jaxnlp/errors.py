"""Errors that a user can put right, and notices. The command line prints each as one line."""

import warnings
from collections.abc import Collection
from itertools import islice
from math import isfinite
from numbers import Integral, Real


class JaxnlpError(ValueError):
    """A mistake in the arguments or the data."""


class FileError(JaxnlpError):
    """A file that cannot be read or written as asked."""


class ModelError(FileError):
    """A model folder that is missing, damaged or too new."""


class NonFiniteError(JaxnlpError):
    """Training reached NaN or infinity at `step`, counted from 1."""

    def __init__(self, message: str, step: int = 0) -> None:
        super().__init__(message)
        self.step = step


class JaxnlpWarning(UserWarning):
    """Data was skipped, changed or not recognised."""


def notify(message: str) -> None:
    """Issues a `JaxnlpWarning`, which the command line prints as a note."""
    warnings.warn(message, JaxnlpWarning, stacklevel=3)


def option(name: str, value: object = ...) -> str:
    """Returns a keyword argument as a message should name it.

    The command line prints the flag of the same name in its place, so one message serves both.

    >>> print(option("header", False), option("sheet", "May"), option("text_column"))
    `header=False` `sheet='May'` `text_column=...`

    These become `--no-header`, `--sheet May` and `--text-column`. A list repeats the flag.
    """
    return f"`{name}={'...' if value is ... else repr(value)}`"


def some_of(items: Collection[object], most: int = 5) -> str:
    """Returns the first few items and a count of the rest, for a message.

    >>> some_of("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    texts = map(repr, islice(items, most))
    shown = ", ".join(text if len(text) <= 80 else f"{text[:30]}…{text[-45:]}" for text in texts)
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def require_count(name: str, value: object, minimum: int = 1, maximum: int | None = None) -> None:
    """Raises a `JaxnlpError` unless the value is a whole number within the bounds."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise JaxnlpError(f"{name} must be a whole number, {minimum} or more; got {value!r}")
    if maximum is not None and int(value) > maximum:
        raise JaxnlpError(f"{name} is {value}, past the limit of {maximum:,}")


def require_counts(**values: object) -> None:
    """Raises a `JaxnlpError` unless every value is a whole number, 1 or more."""
    for name, value in values.items():
        require_count(name, value)


def require_number(name: str, value: object, *, positive: bool = False) -> None:
    """Raises a `JaxnlpError` unless the value is finite and at least 0, or above 0 if positive."""
    number = float(value) if isinstance(value, Real) else float("nan")
    if not isfinite(number) or number < 0 or (positive and number == 0):
        bound = "above 0" if positive else "0 or more"
        raise JaxnlpError(f"{name} must be a finite number, {bound}; got {value!r}")


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raises a `JaxnlpError` unless the value is one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise JaxnlpError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
