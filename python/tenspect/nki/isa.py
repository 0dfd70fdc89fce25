"""The instructions of `neuronxcc.nki.isa` that its tutorials on products and norms use."""

from __future__ import annotations

import dataclasses
from typing import Any

from . import _tile
from . import language as nl
from ._errors import fail, unsupported
from ._index import Mask
from ._tile import Tile

OPERATORS = ("add", "subtract", "multiply", "divide", "maximum", "minimum")


def nc_matmul(stationary: Tile, moving: Tile, *, mask: Any = None) -> Tile:
    return _tile.matmul(stationary, moving, True, mask)


def tensor_scalar(
    data: Tile,
    op0: Any,
    operand0: Any,
    *,
    op1: Any = None,
    operand1: Any = None,
    dtype: Any = None,
    mask: Any = None,
) -> Tile:
    stages = [(op0, operand0)] + [(op1, operand1)] * (op1 is not None)
    dtypes = [nl.float32, data.dtype if dtype is None else dtype][-len(stages) :]
    for (op, operand), each in zip(stages, dtypes):
        if op.__name__ not in OPERATORS:
            unsupported(f"{op.__name__} in tensor_scalar")
        if isinstance(operand, Tile) and operand.size != operand.shape[0]:
            fail(f"tensor_scalar takes one number for each partition, not {operand.shape}")
        data = _tile.apply(op.__name__, [data, operand], each, mask)
    return data


def bn_stats(data: Tile, *, mask: Any = None, dtype: Any = None) -> Tile:
    """The count, the mean and the sum of squared deviations of the even elements, then the odd."""
    data = _tile.on_chip(data)
    if data.ndim != 2 or not 2 <= data.shape[1] <= nl.tile_size.bn_stats_fmax:
        unsupported(f"bn_stats of the shape {data.shape}")
    data = dataclasses.replace(data, made_under=Mask.of(mask).fit(data.shape))
    stats = nl.ndarray((data.shape[0], 6), data.dtype if dtype is None else dtype)
    for parity in range(2):
        part = data[:, parity::2]
        # With zeros for what is masked, a half may be empty.
        values, taken = nl.zeros(part.shape, nl.float32), nl.zeros(part.shape, nl.float32)
        _tile.write("copy", values, part, part.made_under)
        _tile.write("full", taken, 1, part.made_under)
        count = nl.sum(taken, 1)
        mean = nl.sum(values, 1) / nl.maximum(count, 1)
        for k, each in enumerate([count, mean, nl.sum(nl.square((values - mean) * taken), 1)]):
            stats[:, 3 * parity + k] = each
    return stats


def bn_aggr(data: Tile, *, dtype: Any = None) -> Tile:
    """The mean and the variance, from results of `bn_stats`."""
    if data.ndim != 2 or data.shape[1] % 3:
        fail(f"bn_aggr takes triples of a count, a mean and a spread, not the shape {data.shape}")
    counts, means, spreads = (nl.copy(data[:, k::3], dtype=nl.float32) for k in range(3))
    total = nl.sum(counts, 1)
    mean = nl.sum(counts * means, 1) / total
    both = nl.ndarray((data.shape[0], 2), data.dtype if dtype is None else dtype)
    both[:, 0] = mean
    both[:, 1] = nl.sum(spreads + counts * nl.square(means - mean), 1) / total
    return both


def __getattr__(name: str) -> Any:
    unsupported(f"nki.isa.{name}")
