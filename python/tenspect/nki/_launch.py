"""Traces a function on its arguments, and launches the result on the `opencl` backend."""

from __future__ import annotations

import inspect
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._kernel import InOut, Out, kernel
from . import _dtypes, _lower
from ._errors import fail, naming_the_line, unsupported
from ._index import Index
from ._tile import Tile
from ._trace import Step, Trace, active

BACKEND = {"plugin": "opencl", "unrecorded": True}  # A recording gets the instructions instead.
MOST_WORK_ITEMS = 16  # Each needs scratch memory of its own.
ELEMENTS_A_SECOND = 1e6  # Far below any device, for the time limit.


class Traced:
    def __init__(self, function: Callable[..., Any], trace: Trace, folder: str) -> None:
        self.function, self.trace, self.folder = function, trace, folder
        self.results: list[Tile] = []
        self.container: Any = None

    def _argument(self, name: str, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if not 0 < value.size < 2**31:
                unsupported(f"an argument of the shape {value.shape}")
            buffer = self.trace.add_argument(name, value, _dtypes.name_of(value.dtype))
            return Tile(buffer, Index.row_major(value.shape))
        if hasattr(value, "__dlpack__"):
            unsupported(f"the {type(value).__name__} `{name}`, which is not a NumPy array,")
        if type(value) in (list, tuple):
            return type(value)(self._argument(f"{name}[{i}]", v) for i, v in enumerate(value))
        if type(value) is dict:
            return {key: self._argument(key, each) for key, each in value.items()}
        return value

    def follow(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        bound = inspect.signature(self.function).bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            bound.arguments[name] = self._argument(name, value)
        token = active.set(self.trace)
        try:
            for program in range(math.prod(self.trace.grid)):
                self.trace.begin(program)
                with naming_the_line():
                    returned = self.function(*bound.args, **bound.kwargs)
                self._take_results(returned)
        finally:
            active.reset(token)
        for buffer in (each.buffer for each in self.results):
            if buffer.causes.any():
                first = np.unravel_index(buffer.causes.argmax(), buffer.shape)
                fail(
                    f"{np.count_nonzero(buffer.causes)} of {buffer.causes.size} elements of "
                    f"{buffer.label} are never written, first at {list(map(int, first))}"
                )

    def _take_results(self, returned: Any) -> None:
        self.container = type(returned) if type(returned) in (list, tuple) else None
        results = list(returned) if self.container else [returned]
        for each in results or [None]:
            is_new = isinstance(each, Tile) and not each.is_on_chip and each.buffer.array is None
            if not (is_new and each.is_contiguous and each.size == each.buffer.causes.size):
                fail(f"a kernel must return whole tensors that it made in HBM, not {each!r}")
        if self.trace.program and [r.buffer for r in results] != [r.buffer for r in self.results]:
            fail("all programs of a grid must return the same tensors")
        self.results = results

    def launch(self, steps: Sequence[Step], words: int = 1, **keys: Any) -> tuple[Any, Any]:
        """Gives the function's result, and the `words` of snapshots."""
        trace, name = self.trace, self.function.__name__
        entry, programs = "nki_" + re.sub(r"\W", "_", name, flags=re.ASCII), math.prod(trace.grid)
        source, table = _lower.kernel(entry, trace.hbm, steps, programs, trace.scratch_words)
        items, returned = min(programs, MOST_WORK_ITEMS), [each.buffer for each in self.results]
        arguments: list[Any] = []
        for buffer in trace.hbm:
            if buffer.array is not None:
                arguments.append(buffer.array)
            elif buffer in returned:
                arguments.append(Out(buffer.shape or 1, buffer.dtype))
            else:
                dtype = "uint16" if buffer.dtype == "bfloat16" else buffer.dtype
                arguments.append(InOut(np.zeros(buffer.shape, dtype)))
        scratch = [InOut(np.zeros(n, np.uint32)) for n in (items * trace.scratch_words, words)]
        path = os.path.join(self.folder, f"{entry}.cl")
        with open(path, "w") as file:
            file.write(source)
        timeout = 60 + int(trace.work / ELEMENTS_A_SECOND)
        compiled = kernel(path, entry, BACKEND, name=name, timeout=timeout, **keys)
        *arrays, _, snapshots = compiled(
            *arguments, table, *scratch, global_size=items, local_size=1
        )
        made = dict(zip((each for each in trace.hbm if each.array is None), arrays))
        results = [made[each.buffer].reshape(each.shape) for each in self.results]
        return self.container(results) if self.container else results[0], snapshots
