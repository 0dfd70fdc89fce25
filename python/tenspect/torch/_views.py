"""Remembers views of memory without keeping either the tensor or the memory alive."""

from __future__ import annotations

import importlib
import weakref
from typing import Any

torch: Any = importlib.import_module("torch")


def key_of(tensor: Any) -> tuple[Any, ...]:
    storage = tensor.untyped_storage()
    return id(storage), tensor.dtype, tensor.storage_offset(), tensor.shape, tensor.stride()


class Views:
    """A weak reference to the tensor itself would stop `swap_tensors`, and die with the view."""

    def __init__(self) -> None:
        self._views: dict[Any, tuple[Any, int, Any]] = {}

    def add(self, tensor: Any, note: Any = None) -> None:
        key, views, storage = key_of(tensor), self._views, tensor.untyped_storage()
        views[key] = (weakref.ref(storage, lambda _: views.pop(key, None)), storage.nbytes(), note)

    def restore(self) -> list[tuple[Any, Any]]:
        """Each whose memory is still there, with its note."""
        found = []
        for key, (reference, size, note) in self._views.copy().items():
            storage = reference()
            if storage is not None and storage.nbytes() >= size:
                tensor = torch.empty(0, dtype=key[1], device=storage.device)
                found.append((tensor.set_(storage, *key[2:]), note))
        return found
