"""The tensors that a kernel holds, and the shape and type of what it computes from them."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from . import _dtypes, _instructions
from ._errors import fail, place, unsupported
from ._index import ALL, Index, Mask, Shape, broadcast, whole
from ._instructions import COMPARISONS, dtype_of
from ._trace import current
from ._view import PARTITIONS, View

STATIONARY_COLUMNS, MOVING_COLUMNS = 128, 512


def _operator(name: str, is_reflected: bool = False) -> Callable[..., Any]:
    return lambda *operands: apply(name, operands[::-1] if is_reflected else operands)


def _operators(name: str) -> tuple[Callable[..., Any], ...]:
    def update(self: Tile, other: Any) -> Tile:
        assign(self, apply(name, [self, other], self.dtype, _mask_of(other, self.shape)))
        return self

    return _operator(name), _operator(name, is_reflected=True), update


class Tile(View):
    """A tensor in HBM or on chip, or a part of one."""

    __array_ufunc__ = None
    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("subtract")
    __mul__, __rmul__, __imul__ = _operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide")
    __pow__, __rpow__, __ipow__ = _operators("power")
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_operator, COMPARISONS)
    __neg__, __abs__ = _operator("negative"), _operator("abs")
    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))

    @property
    def dtype(self) -> Any:
        return _dtypes.named(self.buffer.dtype)

    def __setitem__(self, key: Any, value: Any) -> None:
        assign(self[key], value)

    def reshape(self, shape: Sequence[int]) -> Tile:
        new, fixed = tuple(map(whole, shape)), (self.blocks + 1) * self.is_on_chip
        if math.prod(new) != self.size or min(new) < 1 or new[:fixed] != self.shape[:fixed]:
            fail(f"the shape {self.shape} cannot become {new}")
        if not self.is_contiguous:
            unsupported("reshaping a part of a tensor that is not contiguous")
        return Tile(self.buffer, Index.row_major(new, self.address.start), self.blocks)

    def broadcast_to(self, shape: Sequence[int]) -> Tile:
        return on_chip(self).fit(tuple(map(whole, shape))).as_tile()

    def __bool__(self) -> NoReturn:
        unsupported("control flow that depends on a tensor's values")

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        unsupported("passing a tensor to NumPy")

    def __iter__(self) -> NoReturn:
        unsupported("iterating over a tensor")

    def __getattr__(self, name: str) -> Any:
        unsupported(f"a tensor's `{name}`")

    def __repr__(self) -> str:
        return f"<{self.buffer.dtype}{list(self.shape)} in {self.buffer.memory}>"


def allocate(shape: Shape, dtype: Any, memory: str, blocks: int = 0) -> Tile:
    if not 0 < math.prod(shape) < 2**31 or min(shape, default=1) < 1:
        unsupported(f"a tensor of the shape {shape}")
    buffer = current().allocate(shape, _dtypes.name_of(dtype), memory)
    return Tile(buffer, Index.row_major(shape), blocks)


def result(shape: Shape, dtype: Any, mask: Mask = ALL, memory: str = "sbuf") -> Tile:
    tile = allocate(shape, dtype, memory).as_tile()
    if mask is not ALL:
        tile.buffer.causes[:] = current().cause(f"the mask at {place()} leaves them out")
    return dataclasses.replace(tile, made_under=mask)


def on_chip(tile: Any) -> Tile:
    if not isinstance(tile, Tile) or not tile.is_on_chip:
        fail(f"a tile in SBUF or PSUM is needed, not {tile!r}; use nl.load and nl.store for HBM")
    return tile.as_tile()


def in_hbm(tensor: Any) -> Tile:
    if not isinstance(tensor, Tile) or tensor.is_on_chip:
        fail(f"a tensor in HBM is needed, not {tensor!r}")
    return tensor


def transposed(tile: Tile) -> Tile:
    if len(tile.shape) != 2:
        fail(f"only two dimensions can be transposed, not {tile.shape}")
    shape = tile.shape[::-1]
    return tile.at([Index.axis(1, shape), Index.axis(0, shape)], shape)


def copy(name: str, source: Tile, dtype: Any, mask: Mask) -> Tile:
    target = result(source.shape, source.dtype if dtype is None else dtype, mask)
    _instructions.elementwise(name, target, [source], mask)
    return target


def _mask_of(value: Any, shape: Shape) -> Mask:
    """Assigning a masked instruction's result changes only the elements that it computed."""
    if isinstance(value, Tile) and value.buffer.writes == 1:
        return value.fit(shape).made_under
    return ALL


def write(name: str, target: Tile, value: Any, mask: Mask) -> None:
    if isinstance(value, Tile):
        value = on_chip(value).fit(target.shape)
        if value.buffer is target.buffer:
            if vars(value.address) == vars(target.address):
                return  # As `tile[i] += x` ends.
            value = copy("copy", value, None, mask)
    elif isinstance(value, float) and value.is_integer() and dtype_of(target) not in _dtypes.FLOATS:
        value = int(value)
    _instructions.elementwise(name, target, [value], mask)


def assign(target: Tile, value: Any) -> None:
    if isinstance(value, Tile) or not target.blocks:
        target = on_chip(target)
    write("assign", target, value, _mask_of(value, target.shape))


def apply(name: str, given: Sequence[Any], dtype: Any = None, mask: Any = None) -> Tile:
    operands = [on_chip(each) if isinstance(each, Tile) else each for each in given]
    dtypes = [dtype_of(each) for each in operands][name == "where" :]
    shapes = [each.shape for each in operands if isinstance(each, Tile)] or [(1, 1)]
    rank = max(map(len, shapes))
    shape = broadcast(*(s if len(s) == rank else s[:1] + (1,) * (rank - 1) for s in shapes))
    if dtype is None:
        dtype = "bool" if name in COMPARISONS else _dtypes.promote(dtypes)
    target = result(shape, dtype, Mask.of(mask).fit(shape))
    _instructions.elementwise(name, target, operands, target.made_under)
    return target


def reduce(name: str, x: Tile, axis: Any, dtype: Any, mask: Any, keepdims: bool) -> Tile:
    x = on_chip(x)
    given = [whole(k) for k in (axis if isinstance(axis, (tuple, list)) else [axis])]
    axes, mask = [k + x.ndim * (k < 0) for k in given], Mask.of(mask).fit(x.shape)
    if not axes or not all(0 < k < x.ndim for k in axes):
        fail(f"{name} works along the free axes of {x.shape}, from 1 on, and not along {axis}")
    if name == "mean" and mask.varies(axes):
        unsupported("a mask along the axes of a mean")
    if name == "sum" and dtype is None and dtype_of(x) == "bool":
        unsupported("a sum of bools without a dtype")
    if dtype is None:
        dtype = "float32" if name == "mean" and dtype_of(x) not in _dtypes.FLOATS else x.dtype
    shape = tuple(1 if k in axes else size for k, size in enumerate(x.shape))
    target = result(shape, dtype, mask)
    _instructions.reduction(name, target, x, axes, mask)
    target = dataclasses.replace(target, made_under=ALL if mask.varies(axes) else mask.fit(shape))
    key = tuple(0 if k in axes and not keepdims else slice(None) for k in range(x.ndim))
    return target[key]


def matmul(x: Tile, y: Tile, transpose_x: bool, mask: Any) -> Tile:
    x, y = on_chip(x), on_chip(y)
    if mask is not None:
        unsupported("a mask on a matrix product")
    if x.ndim != 2 or y.ndim != 2:
        unsupported(f"a matrix product of {x.shape} and {y.shape}")
    if x.shape[1] > STATIONARY_COLUMNS or y.shape[1] > MOVING_COLUMNS:
        fail(
            f"a matrix product takes tiles of at most {(PARTITIONS, STATIONARY_COLUMNS)} and "
            f"{(PARTITIONS, MOVING_COLUMNS)}, not {x.shape} and {y.shape}"
        )
    x = transposed(x) if transpose_x else x
    if x.shape[1] != y.shape[0]:
        fail(f"a matrix product cannot contract {x.shape[1]} elements with {y.shape[0]}")
    target = result((x.shape[0], y.shape[1]), "float32", memory="psum")
    _instructions.product(target, x, y)
    return target
