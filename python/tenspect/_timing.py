"""@tenspect.profile and @tenspect.benchmark

The function runs once, which gives its result. The launches that it made are then repeated as one
program, on the inputs that they had.
"""

from __future__ import annotations

import dataclasses
import functools
import os
import shutil
import tempfile
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

from ._kernel import Kernel, Program, listeners
from ._library import Error
from ._pipeline import Path, Result

PERCENTILES = (0, 1, 10, 25, 50, 90, 99, 100)


@dataclasses.dataclass(frozen=True)
class Latency:
    """How long the kernels of one call take on the device, in microseconds."""

    percentiles: dict[int, float]

    def get_latency_percentile(self, percent: int) -> float:
        if percent not in self.percentiles:
            raise ValueError(f"the percentiles are {PERCENTILES}, and not {percent!r}")
        return self.percentiles[percent]


@dataclasses.dataclass(frozen=True)
class Benchmark:
    latency: Latency
    report: Result

    @property
    def nc_latency(self) -> Latency:
        """Neuron's name for it."""
        return self.latency


class Timed:
    """A function whose launches are repeated after each call."""

    profile_result: Result | None = None
    benchmark_result: Benchmark | None = None

    def __init__(
        self,
        function: Callable[..., Any],
        more_options: str | None,
        repeat: Callable[[Timed, Program], None],
        prepare: Callable[[Program], object] = lambda _: None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._more_options = function, more_options
        self._repeat, self._prepare = repeat, prepare

    def __get__(self, instance: object, _: object = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        def note(kernel: Kernel, launch: dict[str, Any], arguments: Sequence[Any]) -> None:
            if self._more_options:
                launch["options"] = f"{launch.get('options') or ''} {self._more_options}"
            program.add(kernel, launch, arguments)
            if len(program.launches) == 1:
                self._prepare(program)

        with tempfile.TemporaryDirectory(prefix="tenspect-") as folder:
            program = Program(folder)
            token = listeners.set((note, *listeners.get()))
            try:
                result = self._function(*args, **kwargs)
            finally:
                listeners.reset(token)
            if not program.launches:
                raise Error(
                    "there is nothing to time: the function called no tenspect.kernel(). "
                    "For other code, use `tenspect record` and `tenspect profile`"
                )
            # The call has been checked, and filling guards would only disturb the caches.
            program.checks.update(guards=False, poison=False)
            self._repeat(self, program)
        return result


Decorator = Callable[[Callable[..., Any]], Timed]


def _check_counts(least: int, **counts: Any) -> None:
    for name, count in counts.items():
        if not hasattr(count, "__index__") or count < least:
            raise ValueError(f"{name} must be a whole number of at least {least}, not {count!r}")


def profile(
    *,
    working_directory: Path,
    save_neff_name: str | None = None,
    save_binary_name: str | None = None,
    save_trace_name: str | None = None,
    num_execs: int = 1,
    profile_nth: int = 1,
    overwrite: bool = False,
    additional_compile_opt: str | None = None,
) -> Decorator:
    """Saves the binary, and a trace and a report of every nth of `num_execs` executions."""
    _check_counts(1, num_execs=num_execs, profile_nth=profile_nth)
    analysis = {
        "plugin": "profile",
        "working_directory": os.path.abspath(working_directory),
        "save_neff_name": save_neff_name,
        "save_binary_name": save_binary_name,
        "save_trace_name": save_trace_name,
        "profile_nth": profile_nth,
        "overwrite": overwrite,
    }

    def refuse_early(program: Program) -> None:
        program.run(analysis, compile_only=True)

    def repeat(timed: Timed, program: Program) -> None:
        timed.profile_result = program.run(analysis, steps=num_execs)

    return lambda function: Timed(function, additional_compile_opt, repeat, refuse_early)


def _move_files(folder: str, targets: Mapping[str, Path | None]) -> None:
    """Each target gets the first file that has its extension."""
    for extension, target in targets.items():
        if target is None:
            continue
        names = sorted(name for name in os.listdir(folder) if name.endswith(extension))
        if not names:
            raise Error(f"{os.fspath(target)} was not written: the backend has no binary to save")
        shutil.move(os.path.join(folder, names[0]), target)


@overload
def benchmark(function: Callable[..., Any], **options: Any) -> Timed: ...
@overload
def benchmark(**options: Any) -> Decorator: ...
def benchmark(function: Any = None, **options: Any) -> Any:
    """Times `iters` executions after `warmup` others, prints that and sets `benchmark_result`.

    Use it bare, or with `warmup=10`, `iters=100`, `save_neff_name`, `save_trace_name` and
    `additional_compile_opt`.
    """
    return _benchmark(**options) if function is None else _benchmark(**options)(function)


def _benchmark(
    *,
    warmup: int = 10,
    iters: int = 100,
    save_neff_name: Path | None = None,
    save_trace_name: Path | None = None,
    additional_compile_opt: str | None = None,
) -> Decorator:
    _check_counts(0, warmup=warmup)
    _check_counts(1, iters=iters)

    def repeat(timed: Timed, program: Program) -> None:
        folder = os.path.join(program.folder, "profile")
        analysis: dict[str, Any] = {"plugin": "profile"}
        if save_neff_name or save_trace_name:
            analysis.update(working_directory=folder, profile_nth=iters)
        report = program.run(analysis, warmup=warmup, steps=iters)
        step = report.rows["time"][0]["step"]
        latency = Latency({each: step[f"p{each}_ns"] / 1000 for each in PERCENTILES})
        timed.benchmark_result = Benchmark(latency, report)
        print(report.text.partition("\nwrote ")[0], end="")
        _move_files(folder, {".neff": save_neff_name, ".ntff": save_trace_name})

    return lambda function: Timed(function, additional_compile_opt, repeat)
