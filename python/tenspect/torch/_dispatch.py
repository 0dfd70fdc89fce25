"""Within a dispatch mode, PyTorch turns off features that kernels need when they call operators."""

from __future__ import annotations

import functools
import importlib
import operator
from collections.abc import Callable
from typing import Any

from . import _private as private

torch: Any = importlib.import_module("torch")


@functools.cache
def _keys(*prefixes: str) -> Any:
    keys = private.DispatchKey.__members__.items()
    sets = (private.DispatchKeySet(key) for name, key in keys if name.startswith(prefixes))
    return functools.reduce(operator.or_, sets)


def _enabling(keys: Any) -> Any:
    return private.force_keys(private.included_keys(), private.excluded_keys() - keys)


def with_lazy_signs() -> Any:
    """Without this, most operators ignore that a tensor is a view made by `conj()`."""
    return _enabling(_keys("Conjugate", "Negative"))


def autocast_type(device: Any) -> Any:
    """That of the program, where it made the present call. None without autocast."""
    with private.as_on_entry():
        is_on = torch.amp.is_autocast_available(device.type)
        is_on = is_on and torch.is_autocast_enabled(device.type)
    return torch.get_autocast_dtype(device.type) if is_on else None


def as_without_mode(call: Callable[..., Any], is_composite: bool) -> Callable[..., Any]:
    """For a kernel that is made of operators. Autocast reaches into a composite one."""

    def run(*args: Any, **kwargs: Any) -> Any:
        keys = _keys("Conjugate", "Negative")
        if is_composite:
            with private.as_on_entry():
                keys = keys | (_keys("Autocast") - private.excluded_keys())
        with _enabling(keys):
            return call(*args, **kwargs)

    return run
