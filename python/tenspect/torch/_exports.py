"""Checks values where they leave PyTorch, and memory whose address has left it."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
import threading
import weakref
from types import FrameType
from typing import TYPE_CHECKING, Any

from .. import _abi
from ._operators import plain_tensors
from ._patches import replace, skip_compiler
from ._recorder import MAY_BE_UNINITIALIZED
from ._scopes import OWN_FOLDER, TORCH_FOLDER
from ._tensors import Contents, is_ordinary

if TYPE_CHECKING:
    from ._observer import Observer

torch: Any = importlib.import_module("torch")

_METHODS = {"numpy": "numpy", "tolist": "tolist", "__repr__": "print", "__dlpack__": "dlpack"}
_METHODS |= {"__reduce_ex__": "save"}
_SHARING = ("numpy", "dlpack")
_is_traced = torch.compiler.is_dynamo_compiling


class _Nesting(threading.local):
    is_inside = False


def _has_nan(contents: Contents) -> bool:
    return contents.nan_count > 0


def _may_write(caller: FrameType) -> bool:
    """PyTorch itself asks for addresses only to compare them, unless it launches a kernel."""
    code = caller.f_code
    if code.co_filename.startswith(TORCH_FOLDER):
        is_launch = caller.f_globals.get("__name__", "").startswith("torch.cuda.")
        return is_launch or code.co_name == "__cuda_array_interface__"
    return not code.co_filename.startswith(OWN_FOLDER)


class Exports:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._nesting = _Nesting()
        self.reset()

    def reset(self) -> None:
        # Tensors whose address was taken, each with that place: since the last op, and before.
        self.exposed: dict[int, tuple[Any, _abi.Op]] = {}
        self._watched: dict[int, tuple[Any, _abi.Op]] = {}

    def attach(self, undo: contextlib.ExitStack) -> None:
        for method, way in _METHODS.items():
            self._follow(undo, torch.Tensor, method, way)
        for owner in torch, torch.utils.dlpack:
            self._follow(undo, owner, "to_dlpack", "dlpack")
        data_ptr = torch.Tensor.data_ptr

        @skip_compiler
        def follow_address(tensor: Any) -> Any:
            address = data_ptr(tensor)
            if not _is_traced() and not self._nesting.is_inside and _may_write(sys._getframe(1)):
                if sys._getframe(1).f_globals.get("__name__") != "safetensors.torch":
                    self._expose(tensor)
                elif sys._getframe(1).f_code.co_name.startswith(("_to", "_flatten")):
                    self.read(tensor, "save")
            return address

        replace(undo, torch.Tensor, "data_ptr", follow_address)

    def attach_to_numbers(self, undo: contextlib.ExitStack) -> None:
        """For where no dispatch mode sees `item`."""
        for method in "item", "__float__":
            self._follow(undo, torch.Tensor, method, "item")

    def _follow(self, undo: contextlib.ExitStack, owner: Any, name: str, way: str) -> None:
        original, nesting = getattr(owner, name), self._nesting

        @skip_compiler
        def followed(tensor: Any, *args: Any, **kwargs: Any) -> Any:
            if _is_traced() or nesting.is_inside:
                return original(tensor, *args, **kwargs)
            nesting.is_inside = True
            try:
                result = original(tensor, *args, **kwargs)
                is_ours = sys._getframe(1).f_code.co_filename.startswith(OWN_FOLDER)
                if not is_ours and not (way == "item" and self._observer.sees_operators()):
                    self.read(tensor, way)
                return result
            finally:
                nesting.is_inside = False

        replace(undo, owner, name, followed)

    def read(self, tensor: Any, way: str, kind: str = "") -> None:
        """Records an op whose input is a result of the program."""
        observer = self._observer
        if not observer.is_watching():
            return
        observer.unchecked_work = ""
        with observer.guarded():
            # The norm of scaled gradients is logged, and may well be infinite.
            flags = _abi.OP_LOSS_SCALED * (way == "item" and observer.steps.is_loss_scaled)
            flags |= _abi.OP_INCIDENTAL | _abi.OP_EXPORTS
            op = observer.describe_here(way, kind or f"tenspect.read.{way}", flags)
            inputs = op and observer.inputs_of(plain_tensors(tensor, b"self"))
            if not op or not inputs:
                return
            for ref in inputs:
                ref.flags |= _abi.TENSOR_STEADY | MAY_BE_UNINITIALIZED * (
                    way in (*_SHARING, "print")
                )
                observer.recorder.tensors.distrust(ref.storage)
                if ref.storage is not None:
                    ref.storage.is_shared |= way == "dlpack"
            # A checkpoint holds masks and best scores, which only operators tell from faults.
            is_unknown = way == "save" and not op.flags & _abi.OP_EAGER
            observer.recorder.mark(op, inputs, _has_nan if is_unknown else None)

    def _expose(self, tensor: Any) -> None:
        observer = self._observer
        if id(tensor) in self.exposed or not observer.is_watching():
            return
        with observer.guarded():
            if not plain_tensors(tensor, b"") or not is_ordinary(tensor):
                return
            if observer.cuda_graphs.note([], [tensor]):
                return
            op = observer.describe_here("", "", 0)
            if op is not None:
                self._look(tensor, op)
                observer.recorder.tensors.storage_of(tensor).is_shared = True
                self.exposed[id(tensor)] = (tensor, op)

    def _look(self, tensor: Any, place: _abi.Op) -> None:
        """Records a write since the last look, and expects another."""
        recorder = self._observer.recorder
        ref = recorder.tensors.refer(b"self", tensor)
        if ref.storage is not None and ref.storage.awaited is None:
            recorder.look_for_write(place, ref)
            recorder.tensors.distrust(ref.storage)

    def check_exposed(self) -> None:
        """The kernel that was given these addresses has been launched by now."""
        exposed, self.exposed = self.exposed, {}
        for key, (tensor, place) in exposed.items():
            self._look(tensor, place)
            self._watched[key] = (weakref.ref(tensor, functools.partial(self._drop, key)), place)

    def _drop(self, key: int, _: object) -> None:
        self._watched.pop(key, None)

    def check_all(self) -> None:
        """An address may have been kept, and written through at any time since."""
        watched = {key: (each(), place) for key, (each, place) in self._watched.copy().items()}
        for tensor, place in (watched | self.exposed).values():
            if tensor is not None:
                self._look(tensor, place)
        self.reset()
