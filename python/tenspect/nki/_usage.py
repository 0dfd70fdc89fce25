"""Finds the elements that a kernel's results depend on, by going through its trace backwards."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._launch import Traced
from ._trace import Instruction, Snapshot


def _needs(instruction: Instruction, used: Any, conditions: Mapping[Snapshot, Any]) -> list[Any]:
    """For each operand, the elements from which the `used` ones of the output are computed."""
    if instruction.name == "matmul":
        return [used.any(1, keepdims=True), used.any(0, keepdims=True)]
    if instruction.name != "where":
        return [used] * len(instruction.operands)
    condition = instruction.operands[0]
    holds = np.not_equal(conditions.get(condition, condition), 0)
    return [used, used & holds, used & ~holds]


def find_used(traced: Traced, conditions: Mapping[Snapshot, Any]) -> dict[Snapshot | int, Any]:
    """A mask for each snapshot, and a flat one under each argument's identity."""
    results = [each.buffer for each in traced.results]
    # For each buffer, the elements whose present values are needed later.
    needed = {b.identity: np.full(math.prod(b.shape), b in results) for b in traced.trace.hbm}
    found: dict[Snapshot | int, Any] = {}

    def locate(taken: Snapshot) -> tuple[Any, Any, Any]:
        cells = needed.setdefault(taken.identity, np.zeros(taken.buffer_size, bool))
        addresses = np.broadcast_to(taken.address.values(), taken.shape)
        return cells, addresses, ~np.broadcast_to(taken.undefined, taken.shape)

    for instruction in reversed(traced.trace.instructions):
        cells, addresses, defined = locate(instruction.output)
        used = found[instruction.output] = defined & cells.take(addresses, mode="clip")
        cells[addresses[defined]] = False
        for operand, need in zip(instruction.operands, _needs(instruction, used, conditions)):
            if isinstance(operand, Snapshot):
                cells, addresses, defined = locate(operand)
                found[operand] = defined & need
                cells[addresses[found[operand]]] = True
    found.update(needed.items())
    return found
