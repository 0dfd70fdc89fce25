"""What tracing a kernel collects: its memory, and its steps.

The function runs once for each program of the grid, with plain numbers for its program ids and loop
variables. So every address and mask is known, and the hardware's rules are checked before a launch.
"""

from __future__ import annotations

import collections
import contextvars
import dataclasses
import itertools
import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._errors import fail, place, unsupported
from ._index import Index, Shape

ON_CHIP = ("sbuf", "psum")
UNWRITTEN = 0xFFFF
IDENTITIES = itertools.count(1 << 60)  # Above any address, which a recording also goes by.


@dataclasses.dataclass(eq=False)
class Buffer:
    label: str
    memory: str
    shape: Shape
    dtype: str
    address: int  # On chip, its first word in the scratch memory. In HBM, its parameter's number.
    array: Any = None  # An argument's values.
    causes: Any = None  # For each element: 0, UNWRITTEN, or the number of why it is undefined.
    writers: Any = None  # For each element in HBM, the program that wrote it, or -1.
    writes: int = 0
    identity: int = dataclasses.field(default_factory=IDENTITIES.__next__)


@dataclasses.dataclass
class Step:
    """OpenCL C for one instruction, and the numbers that it calls p0, p1 and so on."""

    program: int
    code: str = ""
    numbers: list[int] = dataclasses.field(default_factory=list)
    snapshot: Snapshot | None = None  # Such a step only runs for a recording.


@dataclasses.dataclass(eq=False)
class Snapshot:
    """It does not refer to its buffer, whose memory is reused once Python drops that."""

    address: Index
    dtype: str
    undefined: Any
    identity: int
    buffer_size: int
    is_partial: bool
    shape = property(lambda self: self.address.shape)


@dataclasses.dataclass
class Instruction:
    name: str
    file: str
    line: int
    program: int
    operands: Sequence[Any]  # Snapshots and numbers.
    output: Snapshot

    @property
    def inputs(self) -> list[Snapshot]:
        return [each for each in self.operands if isinstance(each, Snapshot)]


class Trace:
    def __init__(self, grid: Shape, is_recorded: bool) -> None:
        self.grid, self.is_recorded = grid, is_recorded
        self.hbm: list[Buffer] = []
        self.steps: list[Step] = []
        self.instructions: list[Instruction] = []
        self.causes: dict[str, int] = {"": 0}
        self.scratch_words = 1
        self.work = 0  # Elements visited, for the time limit.
        self.begin(0)

    def begin(self, program: int) -> None:
        self.program = program
        self._next_hbm = sum(buffer.array is not None for buffer in self.hbm)
        self._end = 0
        self._first_identity = next(IDENTITIES)
        self._free: dict[int, list[int]] = collections.defaultdict(list)

    def owns(self, buffer: Buffer) -> bool:
        is_on_chip = buffer.memory in ON_CHIP
        return buffer.identity > self._first_identity if is_on_chip else buffer in self.hbm

    def cause(self, text: str) -> int:
        return self.causes.setdefault(text, len(self.causes))

    def add_argument(self, name: str, array: Any, dtype: str) -> Buffer:
        self.hbm.append(Buffer(f"`{name}`", "hbm", array.shape, dtype, len(self.hbm), array))
        return self.hbm[-1]

    def allocate(self, shape: Shape, dtype: str, memory: str) -> Buffer:
        size, label = math.prod(shape), f"the tensor made at {place()}"
        if memory in ON_CHIP:
            free = self._free[size]
            if not free:
                free.append(self._end)
                self._end += size
                self.scratch_words = max(self.scratch_words, self._end)
            buffer = Buffer(label, memory, shape, dtype, free.pop())
            # No later step can use a tile that Python has dropped.
            weakref.finalize(buffer, free.append, buffer.address)
            buffer.causes = np.full(size, UNWRITTEN, np.uint16)
            return buffer
        if memory != "shared_hbm" and math.prod(self.grid) > 1:
            unsupported("private HBM in a launch grid")
        number, self._next_hbm = self._next_hbm, self._next_hbm + 1
        if self.program == 0:
            self.hbm.append(Buffer(label, "hbm", shape, dtype, number))
            self.hbm[-1].causes = np.full(size, UNWRITTEN, np.uint16)
            if math.prod(self.grid) > 1:
                self.hbm[-1].writers = np.full(size, -1, np.int32)
        if [(b.label, b.shape, b.dtype) for b in self.hbm[number:][:1]] != [(label, shape, dtype)]:
            fail("all programs of a grid must make the same tensors in shared_hbm")
        return self.hbm[number]


active: contextvars.ContextVar[Trace | None] = contextvars.ContextVar("trace", default=None)


def current() -> Trace:
    return active.get() or fail("this works only inside a kernel; decorate it with nki.jit")
