"""Notices that an operator has changed an input which it may only read."""

from __future__ import annotations

import ctypes as C
import functools
import importlib
import math
from typing import Any

torch: Any = importlib.import_module("torch")

# Of a larger input only a lattice is watched, since a copy would cost more than the op.
MOST_ELEMENTS = 1 << 10


class Watch:
    """Made before the op runs."""

    def __init__(self, tensor: Any) -> None:
        self.tensor, self._lattice = tensor, _lattice_of(tensor.shape)
        self._part = tensor.detach()[self._lattice] if self._lattice else tensor.detach()
        self._before = self._sample()

    def _sample(self) -> Any:
        return self._part.to("cpu", memory_format=torch.contiguous_format, copy=True)

    def original(self) -> Any:
        """On the CPU, with the watched elements as they were. None if they still are."""
        if _bytes_of(self._sample()) == _bytes_of(self._before):
            return None
        whole = self.tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        whole[self._lattice] = self._before
        return whole


def _bytes_of(tensor: Any) -> bytes:
    return C.string_at(tensor.data_ptr(), tensor.nbytes)


@functools.lru_cache(maxsize=1 << 12)
def _lattice_of(shape: Any) -> tuple[slice, ...]:
    """It takes in the last element, where a tile's tail is."""
    if shape.numel() <= MOST_ELEMENTS:
        return ()
    counts, steps = list(shape), [1] * len(shape)
    while math.prod(counts) > MOST_ELEMENTS:
        dim = counts.index(max(counts))
        steps[dim] = 2 * steps[dim] + 1
        counts[dim] = -(-shape[dim] // steps[dim])
    return tuple(slice((size - 1) % step, None, step) for size, step in zip(shape, steps))
