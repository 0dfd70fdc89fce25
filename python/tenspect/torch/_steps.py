"""Tells when a step of the program is over."""

from __future__ import annotations

import importlib
from typing import Any

from .. import _capture
from .._library import library
from ._recorder import Recorder

torch: Any = importlib.import_module("torch")


def _has_optimizer(kind: Any) -> bool:
    # Making an optimizer marks its class so.
    return getattr(kind.step, "hooked", False) or any(map(_has_optimizer, kind.__subclasses__()))


class Steps:
    """They are the optimizer's. A program that has none takes a step with each call of a model."""

    def __init__(self, recorder: Recorder, trusts_classes: bool) -> None:
        self.is_due = False
        self.is_loss_scaled = False
        self._recorder = recorder
        self._trusts_classes = trusts_classes
        self._is_training = False
        self._called: set[int] = set()

    def advance(self) -> None:
        if self._recorder.is_paused:
            return
        self.is_due = self.is_loss_scaled = False
        self._called.clear()
        self._recorder.end_step()
        if not _capture.counts_own_steps:
            library().tsp_next_step()

    def note_update(self) -> None:
        self.is_due = self._is_training = True

    def note_model(self, model: Any) -> bool:
        """Whether this is its first call in the step."""
        if self.is_due:
            self.advance()
        elif id(model) in self._called:
            # Gradients may be accumulating before the optimizer's first step.
            is_accumulating = torch.is_grad_enabled() and self._trusts_classes
            if self._is_training or (is_accumulating and _has_optimizer(torch.optim.Optimizer)):
                return False
            if not model._modules:
                return False
            self.advance()
        self._called.add(id(model))
        return True

    def note_scaling(self, scaler: Any) -> None:
        self._is_training = True
        # With nothing left to take off the scale, an overflow is the program's own.
        self.is_loss_scaled = scaler.is_enabled() and (
            self._recorder.is_paused or scaler.get_scale() > 1
        )
