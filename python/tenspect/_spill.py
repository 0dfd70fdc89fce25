"""Puts tensors that are in memory into a temporary file, for a pipeline to read."""

from __future__ import annotations

import contextlib
import ctypes as C
import json
import math
import os
import tempfile
from collections.abc import Iterator
from typing import Any

from ._arrays import Array
from ._dtypes import dtype_number, spelling
from ._library import Error, library
from ._structure import Walk


def _row_major(name: str, array: Array) -> tuple[str, list[int], Any]:
    import numpy

    info = library().tsp_dtype(dtype_number(array.dtype)).contents
    dtype, size, shape = info.name.decode(), info.size, list(array.shape)
    if size == 0 or (array.address is None and math.prod(shape) > 0):
        raise Error(f"'{name}' ({array.dtype}) has no numbers that Tenspect can read")
    data = numpy.empty(0, "u1")
    if math.prod(shape) > 0:
        part = size // 2 if dtype.startswith("c") else size
        start = numpy.frombuffer((C.c_char * size).from_address(array.address or 0), f"u{part}")
        steps = array.strides or [math.prod(shape[i + 1 :]) for i in range(len(shape))]
        strides = [step * size for step in steps] + [part]
        view = numpy.lib.stride_tricks.as_strided(start, [*shape, size // part], strides)
        data = numpy.ascontiguousarray(view.byteswap() if array.swapped else view)
    if dtype == "c128":
        dtype, shape = "f64", [*shape, 2]
    return spelling(dtype, "safetensors"), shape, data


@contextlib.contextmanager
def spill(subject: Any) -> Iterator[str]:
    walk = Walk(0)
    walk.skeleton("", subject)
    walk.tensors += walk.number_tensors(float, int)
    if not walk.tensors:
        hint = "; give its state_dict()" * hasattr(subject, "state_dict")
        raise Error(f"a {type(subject).__name__} with no tensors in it cannot be checked{hint}")
    header: dict[str, Any] = {}
    blocks, end = [], 0
    for path, array in walk.tensors:
        name = path[1:] or "tensor"
        while name in header or name == "__metadata__":
            name += "'"
        dtype, shape, data = _row_major(name, array)
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [end, end + data.nbytes]}
        blocks.append(data)
        end += data.nbytes

    with tempfile.TemporaryDirectory(prefix="tenspect-") as folder:
        path = os.path.join(folder, "tensors.safetensors")
        text = json.dumps(header).encode()
        with open(path, "wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            file.writelines(block.data for block in blocks)
        yield path
