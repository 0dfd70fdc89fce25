"""Replaces functions of PyTorch that have no hooks, in a way that its compiler does not notice."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from . import _private as private

Function = TypeVar("Function", bound=Callable[..., Any])
_frames = private.eval_frame
CAN_SKIP_COMPILER = hasattr(_frames, "set_code_exec_strategy")


def skip_compiler(function: Function) -> Function:
    """PyTorch's own `disable` costs an import of seconds, and time in each call."""
    if CAN_SKIP_COMPILER:
        skip = _frames._FrameExecStrategy(_frames._FrameAction.SKIP, _frames._FrameAction.SKIP)
        _frames.set_code_exec_strategy(function.__code__, skip)
    return function


def skip_compiler_here(function: Function) -> Function:
    """For one that calls the program's code, which is compiled as it would be without it."""
    if CAN_SKIP_COMPILER:
        skip = _frames._FrameExecStrategy(_frames._FrameAction.SKIP, _frames._FrameAction.DEFAULT)
        _frames.set_code_exec_strategy(function.__code__, skip)
    return function


def replace(undo: contextlib.ExitStack, owner: Any, name: str, new: Callable[..., Any]) -> None:
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)
    functools.update_wrapper(new, getattr(owner, name))
    if isinstance(owner, type):
        # So that pickle finds it.
        new.__module__, new.__qualname__ = owner.__module__, f"{owner.__qualname__}.{name}"
    setattr(owner, name, new)


class _ImportHook:
    """An import finder that finds nothing itself."""

    def __init__(self, name: str, callback: Callable[[Any], None]) -> None:
        self._name, self._callback = name, callback

    def remove(self) -> None:
        sys.meta_path[:] = [each for each in sys.meta_path if each is not self]

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name != self._name:
            return None
        self.remove()
        spec: Any = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_call(module: Any) -> None:
            execute(module)
            self._callback(module)

        spec.loader.exec_module = execute_and_call
        return spec


def after_import(undo: contextlib.ExitStack, name: str, callback: Callable[[Any], None]) -> None:
    if name in sys.modules:
        callback(sys.modules[name])
        return
    hook = _ImportHook(name, callback)
    sys.meta_path.insert(0, hook)
    undo.callback(hook.remove)
