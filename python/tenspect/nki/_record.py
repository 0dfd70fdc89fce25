"""Reports each instruction of a call as an op, with its line, when capture is on.

The kernel runs again with steps that copy out what each instruction reads and writes.
"""

from __future__ import annotations

import contextvars
import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import _abi, _capture
from .._arrays import Array
from ._dtypes import FLOATS
from ._launch import Traced
from ._trace import Instruction, Snapshot

MOST_WORDS = 1 << 26  # For one run. A kernel with more snapshots runs several times.


def _batches(instructions: Sequence[Instruction]) -> Iterator[list[Instruction]]:
    batch: list[Instruction] = []
    words = 0
    for each in instructions:
        size = sum(math.prod(taken.shape) for taken in (*each.inputs, each.output))
        if batch and words + size > MOST_WORDS:
            yield batch
            batch, words = [], 0
        batch.append(each)
        words += size
    yield batch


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
    return dict(zip(wanted, np.split(words, bounds[1:-1])))


def _array(taken: Snapshot, words: Any, identity: int) -> Array:
    words = np.where(taken.undefined, np.uint32(0), words.reshape(taken.shape))
    if taken.dtype == "bfloat16":
        values = (words >> 16).astype(np.uint16)
    else:
        values = (words.view(np.float32) if taken.dtype in FLOATS else words).astype(taken.dtype)
    return Array(taken.dtype, taken.shape, values.ctypes.data, owner=values, identity=identity)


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

    def add(op: Any, label: str, taken: Snapshot, direction: int) -> None:
        array = _array(taken, words[taken], addresses.get(taken.identity, taken.identity))
        is_partial = direction == _abi.OUTPUT and taken.is_partial
        op._add_array(label, array, direction, is_partial * _abi.TENSOR_PARTIAL)

    with _begin(name, "nki.kernel", code.co_filename, code.co_firstlineno) as whole:
        for buffer in arguments:
            whole.input(buffer.label.strip("`"), buffer.array)
        for batch in _batches(traced.trace.instructions):
            words = _take(traced, batch)
            for each in batch:
                with _begin(f"{name}/{each.name}", f"nki.{each.name}", each.file, each.line) as op:
                    op.attribute("program", each.program)
                    for label, number in zip(("number", "number2"), each.numbers):
                        op.attribute(label, number)
                    for label, taken in zip("xyz", each.inputs):
                        add(op, label, taken, _abi.INPUT)
                    add(op, "tile", each.output, _abi.OUTPUT)
        whole.output("result", result)
