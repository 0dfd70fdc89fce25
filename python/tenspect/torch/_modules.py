"""Captures what goes into and comes out of each module, through hooks."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from .. import _abi
from ._observer import NO_ATTRIBUTES, Observer, describe_op
from ._operators import tensors_in
from ._recorder import Record
from ._scopes import Line, Scopes

torch: Any = importlib.import_module("torch")
optimizers: Any = importlib.import_module("torch.optim.optimizer")

MOST_NODES = 64  # Of autograd's, in one call of a module with no modules inside.
Named = list[tuple[bytes, Any]]


def _named(value: Any, name: bytes) -> Named:
    found: Named = []
    tensors_in(value, name, found)
    return found


class _Calls(threading.local):
    def __init__(self) -> None:
        self.open: list[tuple[Any, str, Record | None, int]] = []
        self.spent = 0  # In our hooks, in nanoseconds.
        self.spent_before: list[int] = []  # That, when each open call began.


class ModuleObserver(Observer):
    def reset(self) -> None:
        super().reset()
        self.recorder.tensors.is_cache_trusted = False
        self._scopes = Scopes(lambda *_: None)
        self._calls = _Calls()

    def attach(self) -> None:
        super().attach()
        hooks = torch.nn.modules.module
        for handle in [
            hooks.register_module_forward_pre_hook(self._before_module),
            hooks.register_module_forward_hook(self._after_module, always_call=True),
            optimizers.register_optimizer_step_pre_hook(lambda *_: self.flush()),
            optimizers.register_optimizer_step_post_hook(self._after_update),
        ]:
            self._undo.callback(handle.remove)
        self._follow("scale", lambda scaler, *_: self.steps.note_scaling(scaler))
        self._follow("_unscale_grads_", self._after_unscaling)
        self._follow("update", lambda *_: self.steps.note_update())

    def _follow(self, name: str, hook: Callable[..., None]) -> None:
        """GradScaler has no hooks of its own."""
        method = getattr(torch.amp.GradScaler, name)

        @functools.wraps(method)
        def followed(*args: Any, **kwargs: Any) -> Any:
            result = method(*args, **kwargs)
            if self._is_watching():
                with self._guarded():
                    hook(*args)
            return result

        setattr(torch.amp.GradScaler, name, followed)
        self._undo.callback(setattr, torch.amp.GradScaler, name, method)

    def _is_watching(self) -> bool:
        return not torch.compiler.is_compiling() and (self.is_ready or self.get_ready())

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        began = time.monotonic_ns()
        try:
            with self.recorder.lock, torch._C.DisableTorchFunction(), torch.no_grad():
                yield
        except Exception as error:
            self.stumble(error)
        self._calls.spent += time.monotonic_ns() - began

    def _begin(self, op: _abi.Op, inputs: Named) -> Record:
        tensors = self.recorder.tensors
        return self.recorder.begin(op, NO_ATTRIBUTES, [tensors.sight(*each) for each in inputs])

    def _end(self, record: Record, outputs: Named, ended: int = 0) -> None:
        """With no time, the hook came after the work, and the op is only a marker."""
        record.times[1] = ended or record.times[0]
        try:
            self.recorder.end(record, [], [self.recorder.tensors.sight(*each) for each in outputs])
        except BaseException:
            self.recorder.abandon(record)
            raise

    def _before_module(self, module: Any, args: Any) -> None:
        if not self._is_watching():
            return
        calls, path, record = self._calls.open, "", None
        with self._guarded():
            scope, inner, user = self._scopes.locate(sys._getframe())
            if not scope.in_compiled:
                is_recomputed = torch._C._current_autograd_node() is not None
                if not calls and not is_recomputed and self.steps.note_model(module):
                    self.names.add_model(module)
                path = self.names.path_of(module, calls[-1][1] if calls else "")
                op = describe_op(path, _abi.encode(type(module).__name__), inner, user, 0)
                weights = [(b"", each) for each in module._parameters.values() if each is not None]
                record = self._begin(op, _named(args, b"args") + weights)
        calls.append((module, path, record, torch._C._autograd._get_sequence_nr()))
        self._calls.spent_before.append(self._calls.spent)

    def _after_module(self, module: Any, args: Any, result: Any) -> None:
        if not self._is_watching() or not self._calls.open or self._calls.open[-1][0] is not module:
            return
        _, path, record, first_node = self._calls.open.pop()
        ended, spent = time.monotonic_ns(), self._calls.spent - self._calls.spent_before.pop()
        if record is None:
            return
        record.capture_time = spent
        outputs = _named(result, b"out")
        with self._guarded():
            # Only a failed call gets here while its exception is being handled by torch itself.
            if result is None and sys._getframe(1).f_code.co_name == "_call_impl":
                record.error = sys.exc_info()[1]
            self._end(record, outputs, ended)
        if not module._modules and torch.is_grad_enabled():
            with self._guarded():
                _, inner, user = self._scopes.locate(sys._getframe())
                self._follow_backward(path, first_node, outputs, inner, user)

    def _follow_backward(
        self, path: str, first_node: int, outputs: Named, inner: Line, user: Line
    ) -> None:
        """Hooks the module's own nodes, since a full backward hook forbids in-place ops."""
        pending = [tensor.grad_fn for _, tensor in outputs if tensor.grad_fn is not None]
        visited: set[Any] = set()
        while pending and len(visited) < MOST_NODES:
            node = pending.pop()
            if node in visited or hasattr(node, "variable") or node._sequence_nr() < first_node:
                continue
            visited.add(node)
            following = [each for each, _ in node.next_functions if each is not None]
            owners = [getattr(each, "variable", None) for each, _ in node.next_functions]
            names = [owner is not None and self.names.parameter(owner) for owner in owners]
            kind = _abi.encode(type(node).__name__)
            site = (f"{path}/backward", kind, inner, user)
            node.register_hook(functools.partial(self._after_node, site, names))
            pending += following

    def _after_node(self, site: Any, names: list[Any], made: Any, given: Any) -> None:
        if not self._is_watching():
            return
        with self._guarded():
            op = describe_op(*site, _abi.OP_LOSS_SCALED * self.steps.is_loss_scaled)
            record = self._begin(op, _named(given, b"grad_output"))
            for name, gradient in zip(names, made):
                if name and gradient is not None:
                    self.recorder.tensors.name(gradient, f"{name}.grad", _abi.TENSOR_GRADIENT)
            self._end(record, _named(made, b"grad_input"))

    def _record_on_parameters(self, name: str, optimizer: Any, writes_parameters: bool) -> None:
        self.names.add_optimizer(optimizer)
        groups = optimizer.param_groups
        moved = [each for group in groups for each in group["params"] if each.grad is not None]
        _, inner, user = self._scopes.locate(sys._getframe())
        op = describe_op(name, _abi.encode(type(optimizer).__name__), inner, user, 0)
        record = self._begin(op, _named([each.grad for each in moved], b"grad"))
        self._end(record, _named(moved if writes_parameters else [], b"parameter"))

    def _after_unscaling(self, _: Any, optimizer: Any, *__: Any) -> None:
        self._record_on_parameters("GradScaler/unscale_", optimizer, False)

    def _after_update(self, optimizer: Any, *_: Any) -> None:
        if self._is_watching():
            with self._guarded():
                self._record_on_parameters("optimizer", optimizer, True)
                self.steps.note_update()
