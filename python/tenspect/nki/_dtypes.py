"""The types of tiles, by NumPy's names, and Neuron's rules for promoting them."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._errors import unsupported

FLOATS = {"float32": "float", "float16": "half", "bfloat16": "ushort"}
SIGNED = {"int8": "char", "int16": "short", "int32": "int"}
UNSIGNED = {"bool": "uchar", "uint8": "uchar", "uint16": "ushort", "uint32": "uint"}
C_TYPES = {**FLOATS, **SIGNED, **UNSIGNED}

try:
    bfloat16: Any = np.dtype(importlib.import_module("ml_dtypes").bfloat16)
except ImportError:
    bfloat16 = "bfloat16"


def name_of(dtype: Any) -> str:
    name: str = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    return name if name in C_TYPES else unsupported(f"the dtype {name}")


def named(name: str) -> Any:
    return bfloat16 if name == "bfloat16" else np.dtype(name)


def of_number(number: Any) -> str:
    if isinstance(number, (np.generic, bool)) and np.asarray(number).dtype.name in C_TYPES:
        return name_of(np.asarray(number).dtype)
    if isinstance(number, (int, np.integer)) and -(2**31) <= number < 2**32:
        return "int32" if number < 2**31 else "uint32"
    if not isinstance(number, (int, np.integer, float)):
        unsupported(f"an operand of the type {type(number).__name__}")
    return "float32"


def promote(names: Iterable[str]) -> str:
    distinct = set(names)
    floats = distinct & FLOATS.keys()
    if floats:
        return floats.pop() if len(floats) == 1 else "float32"
    wide: str = np.result_type(*distinct).name
    return wide if wide in C_TYPES else "float32"
