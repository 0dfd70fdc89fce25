"""A part of a buffer: indexing it, and the checks on reading and writing it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ._errors import fail, place
from ._index import ALL, Grid, Index, Mask, Shape, align, common_shape, span
from ._trace import ON_CHIP, UNWRITTEN, Buffer, current

PARTITIONS = 128
V = TypeVar("V", bound="View")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class View:
    buffer: Buffer
    address: Index
    blocks: int = 0  # How many axes come before the partitions.
    # Each index that may leave its dimension, with that dimension's number and size.
    overruns: tuple[tuple[Index, int, int], ...] = ()
    made_under: Mask = ALL

    @property
    def shape(self) -> Shape:
        return self.address.shape

    @property
    def is_on_chip(self) -> bool:
        return self.buffer.memory in ON_CHIP

    @property
    def is_contiguous(self) -> bool:
        return not self.overruns and self.address.steps == Index.row_major(self.shape).steps

    def at(self: V, positions: Sequence[Index], shape: Shape, blocks: int = 0) -> V:
        def move(index: Index) -> Index:
            return index.substitute(positions, shape)

        limits = [(move(index), k, size) for index, k, size in self.overruns]
        for k, (position, size) in enumerate(zip(positions, self.shape)):
            limits.append((Index(0, (1,)).substitute([position], shape), k, size))
        overruns = [(i, k, n) for i, k, n in limits if i.extremes()[0] < 0 or i.extremes()[1] >= n]
        mask = self.made_under.map(move)
        return type(self)(self.buffer, move(self.address), blocks, tuple(overruns), mask)

    def fit(self: V, shape: Shape) -> V:
        return self if shape == self.shape else self.at(align(self.shape, shape), shape)

    def as_tile(self: V) -> V:
        """As an instruction takes it: partitions first, and at least one free axis."""
        if self.blocks:
            fail(f"a tile's first dimension must be its partitions; index {self.shape} first")
        if self.shape and self.shape[0] > PARTITIONS:
            fail(f"a tile has at most {PARTITIONS} partitions, and this has {self.shape[0]}")
        return self.fit((*self.shape, 1, 1)[:2]) if len(self.shape) < 2 else self

    def __getitem__(self: V, key: Any) -> V:
        keys = list(key) if isinstance(key, tuple) else [key]
        gap = next((k for k, each in enumerate(keys) if each is ...), None)
        missing = len(self.shape) - len(keys) + (gap is not None)
        if missing < 0:
            fail(f"{len(keys)} indices are too many for the shape {self.shape}")
        gap = len(keys) if gap is None else gap
        keys[gap : gap + 1] = [slice(None)] * missing
        if any(isinstance(each, Index) for each in keys):
            return self._gather(keys)
        spans = {k: span(s, self.shape[k]) for k, s in enumerate(keys) if isinstance(s, slice)}
        if self.is_on_chip and self.blocks not in spans:
            start = Index.of(keys[self.blocks]).start
            spans[self.blocks] = range(start, start + 1)
        kept = sorted(spans)
        axes = [spans[k] for k in kept] + [range(1)] * (self.is_on_chip and len(kept) < 2)
        grid = dict(zip(kept, Grid.of(axes)))
        positions = [grid[k] if k in grid else Index.of(each) for k, each in enumerate(keys)]
        self._check_partitions(positions)
        return self.at(positions, tuple(map(len, axes)), sum(k < self.blocks for k in kept))

    def _gather(self: V, keys: Sequence[Any]) -> V:
        if any(isinstance(each, slice) for each in keys):
            fail("slices cannot be mixed with indices from arange or mgrid")
        positions = [Index.of(each) for each in keys]
        if any(len(each.shape) == 1 for each in positions):
            fail("an arange needs two dimensions to index with, as in arange(n)[:, None]")
        shape = common_shape(*positions)
        for k, each in enumerate(positions if self.is_on_chip else ()):
            steps = (0,) * (len(shape) - len(each.steps)) + each.steps
            if any(steps[1:]) if k == self.blocks else k > self.blocks and steps[0]:
                fail("the partitions of a tile must be indexed along the first axis, and only they")
        self._check_partitions(positions)
        return self.at(positions, shape)

    def _check_partitions(self, positions: Sequence[Index]) -> None:
        if self.is_on_chip and not set(positions[self.blocks].steps) <= {0, 1}:
            fail("the partitions of a tile must be consecutive, and in ascending order")

    def _check_bounds(self, active: Any) -> None:
        if not current().owns(self.buffer):
            fail(f"{self.buffer.label} belongs to another call or program")
        for index, dimension, size in self.overruns:
            used = np.broadcast_to(index.values(), self.shape)[active]
            if used.size and (used.min() < 0 or used.max() >= size):
                fail(
                    f"out of bounds: dimension {dimension} of {self.buffer.label} has {size} "
                    f"elements, and indices {used.min()} to {used.max()} are not masked"
                )

    def _addresses(self) -> Any:
        return np.broadcast_to(self.address.values(), self.shape)

    def _cells(self, array: Any) -> Any:
        """Its part of an array that has a cell for each element of the buffer."""
        if self.overruns:
            return array.take(self._addresses(), mode="clip")
        strides = [step * array.itemsize for step in self.address.steps]
        return as_strided(array[self.address.start :], self.shape, strides)

    def _set_cells(self, array: Any, values: Any, active: Any) -> None:
        if self.overruns:
            array[self._addresses()[active]] = np.broadcast_to(values, self.shape)[active]
        else:
            np.copyto(self._cells(array), values, where=active, casting="unsafe")

    def _check_programs(self, verb: str, active: Any) -> None:
        if self.buffer.writers is not None:
            writers, program = self._cells(self.buffer.writers)[active], current().program
            others = writers[(writers >= 0) & (writers != program)]
            if others.size:
                fail(
                    f"program {program} {verb} elements of {self.buffer.label} that program "
                    f"{others[0]} writes, and programs run in no order"
                )

    def _repeats_elements(self, active: Any) -> bool:
        reach = 0
        for step, size in sorted(zip(map(abs, self.address.steps), self.shape)):
            if size > 1 and step <= reach:
                return bool(np.unique(self._addresses()[active]).size < active.sum())
            reach += step * (size - 1)
        return False

    def read(self, active: Any) -> Any:
        """Gives, for each element, 0 or why it is undefined. That is a fault once it is stored."""
        self._check_bounds(active)
        self._check_programs("reads", active)
        if self.buffer.causes is None:
            return np.broadcast_to(np.uint16(0), self.shape)
        if not self.buffer.writes and active.any():
            fail(f"{self.buffer.label} is read before it is written")
        causes = self._cells(self.buffer.causes)
        if causes.max() == UNWRITTEN:
            cause = current().cause(f"{place()} reads {self.buffer.label} before it is written")
            causes = np.where(causes == UNWRITTEN, np.uint16(cause), causes)
        return causes * active

    def write(self, causes: Any, active: Any) -> None:
        if self.buffer.array is not None:
            fail(f"the argument {self.buffer.label} cannot be changed; return a new tensor")
        self._check_bounds(active)
        self._check_programs("writes", active)
        if self._repeats_elements(active):
            fail(f"several values are written to one element of {self.buffer.label}")
        if not self.is_on_chip and np.any(causes):
            count, why = np.count_nonzero(causes), list(current().causes)[causes.max()]
            fail(f"{count} of {math.prod(self.shape)} values to store are undefined: {why}")
        self._set_cells(self.buffer.causes, causes, active)
        if self.buffer.writers is not None:
            self._set_cells(self.buffer.writers, current().program, active)
        self.buffer.writes += 1
