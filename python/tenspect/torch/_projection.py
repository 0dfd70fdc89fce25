"""Checks a large product in a 16th of the work: (A B) P should equal A (B P)."""

from __future__ import annotations

import importlib
import random
from typing import Any

from . import _references as references
from ._recompute import Recomputation

torch: Any = importlib.import_module("torch")

LEAST_PRODUCTS = 1 << 22
# P cuts a row into this many parts, and sums them with these weights. No two are equal, and their
# sum is far from 0, so parts that are swapped or all shifted still show.
PARTS = 16
_WEIGHTS = [(1 + i / PARTS) * (-1 if i % 3 == 0 else 1) for i in range(PARTS)]
random.Random(0).shuffle(_WEIGHTS)

# The names of what is added, and of the two factors.
_PRODUCTS = {
    "aten.mm.default": (None, "self", "mat2"),
    "aten.bmm.default": (None, "self", "mat2"),
    "aten.addmm.default": ("self", "mat1", "mat2"),
    "aten.baddbmm.default": ("self", "batch1", "batch2"),
    "aten.linear.default": ("bias", "input", "weight"),
}


def _project(matrix: Any, dtype: Any) -> Any:
    width = matrix.shape[-1] // PARTS
    total = matrix[..., :width].to(dtype, copy=True).mul_(_WEIGHTS[0])
    for i in range(1, PARTS):
        total.add_(matrix[..., i * width : (i + 1) * width], alpha=_WEIGHTS[i])
    rest = matrix[..., PARTS * width :]
    return torch.cat([total, rest.to(dtype)], -1) if rest.numel() else total


def of_output(recomputation: Recomputation, output: Any) -> Any:
    """None unless it is a product that is worth it."""
    names = _PRODUCTS.get(recomputation.operator.type.decode())
    if names is None or not output.is_floating_point() or output.shape[-1] < 2 * PARTS:
        return None
    values = {name: value for name, value, _ in recomputation.arguments}
    if output.numel() * values[names[1]].shape[-1] < LEAST_PRODUCTS:
        return None
    if references.find(recomputation.operator) is not None:
        return None
    return _project(recomputation.original(output), recomputation.wide)


def of_reference(recomputation: Recomputation) -> Any:
    original, wide = recomputation.original, recomputation.wide
    values = {name: value for name, value, _ in recomputation.arguments}
    added, left, right = (
        values.get(name or "") for name in _PRODUCTS[recomputation.operator.type.decode()]
    )
    right = original(right).mT if recomputation.operator.name == "linear" else original(right)
    product = (original(left).to(wide) @ _project(right, wide)).mul_(values.get("alpha", 1))
    if added is None or values.get("beta", 1) == 0:
        return product
    added = original(added).expand(*added.shape[:-1], right.shape[-1])
    return product.add_(_project(added, wide), alpha=values.get("beta", 1))
