"""References for operators that have no CPU kernel in a wide type, or several right answers."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from ._operators import Operator
from ._registry import written

torch: Any = importlib.import_module("torch")

# Random ops whose outputs show what was drawn, so that the rest of their work can be judged.
GIVEN_DRAWS = {"native_dropout"}


def find(operator: Operator) -> Callable[..., Any] | None:
    name = operator.type.decode()
    return written.get(name) or written.get(name.rpartition(".")[0])


def with_draws(operator: Operator, actual: dict[bytes, Any]) -> Callable[..., Any] | None:
    def dropout(input: Any, p: float, train: bool | None) -> Any:
        mask = actual[b"out1"].cpu()
        return (input * mask * (1 / (1 - p) if p < 1 else 0) if train is not False else input), mask

    return dropout if operator.name in GIVEN_DRAWS else None


def settle_choices(
    operator: Operator, values: dict[str, Any], results: dict[bytes, Any], actual: dict[bytes, Any]
) -> dict[bytes, Any]:
    """Where several answers are right, gives the one that the device has chosen."""
    return results
