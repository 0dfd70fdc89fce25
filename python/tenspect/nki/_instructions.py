"""Adds an instruction to the trace: checks its accesses, and follows what it leaves undefined."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _lower
from ._dtypes import FLOATS, of_number
from ._errors import caller, unsupported
from ._index import ALL, Index, Mask
from ._trace import Instruction, Snapshot, Step, current
from ._view import View

COMPARISONS = {"equal": "a == b", "not_equal": "a != b", "less": "a < b", "less_equal": "a <= b"}
COMPARISONS |= {"greater": "a > b", "greater_equal": "a >= b"}
# Integers stay exact in these. A NaN is passed on, as in NumPy.
EXACT = {"add": "a + b", "subtract": "a - b", "multiply": "a * b", "where": "a != 0 ? b : c"}
EXACT |= {"maximum": "(a > b || isnan((float)a) ? a : b)"}
EXACT |= {"minimum": "(a < b || isnan((float)a) ? a : b)"}
EXACT |= {"negative": "-a", "abs": "a <= 0 ? 0 - a : a", "square": "a * a", "relu": "a < 0 ? 0 : a"}
EXACT |= dict.fromkeys(("copy", "load", "store", "assign", "full", "transpose"), "a") | COMPARISONS
REAL = {name: f"{name}(a)" for name in "exp log sqrt rsqrt tanh sin cos erf floor ceil".split()}
REAL |= {"divide": "a / b", "power": "pow(a, b)", "reciprocal": "1 / a"}
REAL |= {"sigmoid": "1 / (1 + exp(-a))", "silu": "a / (1 + exp(-a))"}
REAL |= {"gelu": "a / 2 * erfc(-a * M_SQRT1_2_F)"}
FOLDS = {"sum": "add", "mean": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}


def dtype_of(operand: Any) -> str:
    return operand.buffer.dtype if isinstance(operand, View) else of_number(operand)


def _kind(name: str, target: View, operands: Sequence[Any]) -> str:
    """The C type to compute in."""
    is_real = name in REAL or name == "mean" or any(dtype_of(each) in FLOATS for each in operands)
    if is_real and target.buffer.dtype not in FLOATS and name not in COMPARISONS:
        unsupported(f"rounding the floats of {name} to {target.buffer.dtype}")
    return "float" if is_real else "long"


def _snapshot(view: View, mask: Mask) -> Snapshot:
    trace, active = current(), mask.values(view.shape)
    undefined = (view.read(active) != 0) | ~active
    buffer, undefined = view.buffer, undefined if undefined.any() else False
    size = math.prod(buffer.shape)
    is_partial = buffer.writes > 1 and active.sum() < size
    taken = Snapshot(view.address, buffer.dtype, undefined, buffer.identity, size, is_partial)
    step = Step(trace.program, snapshot=taken)
    step.code = _lower.snapshot(step, view, mask)
    trace.steps.append(step)
    return taken


def _add(
    name: str,
    lower: Callable[[Step], str],
    operands: Sequence[Any],
    mask: Mask,
    target: View,
    causes: Any,
    written: Mask,
) -> None:
    trace = current()
    views = [each for each in operands if isinstance(each, View)]
    if trace.is_recorded:
        operands = [_snapshot(each, mask) if isinstance(each, View) else each for each in operands]
    target.write(causes, written.values(target.shape))
    step = Step(trace.program)
    step.code = lower(step)
    trace.steps.append(step)
    trace.work += max(math.prod(each.shape) for each in (target, *views))
    if trace.is_recorded:
        output = _snapshot(target, written)
        trace.instructions.append(Instruction(name, *caller(), trace.program, operands, output))


def elementwise(name: str, target: View, given: Sequence[Any], mask: Mask) -> None:
    """`mask` has the target's shape."""
    operands = [each.fit(target.shape) if isinstance(each, View) else each for each in given]
    kind, active = _kind(name, target, operands), mask.values(target.shape)
    reads = (each.read(active) for each in operands if isinstance(each, View))
    causes = functools.reduce(np.maximum, reads, np.uint16(0))

    def lower(step: Step) -> str:
        return _lower.elementwise(step, EXACT.get(name) or REAL[name], kind, target, operands, mask)

    _add(name, lower, operands, mask, target, causes, mask)


def reduction(name: str, target: View, source: View, axes: Sequence[int], mask: Mask) -> None:
    """`target` has the source's axes, with one element along `axes`."""
    kind, active = _kind(name, target, [source]), mask.values(source.shape)
    causes = source.read(active).max(tuple(axes), keepdims=True)
    empty = ~active.any(tuple(axes), keepdims=True)
    causes = np.where(empty, target.buffer.causes[0], causes)
    formula, last = EXACT[FOLDS[name]], "a / count" if name == "mean" else "a"

    def lower(step: Step) -> str:
        return _lower.reduction(step, formula, kind, target, source, mask, last)

    _add(name, lower, [source], mask, target, causes, ALL)


def product(target: View, x: View, y: View) -> None:
    rows, columns = (each.read(ALL.values(each.shape)) for each in (x, y))
    causes = np.maximum(rows.max(1, keepdims=True), columns.max(0, keepdims=True))
    shape = (*target.shape, x.shape[1])
    m, n, k = (Index.axis(axis, shape) for axis in range(3))
    views = target.at([m, n], shape), x.at([m, k], shape), y.at([k, n], shape)
    current().work += math.prod(shape)
    _add("matmul", lambda step: _lower.product(step, *views), [x, y], ALL, target, causes, ALL)
