"""The self-test's kernels; cpu.c says what each must do."""

from typing import Any

import numpy as np


def copy(x: Any, y: Any, n: int) -> None:
    y.reshape(-1)[:n] = x.reshape(-1)[:n]


def scalars(*values: float) -> Any:
    return np.array([int(value) for value in values])


def positions(width: int, height: int, depth: int) -> Any:
    layer, row, column = np.indices((depth, height, width))
    return column + row * 100 + layer * 10000


def add(x: Any, y: Any, n: int) -> None:
    y += x


def mirror(n: int) -> Any:
    return np.arange(n) ^ 63


def constant_value(n: int) -> Any:
    return np.full(n, globals().get("VALUE", 0))


def shifted(y: Any, n: int, shift: int) -> None:
    """NumPy checks every index, so it takes a made-up view to leave the tensor."""
    start = y if shift > 0 else y[::-1]
    np.lib.stride_tricks.as_strided(start, (n + 1,))[1:] = np.arange(n)
