"""Runs kernels that were written for `neuronxcc.nki` on an OpenCL device."""

from __future__ import annotations

import contextlib
import functools
import io
import tempfile
from collections.abc import Callable
from typing import Any

from .. import _capture, _timing
from . import _record
from . import isa as isa
from . import language as language
from ._errors import fail, unsupported
from ._index import Shape, whole
from ._launch import Traced
from ._trace import Trace, active
from .typing import tensor as tensor

__all__ = ["baremetal", "benchmark", "jit", "profile", "simulate_kernel"]


def _launch(traced: Traced, **keys: Any) -> Any:
    return traced.launch([step for step in traced.trace.steps if not step.snapshot], **keys)[0]


class Kernel:
    """A decorated function. `kernel[2, 4](...)` launches it on a grid."""

    def __init__(self, function: Any, launch: Callable[[Traced], Any], grid: Shape = ()) -> None:
        if isinstance(function, Kernel):
            function, grid = function._function, grid or function._grid
        functools.update_wrapper(self, function)
        self._function: Callable[..., Any] = function
        self._launch, self._grid = launch, grid

    benchmark_result = property(lambda self: getattr(self._launch, "benchmark_result", None))
    profile_result = property(lambda self: getattr(self._launch, "profile_result", None))

    def __getitem__(self, grid: Any) -> Kernel:
        sizes = tuple(map(whole, grid if isinstance(grid, (tuple, list)) else [grid]))
        if min(sizes, default=1) < 1:
            fail(f"the launch grid {list(sizes)} has no programs")
        return Kernel(self, self._launch, sizes)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if active.get() is not None:
            if self._grid:
                fail("a kernel cannot launch a grid")
            return self._function(*args, **kwargs)
        with tempfile.TemporaryDirectory(prefix="tenspect-") as folder:
            traced = Traced(self._function, Trace(self._grid, _capture.capturing()), folder)
            traced.follow(args, kwargs)
            result = self._launch(traced)
            if traced.trace.is_recorded:
                _record.record(traced, result)
        return result


def _decorate(function: Any, make_launch: Callable[[], Callable[[Traced], Any]]) -> Any:
    def decorate(function: Any) -> Kernel:
        return Kernel(function, make_launch())

    return decorate if function is None else decorate(function)


def jit(func: Any = None, mode: str = "auto", **options: Any) -> Any:
    """Makes a kernel callable on NumPy arrays. `options` are those of the mode's decorator."""
    if mode not in ("auto", "baremetal", "simulation", "benchmark"):
        unsupported(f"the mode {mode!r}")
    return (benchmark if mode == "benchmark" else baremetal)(func, **options)


def baremetal(
    kernel: Any = None,
    *,
    save_neff_name: str | None = None,
    save_trace_name: str | None = None,
    additional_compile_opt: str | None = None,
    **others: Any,
) -> Any:
    """As `jit`, and saves the binary and a trace if they are named."""
    if others:
        unsupported(f"the option {min(others)}")

    def launch(traced: Traced) -> Any:
        run = functools.partial(_launch, traced, options=additional_compile_opt)
        if not (save_neff_name or save_trace_name):
            return run()
        files = {"save_neff_name": save_neff_name, "save_trace_name": save_trace_name}
        with contextlib.redirect_stdout(io.StringIO()):
            return _timing.benchmark(run, warmup=0, iters=1, **files)()

    return _decorate(kernel, lambda: launch)


def benchmark(kernel: Any = None, **options: Any) -> Any:
    """`tenspect.benchmark`, for a kernel."""
    return _decorate(kernel, lambda: _timing.benchmark(_launch, **options))


def profile(func: Any = None, **options: Any) -> Any:
    """`tenspect.profile`, for a kernel."""
    return _decorate(func, lambda: _timing.profile(**options)(_launch))


def simulate_kernel(kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a kernel, or a plain function as one, and neither times it nor saves files."""
    return Kernel(kernel, _launch)(*args, **kwargs)


def __getattr__(name: str) -> Any:
    unsupported(f"nki.{name}")
