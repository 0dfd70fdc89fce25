"""@tenspect.record"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

from . import _abi, _capture
from ._structure import ATTRIBUTE_PREFIX

Function = TypeVar("Function", bound=Callable[..., Any])

POSITIONAL = ATTRIBUTE_PREFIX + "positional"


def _positional_names(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


def _wrap(function: Callable[..., Any], name: str | None) -> Callable[..., Any]:
    known = _positional_names(function)
    code = getattr(inspect.unwrap(function), "__code__", None)
    own_name = getattr(function, "__qualname__", type(function).__name__).split("<locals>.")[-1]

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _capture.OpenOp:
        names = known[: len(args)] + [f"args/{i}" for i in range(len(args) - len(known))]
        names = [f"args/{each}" if each in kwargs else each for each in names]
        description = _abi.Op(name=_abi.encode(name or own_name))
        description.attributes = _abi.to_value(None, {POSITIONAL: names})
        if code is not None:
            description.file, description.line = _abi.encode(code.co_filename), code.co_firstlineno
        op = _capture.begin(description)
        if type(op) is not _capture.OpenOp:
            _capture.memory()
            for key, value in (*zip(names, args), *kwargs.items()):
                op.input(key, value)
        return op

    def conclude(op: _capture.OpenOp, result: Any) -> Any:
        if type(op) is not _capture.OpenOp:
            op.output("result", result)
            _capture.memory()
        return result

    def call(*args: Any, **kwargs: Any) -> Any:
        if not _capture.capturing():
            return function(*args, **kwargs)
        with begin(args, kwargs) as op:
            return conclude(op, function(*args, **kwargs))

    async def call_and_await(*args: Any, **kwargs: Any) -> Any:
        if not _capture.capturing():
            return await function(*args, **kwargs)
        with begin(args, kwargs) as op:
            return conclude(op, await function(*args, **kwargs))

    def iterate(*args: Any, **kwargs: Any) -> Any:
        """Each item is the result of an op of its own."""
        inner = function(*args, **kwargs)
        if not _capture.capturing():
            return (yield from inner)
        resume, sent = inner.send, None
        while True:
            with begin(args, kwargs) as op:
                try:
                    item = conclude(op, resume(sent))
                except StopIteration as end:
                    return conclude(op, end.value)
            try:
                resume, sent = inner.send, (yield item)
            except BaseException as thrown:
                resume, sent = inner.throw, thrown

    if inspect.isgeneratorfunction(function):
        return functools.wraps(function)(iterate)
    is_async = inspect.iscoroutinefunction(function)
    return functools.wraps(function)(call_and_await if is_async else call)


@overload
def record(name: Function) -> Function: ...
@overload
def record(name: str | None = None) -> Callable[[Function], Function]: ...
def record(name: Any = None) -> Any:
    """Makes each call of a function an op, with its arguments, result, time and memory.

    Use it bare, or as `@tenspect.record("name")`.
    """
    if callable(name):
        return _wrap(name, None)
    return lambda function: _wrap(function, cast("str | None", name))
