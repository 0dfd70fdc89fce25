"""The part of `neuronxcc.nki.language` that Tenspect runs. Its names hide some of Python's."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import _dtypes, _tile
from ._errors import fail, unsupported
from ._index import ALL, Grid, Index, Mask, span, whole
from ._tile import MOVING_COLUMNS, STATIONARY_COLUMNS, Tile
from ._trace import ON_CHIP, current
from ._view import PARTITIONS

float32, float16, bfloat16, bool_ = np.float32, np.float16, _dtypes.bfloat16, np.bool_
int8, int16, int32 = np.int8, np.int16, np.int32
uint8, uint16, uint32 = np.uint8, np.uint16, np.uint32
sbuf, psum, shared_hbm = "sbuf", "psum", "shared_hbm"
hbm = private_hbm = "private_hbm"
tile_size = SimpleNamespace(
    pmax=PARTITIONS,
    psum_fmax=512,
    bn_stats_fmax=512,
    gemm_stationary_fmax=STATIONARY_COLUMNS,
    gemm_moving_fmax=MOVING_COLUMNS,
)
affine_range = sequential_range = static_range = range


class par_dim(int):
    """Marks the partitions in a shape."""


def ndarray(shape: Sequence[int], dtype: Any, *, buffer: Any = None, name: str = "") -> Tile:
    sizes, memory = tuple(map(whole, shape)), buffer or sbuf
    if memory in (hbm, shared_hbm):
        return _tile.allocate(sizes, dtype, memory)
    if memory not in ON_CHIP:
        unsupported(f"the buffer {buffer!r}")
    blocks = next((k for k, size in enumerate(shape) if isinstance(size, par_dim)), 0)
    tensor = _tile.allocate(sizes + (1,) * (len(sizes) == blocks + 1), dtype, memory, blocks)
    columns = math.prod(tensor[(0,) * blocks].as_tile().shape[1:])
    if memory == psum and columns > tile_size.psum_fmax:
        fail(f"a partition in PSUM has at most {tile_size.psum_fmax} elements, not {columns}")
    return tensor


def full(shape: Sequence[int], fill_value: Any, dtype: Any, **where: Any) -> Tile:
    tensor = ndarray(shape, dtype, **where)
    _tile.write("full", tensor, fill_value, ALL)
    return tensor


def zeros(shape: Sequence[int], dtype: Any, **where: Any) -> Tile:
    return full(shape, 0, dtype, **where)


def ones(shape: Sequence[int], dtype: Any, **where: Any) -> Tile:
    return full(shape, 1, dtype, **where)


def arange(*bounds: int) -> Index:
    return Grid.of([span(slice(*bounds))])[0]


class _MeshGrid:
    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        return Grid.of([*map(span, key)]) if isinstance(key, tuple) else Grid.of([span(key)])[0]


mgrid = _MeshGrid()


def ds(start: int, size: int) -> slice:
    return slice(start, start + size)


def program_ndim() -> int:
    return len(current().grid)


def _grid_axis(axis: int) -> int:
    if not 0 <= whole(axis) < program_ndim():
        fail(f"the launch grid {list(current().grid)} has no axis {axis}")
    return axis


def program_id(axis: int) -> int:
    grid = current().grid
    return current().program // math.prod(grid[_grid_axis(axis) + 1 :]) % grid[axis]


def num_programs(axes: Any = None) -> int:
    chosen = range(program_ndim()) if axes is None else np.atleast_1d(axes)
    return math.prod(current().grid[_grid_axis(axis)] for axis in chosen)


def nc(cores: int) -> int:
    """Which core a program runs on changes no result."""
    return whole(cores)


def spmd_dim(*sizes: int) -> int:
    return math.prod(map(whole, sizes))


def load(src: Tile, *, mask: Any = None, dtype: Any = None) -> Tile:
    src = _tile.in_hbm(src).as_tile()
    return _tile.copy("load", src, dtype, Mask.of(mask).fit(src.shape))


def _transpose(name: str, source: Tile, dtype: Any, mask: Any) -> Tile:
    masked = Tile(
        source.buffer, source.address, 0, source.overruns, Mask.of(mask).fit(source.shape)
    )
    turned = _tile.transposed(masked).as_tile()
    return _tile.copy(name, turned, dtype, turned.made_under)


def load_transpose2d(src: Tile, *, mask: Any = None, dtype: Any = None) -> Tile:
    return _transpose("load", _tile.in_hbm(src), dtype, mask)


def transpose(x: Tile, *, dtype: Any = None, mask: Any = None) -> Tile:
    return _transpose("transpose", _tile.on_chip(x), dtype, mask)


def store(dst: Tile, value: Any, *, mask: Any = None) -> None:
    dst = _tile.in_hbm(dst).as_tile()
    _tile.write("store", dst, value, Mask.of(mask).fit(dst.shape))


def copy(src: Tile, *, mask: Any = None, dtype: Any = None) -> Tile:
    return _tile.apply("copy", [src], dtype, mask)


def where(condition: Tile, x: Any, y: Any, *, dtype: Any = None, mask: Any = None) -> Tile:
    return _tile.apply("where", [condition, x, y], dtype, mask)


def matmul(x: Tile, y: Tile, *, transpose_x: bool = False, mask: Any = None) -> Tile:
    return _tile.matmul(x, y, transpose_x, mask)


def _named(name: str, function: Callable[..., Tile]) -> Callable[..., Tile]:
    function.__name__ = function.__qualname__ = name
    return function


def _unary(name: str) -> Callable[..., Tile]:
    return _named(name, lambda x, *, dtype=None, mask=None: _tile.apply(name, [x], dtype, mask))


def _binary(name: str) -> Callable[..., Tile]:
    return _named(
        name, lambda x, y, *, dtype=None, mask=None: _tile.apply(name, [x, y], dtype, mask)
    )


def _reduction(name: str) -> Callable[..., Tile]:
    def reduce(
        x: Tile, axis: Any, *, dtype: Any = None, mask: Any = None, keepdims: bool = False
    ) -> Tile:
        return _tile.reduce(name, x, axis, dtype, mask, keepdims)

    return _named(name, reduce)


abs, negative, square, sqrt, rsqrt = map(_unary, "abs negative square sqrt rsqrt".split())
exp, log, sin, cos, tanh, erf = map(_unary, "exp log sin cos tanh erf".split())
floor, ceil, reciprocal = map(_unary, "floor ceil reciprocal".split())
relu, sigmoid, silu, gelu = map(_unary, "relu sigmoid silu gelu".split())
add, subtract, multiply, divide = map(_binary, "add subtract multiply divide".split())
power, maximum, minimum = map(_binary, "power maximum minimum".split())
equal, less, less_equal = map(_binary, "equal less less_equal".split())
not_equal, greater, greater_equal = map(_binary, "not_equal greater greater_equal".split())
sum, prod, mean, max, min = map(_reduction, "sum prod mean max min".split())


def softmax(x: Tile, axis: Any, *, dtype: Any = None, mask: Any = None) -> Tile:
    powers = exp(subtract(x, max(x, axis, mask=mask, keepdims=True), dtype=float32, mask=mask))
    total = sum(powers, axis, mask=mask, keepdims=True)
    return divide(powers, total, dtype=x.dtype if dtype is None else dtype, mask=mask)


def __getattr__(name: str) -> Any:
    unsupported(f"nki.language.{name}")
