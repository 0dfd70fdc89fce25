"""Tells when an autograd.Function runs its forward and its backward, and what it saves."""

from __future__ import annotations

import contextlib
import importlib
import sys
from typing import TYPE_CHECKING, Any

from ._patches import replace, skip_compiler, skip_compiler_here

if TYPE_CHECKING:
    from ._functions import Functions

torch: Any = importlib.import_module("torch")

_current: Functions | None = None


def attach(functions: Functions, undo: contextlib.ExitStack) -> None:
    global _current
    if _current is None:
        undo.callback(globals().__setitem__, "_current", None)
        _patch(undo)
    _current = functions


def _patch(undo: contextlib.ExitStack) -> None:
    """A program may keep `Function.apply`, so what is put there outlives capture."""
    owner, nodes = torch.autograd.Function, torch.autograd.function.BackwardCFunction
    apply, run_node = vars(owner)["apply"], nodes.apply
    saved_tensors, save_for_backward = nodes.saved_tensors, nodes.save_for_backward

    @skip_compiler_here
    def follow_forward(function: Any, *args: Any, **kwargs: Any) -> Any:
        functions = _current
        call = functions.begin_forward(function, args, kwargs) if functions else None
        if functions is None or call is None:
            return apply.__get__(None, function)(*args, **kwargs)
        outer = functions.enter(call)
        try:
            result = apply.__get__(None, function)(*args, **kwargs)
        finally:
            functions.enter(outer)
        functions.end_forward(call, result)
        return result

    @skip_compiler_here
    def follow_backward(node: Any, *gradients: Any) -> Any:
        functions = _current
        call = functions.begin_backward(node, gradients) if functions else None
        if functions is None or call is None:
            return run_node(node, *gradients)
        outer = functions.enter(call)
        try:
            result = run_node(node, *gradients)
        finally:
            functions.enter(outer)
        functions.end_backward(call, result)
        return result

    @skip_compiler
    def follow_node(node: Any) -> None:
        if _current is not None:
            # Some releases have an `apply` in Python between the two.
            callers = sys._getframe(1), sys._getframe(1).f_back
            is_followed = any(e and e.f_code is follow_forward.__code__ for e in callers)
            _current.note_node(node, is_followed)

    @skip_compiler
    def follow_saving(node: Any, *tensors: Any) -> None:
        save_for_backward(node, *tensors)
        if _current is not None:
            _current.note_saved(node, tensors)

    @skip_compiler_here
    def follow_unpacking(node: Any) -> Any:
        functions = _current
        if functions is None or not functions.taping:
            return saved_tensors.__get__(node)
        call = functions.enter(None)
        try:
            tensors = saved_tensors.__get__(node)
        finally:
            functions.enter(call)
        functions.note_unpacked(node, tensors)
        return tensors

    follow_forward.__name__, follow_forward.__doc__ = "apply", owner.apply.__doc__
    undo.callback(setattr, owner, "apply", apply)
    owner.apply = classmethod(follow_forward)
    undo.callback(delattr, nodes, "saved_tensors")
    nodes.saved_tensors = property(follow_unpacking)
    replace(undo, nodes, "apply", follow_backward)
    replace(undo, nodes, "__init__", follow_node)
    replace(undo, nodes, "save_for_backward", follow_saving)
