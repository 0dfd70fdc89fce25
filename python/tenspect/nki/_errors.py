"""Errors that name the kernel's own line."""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import NoReturn

from .._library import Error

FOLDER = os.path.dirname(__file__) + os.sep


class Unsupported(Error, AttributeError):
    """A name of Neuron's that is not offered. `hasattr` still works."""


def caller() -> tuple[str, int]:
    frame: FrameType = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(FOLDER):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def place() -> str:
    return "{}:{}".format(*caller())


def fail(message: str) -> NoReturn:
    raise Error(f"{place()}: {message}")


def unsupported(what: str) -> NoReturn:
    raise Unsupported(f"{place()}: {what} is not supported by tenspect.nki")
