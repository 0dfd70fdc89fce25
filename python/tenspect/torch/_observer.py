"""What capture by ops and capture by modules have in common."""

from __future__ import annotations

import contextlib
import functools
import importlib
import multiprocessing
import os
import sys
import traceback
from typing import Any

from .. import _abi, _capture
from .._library import library
from ._names import Names
from ._recorder import Recorder
from ._scopes import Line
from ._steps import Steps

torch: Any = importlib.import_module("torch")

NO_ATTRIBUTES = _abi.Value()


@functools.lru_cache(maxsize=1 << 16)
def describe_op(
    name: str, kind: bytes, inner: Line, user: Line, flags: int, node: str = ""
) -> _abi.Op:
    op = _abi.Op(name=_abi.encode(name), type=kind, flags=flags)
    shown = user or inner
    if shown is not None:
        op.file, op.line = _abi.encode(shown[0]), shown[1]
    lines = (user, inner) if user is not None and inner != user else ()
    frames = ['File "%s", line %d, in %s' % line for line in lines if line]
    # One line of a model makes several nodes, and their backward ops have the same names.
    frames += [f"in {node}"] if node else []
    if frames:
        op.stack = _abi.encode("\n".join(frames))
    return op


def _is_from_signal_handler(error: BaseException) -> bool:
    """A handler runs in the midst of any code, and is given the frame that it interrupts."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    for interrupted, frame in zip(frames, frames[1:]):
        if not frame.f_code.co_filename.startswith(os.path.dirname(__file__)):
            for value in frame.f_locals.values():
                if any(
                    each is interrupted for each in (value if type(value) is tuple else [value])
                ):
                    return True
    return False


class Observer:
    """Attached, it watches all threads of a process."""

    def __init__(self, copies_values: bool, is_whole_program: bool) -> None:
        self._copies_values, self._is_whole_program = copies_values, is_whole_program
        self.is_attached = False
        self._undo = contextlib.ExitStack()
        self.reset()

    def reset(self) -> None:
        """A forked child drops what it inherited."""
        forced = os.environ.get("TENSPECT_TORCH_CPU_AS_DEVICE", "") not in ("", "0")
        self.recorder = Recorder(forced, self._copies_values)
        self.names = Names(self.recorder.tensors)
        self.steps = Steps(self.recorder, self._is_whole_program)
        self.is_ready = False
        self._is_worker = False

    def get_ready(self) -> bool:
        """Whether this process captures. It is asked until the answer is yes."""
        # A spawned child is unpickling its work, and does not know yet what it is.
        if self._is_worker or getattr(multiprocessing.current_process(), "_inheriting", False):
            return False
        if multiprocessing.parent_process() is not None:
            frame: Any = sys._getframe()
            while frame is not None and not self._is_worker:
                self._is_worker, frame = frame.f_code.co_name == "_worker_loop", frame.f_back
        self.is_ready = not self._is_worker and self.is_attached and _capture.capturing()
        if self.is_ready:
            _capture.framework = self
        return self.is_ready

    def attach(self) -> None:
        self.is_attached = True
        register = torch.nn.modules.module.register_module_module_registration_hook
        self._undo.callback(register(lambda *given: self.names.note_child(*given)).remove)

    def detach(self) -> None:
        self.is_attached = False
        self._undo.close()
        self.finish()

    def name_from(self, model: Any) -> None:
        with self.recorder.lock:
            self.names.add_model(model, is_top=True)

    def miss(self, what: str, count: int = 1) -> None:
        self.recorder.missed[what] += count

    def stumble(self, error: BaseException) -> None:
        """A fault of ours must not be the program's, and one of the program's must reach it."""
        is_theirs = not isinstance(error, Exception) or _is_from_signal_handler(error)
        if is_theirs or os.environ.get("TENSPECT_TORCH_DEBUG"):
            raise error
        cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
        self.miss(f"ops on which capture failed ({cause})")

    def flush(self) -> None:
        """Before the program's own events, so that the order holds."""
        with self.recorder.lock:
            self.recorder.flush()

    def finish(self) -> None:
        if not self.is_ready:
            return
        self.is_ready, _capture.framework = False, None
        with self.recorder.lock:
            self.recorder.end_step()
            counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
            graphs = counters.get("stats", {}).get("unique_graphs", 0)
            self.miss("graphs that torch.compile made; TORCHDYNAMO_DISABLE=1 shows them", graphs)
            for what, count in (+self.recorder.missed).items():
                library().tsp_notice(_abi.encode(f"not captured ({count}): {what}"))
            self.recorder.missed.clear()
