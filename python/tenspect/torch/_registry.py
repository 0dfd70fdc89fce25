"""The functions that operators are judged by, in place of their own CPU kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

Nudge = Callable[
    [Any], Any
]  # Moves a tensor by a rounding in a nudged draw, and else gives it back.

written: dict[str, Callable[..., Any]] = {}


class NoReference(Exception):
    pass


def reference(op: Any) -> Callable[[Function], Function]:
    """Makes a function what `tenspect verify` judges an operator by.

    `op` is an operator, or a name such as "mylib::rms_norm". The function takes the operator's
    arguments, with tensors on the CPU in float32 or float64, and does what the operator should.
    """
    name = op if isinstance(op, str) else str(getattr(op, "_opoverload", op))

    def register(function: Function) -> Function:
        written[name.replace("::", ".").removesuffix(".default")] = function
        return function

    return register
