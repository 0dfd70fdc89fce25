"""Errors that name the kernel's own line."""

from __future__ import annotations

import contextlib
import os
import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import NoReturn

import numpy as np

from .._library import Error

LIBRARIES = tuple(os.path.dirname(file) + os.sep for file in (__file__, np.__file__))
LIBRARIES += ("<__array_function__ ",)  # In NumPy 1.


class Unsupported(Error, AttributeError):
    """A name of Neuron's that is not offered. `hasattr` still works."""


def caller() -> tuple[str, int]:
    frame: FrameType = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(LIBRARIES):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def place() -> str:
    return "{}:{}".format(*caller())


@contextlib.contextmanager
def naming_the_line() -> Iterator[None]:
    """For Python's own refusals, as of an operator, a keyword or an attribute that is not offered."""
    try:
        yield
    except (TypeError, AttributeError, LookupError, ValueError) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if not each.filename.startswith(LIBRARIES)]
        # What a kernel raises itself is for its caller to catch.
        is_ours = isinstance(error, (TypeError, AttributeError)) or own[-1:] != frames[-1:]
        if isinstance(error, Error) or not own or not is_ours:
            raise
        raise Error(f"{own[-1].filename}:{own[-1].lineno}: {error}") from error


def fail(message: str) -> NoReturn:
    raise Error(f"{place()}: {message}")


def unsupported(what: str) -> NoReturn:
    raise Unsupported(f"{place()}: {what} is not supported by tenspect.nki")
