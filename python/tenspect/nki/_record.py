"""Reports each instruction of a call as an op, with its line, when capture is on.

The kernel runs again with steps that copy out what each instruction reads and writes.
"""

from __future__ import annotations

import contextvars
import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .. import _abi, _capture
from .._arrays import Array
from ._dtypes import FLOATS
from ._launch import Traced
from ._trace import Instruction, Snapshot
from ._usage import find_used

MOST_WORDS = 1 << 26  # For one run. A kernel with more snapshots runs several times.


def _batches(instructions: Iterable[Instruction]) -> Iterator[list[Instruction]]:
    batch: list[Instruction] = []
    words = 0
    for each in instructions:
        size = sum(math.prod(taken.shape) for taken in (*each.inputs, each.output))
        if batch and words + size > MOST_WORDS:
            yield batch
            batch, words = [], 0
        batch.append(each)
        words += size
    if batch:
        yield batch


def _values(taken: Snapshot, words: Any) -> Any:
    words = np.where(taken.undefined, np.uint32(0), words.reshape(taken.shape))
    return words.view(np.float32) if taken.dtype in FLOATS else words


def _take(traced: Traced, batch: Sequence[Instruction]) -> dict[Snapshot, Any]:
    wanted = [taken for each in batch for taken in (*each.inputs, each.output)]
    bounds = np.cumsum([0, *(math.prod(taken.shape) for taken in wanted)]).tolist()
    starts = dict(zip(wanted, bounds))
    steps = [
        dataclasses.replace(step, numbers=[starts[step.snapshot], *step.numbers[1:]])
        if step.snapshot
        else step
        for step in traced.trace.steps
        if not step.snapshot or step.snapshot in starts
    ]
    # The call has been checked, and in a new context no decorator times this launch.
    checks = {"guards": False, "poison": False}
    words = contextvars.Context().run(traced.launch, steps, bounds[-1], checks=checks)[1]
    return dict(zip(wanted, map(_values, wanted, np.split(words, bounds[1:-1]))))


def _conditions(traced: Traced) -> dict[Snapshot, Any]:
    conditions = {}
    for batch in _batches(each for each in traced.trace.instructions if each.name == "where"):
        values, firsts = _take(traced, batch), (each.operands[0] for each in batch)
        conditions.update({first: values[first] != 0 for first in firsts if first in values})
    return conditions


def _array(dtype: str, values: Any, identity: int) -> Array:
    if dtype == "bfloat16":
        values = (values.astype(np.float32, order="C").view(np.uint32) >> 16).astype(np.uint16)
    else:
        values = values.astype(dtype, order="C")
    return Array(dtype, values.shape, values.ctypes.data, owner=values, identity=identity)


def _begin(name: str, kind: str, file: str, line: int) -> Any:
    op = _abi.Op(name=_abi.encode(name), type=_abi.encode(kind), file=_abi.encode(file), line=line)
    return _capture.begin(op)


def record(traced: Traced, result: Any) -> None:
    name, code = traced.function.__name__, traced.function.__code__
    arguments = [each for each in traced.trace.hbm if each.array is not None]
    # Addresses tie what the kernel reads and returns to the rest of the program.
    addresses = {each.identity: each.array.ctypes.data for each in arguments}
    for tile, array in zip(traced.results, result if traced.container else [result]):
        addresses[tile.buffer.identity] = array.ctypes.data
    used = functools.cache(lambda: find_used(traced, _conditions(traced)))

    def without_dropped(op: Any, label: str, key: Snapshot | int, values: Any) -> Any:
        """A NaN or an infinity that no result depends on, as in a tile's padding, is no fault."""
        dropped = ~np.isfinite(values)
        if dropped.any():
            dropped = dropped & ~used()[key].reshape(values.shape)
        if not dropped.any():
            return values
        op.attribute(f"dropped.{label}", np.count_nonzero(dropped))
        return np.where(dropped, np.zeros_like(values), values)

    def add(op: Any, label: str, taken: Snapshot, direction: int) -> None:
        shown = without_dropped(op, label, taken, values[taken])
        array = _array(taken.dtype, shown, addresses.get(taken.identity, taken.identity))
        is_partial = direction == _abi.OUTPUT and taken.is_partial
        op._add_array(label, array, direction, is_partial * _abi.TENSOR_PARTIAL)

    with _begin(name, "nki.kernel", code.co_filename, code.co_firstlineno) as whole:
        for buffer in arguments:
            label = buffer.label.strip("`")
            shown = without_dropped(whole, label, buffer.identity, buffer.array)
            array = _array(buffer.dtype, shown, addresses[buffer.identity])
            whole._add_array(label, array, _abi.INPUT, 0)
        for batch in _batches(traced.trace.instructions):
            values = _take(traced, batch)
            for each in batch:
                with _begin(f"{name}/{each.name}", f"nki.{each.name}", each.file, each.line) as op:
                    op.attribute("program", each.program)
                    numbers = [n for n in each.operands if not isinstance(n, Snapshot)]
                    for label, number in zip(("number", "number2"), numbers):
                        op.attribute(label, number)
                    for label, taken in zip("xyz", each.inputs):
                        add(op, label, taken, _abi.INPUT)
                    add(op, "tile", each.output, _abi.OUTPUT)
        whole.output("result", result)
