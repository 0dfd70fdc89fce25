"""Indices, which are affine in a tile's axes, and the masks that comparing them gives."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from ._errors import fail, unsupported

Shape = tuple[int, ...]


def whole(number: Any) -> int:
    if not isinstance(number, numbers.Integral) or isinstance(number, bool):
        unsupported(f"an index or a size of the type {type(number).__name__}")
    return int(number)


def broadcast(*shapes: Shape) -> Shape:
    try:
        return tuple(np.broadcast_shapes(*shapes))
    except ValueError:
        fail(f"the shapes {' and '.join(map(str, shapes))} do not broadcast")


def common_shape(*indices: Index) -> Shape:
    shape = broadcast(*(each.shape for each in indices))
    # Its first axis would move here, and still mean the partitions in a mask.
    if any(1 < len(each.shape) < len(shape) and each.steps[0] for each in indices):
        unsupported("mixing indices that differ in their number of dimensions")
    return shape


@dataclasses.dataclass(frozen=True, eq=False)
class Index:
    """`start`, plus each axis's position times its step. An axis of one element has the step 0."""

    start: int
    steps: Shape = ()
    shape: Shape = ()
    __array_ufunc__ = None

    @staticmethod
    def of(value: Any) -> Index:
        return value if isinstance(value, Index) else Index(whole(value))

    @staticmethod
    def axis(axis: int, shape: Shape) -> Index:
        return Index(0, tuple(int(k == axis and n > 1) for k, n in enumerate(shape)), shape)

    @staticmethod
    def row_major(shape: Shape, start: int = 0) -> Index:
        steps = [int(np.prod(shape[k + 1 :])) * (n > 1) for k, n in enumerate(shape)]
        return Index(start, tuple(steps), shape)

    def substitute(self, positions: Sequence[Index], shape: Shape) -> Index:
        """Its values at `positions`, of which there is one for each axis."""
        start, steps = self.start, [0] * len(shape)
        for step, position in zip(self.steps, positions):
            start += step * position.start
            for k, inner in enumerate(position.steps, len(shape) - len(position.steps)):
                steps[k] += step * inner
        return Index(start, tuple(steps), shape)

    def extremes(self) -> tuple[int, int]:
        spans = [step * (n - 1) for step, n in zip(self.steps, self.shape)]
        low, high = sum(min(span, 0) for span in spans), sum(max(span, 0) for span in spans)
        return self.start + low, self.start + high

    def values(self) -> Any:
        """An array that broadcasts to its shape."""
        axes = np.indices(self.shape, sparse=True)
        return np.asarray(self.start + sum(n * axis for n, axis in zip(self.steps, axes) if n))

    def __getitem__(self, key: Any) -> Index:
        keys = key if isinstance(key, tuple) else (key,)
        if [each for each in keys if each is not None] != [slice(None)] * len(self.shape):
            unsupported("indexing an index with anything but None and one `:` for each axis")
        old = zip(self.steps, self.shape)
        steps, shape = zip(*((0, 1) if each is None else next(old) for each in keys))
        return Index(self.start, steps, shape)

    def __add__(self, other: Any) -> Index:
        other = Index.of(other)
        return Index(0, (1, 1)).substitute((self, other), common_shape(self, other))

    def __mul__(self, factor: Any) -> Index:
        return Index(0, (whole(factor),)).substitute((self,), self.shape)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Index:
        return self * -1

    def __sub__(self, other: Any) -> Index:
        return self + -Index.of(other)

    def __rsub__(self, other: Any) -> Index:
        return Index.of(other) - self

    def __ge__(self, other: Any) -> Mask:
        return Mask(((self - other,),))

    def __le__(self, other: Any) -> Mask:
        return Index.of(other) >= self

    def __gt__(self, other: Any) -> Mask:
        return self >= Index.of(other) + 1

    def __lt__(self, other: Any) -> Mask:
        return Index.of(other) > self

    def __eq__(self, other: Any) -> Any:
        return (self >= other) & (self <= other)

    def __ne__(self, other: Any) -> Any:
        return (self > other) | (self < other)

    def __bool__(self) -> NoReturn:
        unsupported("control flow that depends on an index")


def align(source: Shape, target: Shape) -> list[Index]:
    """The positions that broadcast one tile to another. Partitions always meet partitions."""
    places = {k: k for k in range(len(source))}
    if len(source) != len(target):
        own, other = ([k for k, n in enumerate(each) if k and n > 1] for each in (source, target))
        places = {0: 0, **(dict(zip(own, other)) if len(own) == len(other) else {})}
    if any(n > 1 and (k not in places or n != target[places[k]]) for k, n in enumerate(source)):
        fail(f"the shape {source} does not broadcast to {target}")
    return [Index.axis(places[k], target) if n > 1 else Index(0) for k, n in enumerate(source)]


@dataclasses.dataclass(frozen=True, eq=False)
class Mask:
    """True where, in any one of the clauses, no index is negative."""

    clauses: tuple[tuple[Index, ...], ...]
    __array_ufunc__ = None

    @staticmethod
    def of(value: Any) -> Mask:
        if value is None or isinstance(value, (bool, np.bool_)):
            return ALL if value is None or value else Mask(())
        if not isinstance(value, Mask):
            unsupported(f"a mask of the type {type(value).__name__}")
        return value

    def map(self, change: Callable[[Index], Index]) -> Mask:
        if self is ALL:
            return self
        return Mask(tuple(tuple(map(change, clause)) for clause in self.clauses))

    def fit(self, shape: Shape) -> Mask:
        def fit_index(index: Index) -> Index:
            if len(index.shape) == 1:
                unsupported("a mask from an arange of one dimension")
            varying = tuple(n if step else 1 for step, n in zip(index.steps, index.shape))
            return index.substitute(align(varying, shape), shape)

        return self.map(fit_index)

    def varies(self, axes: Sequence[int]) -> bool:
        return any(index.steps[k] for clause in self.clauses for index in clause for k in axes)

    def values(self, shape: Shape) -> Any:
        result: Any = False
        for clause in self.clauses:
            holds: Any = True
            for index in clause:
                holds = holds & (index.values() >= 0)
            result = result | holds
        return np.broadcast_to(result, shape)

    def __and__(self, other: Any) -> Mask:
        return Mask(tuple(a + b for a in self.clauses for b in Mask.of(other).clauses))

    def __or__(self, other: Any) -> Mask:
        return Mask(self.clauses + Mask.of(other).clauses)

    __rand__, __ror__ = __and__, __or__

    def __bool__(self) -> NoReturn:
        unsupported("control flow that depends on a mask (join masks with & and |)")


ALL = Mask(((),))


def span(part: slice, size: int | None = None) -> range:
    """Unlike NumPy's, a slice neither wraps nor stops at the end: that is out of bounds."""
    given = zip((part.start, part.stop, part.step), (0, size, 1))
    start, stop, step = (whole(default if n is None else n) for n, default in given)
    if step < 1 or stop <= start:
        unsupported(f"the empty or reversed slice {start}:{stop}:{step}")
    return range(start, stop, step)


class Grid(tuple[Index, ...]):
    """What `mgrid` gives: an index for each axis."""

    p, x, y, z = (property(lambda grid, k=k: grid[k]) for k in range(4))  # type: ignore[misc]

    @staticmethod
    def of(spans: Sequence[range]) -> Grid:
        shape = tuple(map(len, spans))
        return Grid(Index.axis(k, shape) * each.step + each.start for k, each in enumerate(spans))
