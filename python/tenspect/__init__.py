"""Capture, read and check tensors. The work is done by Tenspect's C library."""

from ._capture import Capture, OpenOp, Stopped, allocate, capture, capturing, finish, memory, op
from ._capture import release, step
from ._decorator import record
from ._library import Error
from ._pipeline import Finding, Result, check, diff, run
from ._reading import Memory, Op, Source, Tensor, open
from ._structure import Opaque

__all__ = [
    "Capture",
    "Error",
    "Finding",
    "Memory",
    "Op",
    "Opaque",
    "OpenOp",
    "Result",
    "Source",
    "Stopped",
    "Tensor",
    "allocate",
    "capture",
    "capturing",
    "check",
    "diff",
    "finish",
    "memory",
    "op",
    "open",
    "record",
    "release",
    "run",
    "step",
]


def __getattr__(name: str) -> object:
    # On demand, since it imports PyTorch.
    if name == "torch":
        import importlib

        return importlib.import_module(".torch", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
