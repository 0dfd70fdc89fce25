"""Takes nested values apart into tensors and a skeleton, and puts them together again.

A skeleton is JSON. Whatever JSON cannot say is an object with one member, which names its kind.
"""

from __future__ import annotations

import array
import collections
import ctypes
import dataclasses
import enum
import os
import types
from collections.abc import Callable, Mapping
from typing import Any

from ._arrays import Array, as_array

DEEPEST = 64
ATTRIBUTE_PREFIX = "$"
_PLAIN = (type(None), bool, int, float, str)


@dataclasses.dataclass(frozen=True)
class Opaque:
    """Stands for a value that was neither a tensor nor plain, and so was not recorded."""

    text: str

    def __str__(self) -> str:
        return self.text


def _describe(value: object) -> str:
    # Anything else's repr may be slow, or do things.
    is_simple = isinstance(value, (enum.Enum, os.PathLike, range, slice, type))
    is_simple = (
        is_simple or type(value).__name__ == "device" or "dtype" in type(value).__name__.lower()
    )
    return str(value) if is_simple else f"<{type(value).__qualname__}>"


def _is_number(value: object) -> bool:
    is_int = isinstance(value, int) and not isinstance(value, enum.Enum) and abs(value) < 2**63
    return is_int or isinstance(value, float)


def _pack(numbers: Any) -> Any:
    if not any(isinstance(each, float) for each in numbers):
        return array.array("q", numbers)
    # Such a number came from an f32 tensor, and is no more exact than that.
    is_narrow = all(ctypes.c_float(each).value == each for each in numbers)
    return array.array("f" if is_narrow else "d", numbers)


class Walk:
    """Collects the tensors of one value by their paths, and the parts that have none."""

    def __init__(self, first_slot: int) -> None:
        self.first_slot = first_slot
        self.tensors: list[tuple[str, Array]] = []
        self.plain: list[tuple[str, Any]] = []
        self._numbers: list[tuple[str, Any]] = []
        self._above: set[int] = set()

    def skeleton(self, path: str, value: Any) -> Any:
        tensors, plain = len(self.tensors), len(self.plain)
        skeleton = self._skeleton(path, value)
        if len(self.tensors) == tensors:
            self.plain[plain:] = [(path, skeleton)]
        return skeleton

    def number_tensors(self, *kinds: type) -> list[tuple[str, Array]]:
        """The plain numbers of these kinds, and lists of them, as tensors."""
        tensors = []
        for path, value in self._numbers:
            numbers = value if isinstance(value, (list, tuple)) else [value]
            if any(isinstance(each, kinds) for each in numbers):
                found = as_array(_pack(numbers)) or Array("", ())
                tensors.append((path, found if numbers is value else found._replace(shape=())))
        return tensors

    def _skeleton(self, path: str, value: Any) -> Any:
        is_list = type(value) in (list, tuple) and len(value) > 0 and all(map(_is_number, value))
        if is_list or _is_number(value):
            self._numbers.append((path, value))
        if is_list:
            return list(value) if isinstance(value, list) else {"tuple": list(value)}
        if isinstance(value, _PLAIN) and not isinstance(value, enum.Enum):
            if isinstance(value, int) and value.bit_length() > 64:
                return {"int": hex(value)}
            return value
        if isinstance(value, complex):
            return {"complex": [value.real, value.imag]}
        if id(value) in self._above or len(self._above) >= DEEPEST:
            return {"opaque": "<nested too deeply>"}
        self._above.add(id(value))
        skeleton = self._container(path, value)
        self._above.remove(id(value))
        if skeleton is not None:
            return skeleton

        found = None if isinstance(value, type) else as_array(value)
        if found is None:
            return {"opaque": _describe(value)}
        self.tensors.append((path, found))
        slot = self.first_slot + len(self.tensors) - 1
        is_scalar = type(value).__module__ == "numpy" and type(value).__name__ != "ndarray"
        kind = "bytes" if isinstance(value, bytes) else "scalar" if is_scalar else "tensor"
        return {kind: slot}

    def _pairs(self, path: str, pairs: Any) -> list[Any]:
        keys = Walk(0)
        return [[keys._key(key), self.skeleton(f"{path}/{key}", item)] for key, item in list(pairs)]

    def _key(self, key: Any) -> Any:
        skeleton = self._skeleton("", key)
        return {"opaque": str(key)} if self.tensors and self.tensors.pop() else skeleton

    def _container(self, path: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {"dict": self._pairs(path, value.items())}
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return {"namedtuple": self._pairs(path, zip(value._fields, value))}
        if isinstance(value, (list, tuple)):
            items = [self.skeleton(f"{path}/{i}", item) for i, item in enumerate(value)]
            return items if isinstance(value, list) else {"tuple": items}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            names = [field.name for field in dataclasses.fields(value)]
            return {"fields": self._pairs(path, ((n, getattr(value, n, None)) for n in names))}
        return None


def rebuild(skeleton: Any, tensor_at: Callable[[str, int], Any]) -> Any:
    if isinstance(skeleton, list):
        return [rebuild(item, tensor_at) for item in skeleton]
    if not isinstance(skeleton, dict):
        return skeleton
    ((kind, content),) = skeleton.items()
    if kind in ("tensor", "scalar", "bytes"):
        return tensor_at(kind, content)
    builders: dict[str, Callable[[Any], Any]] = {
        "int": lambda text: int(text, 16),
        "complex": lambda parts: complex(*parts),
        "tuple": tuple,
        "dict": lambda pairs: {_hashable(key): item for key, item in pairs},
        "fields": lambda pairs: types.SimpleNamespace(**dict(pairs)),
        "namedtuple": _named_tuple,
    }
    return builders.get(kind, Opaque)(rebuild(content, tensor_at))


def _hashable(key: Any) -> Any:
    return Opaque(str(key)) if isinstance(key, (dict, types.SimpleNamespace)) else key


def _named_tuple(pairs: list[Any]) -> Any:
    make: Any = collections.namedtuple
    return make("Fields", [name for name, _ in pairs], rename=True)(*(item for _, item in pairs))
