"""Trainings of a small transformer, with healthy and with leaking habits."""

from __future__ import annotations

import collections
import importlib
import random
from typing import Any

import tenspect.torch

torch: Any = importlib.import_module("torch")

STEPS = 20
HEALTHY = ("plain", "varying_lengths", "window", "emptied_list", "validation", "accumulation")
LEAKING = ("outputs", "outputs_of_varying_lengths", "some_outputs", "graph", "cache_by_shape")
passes = 20  # Of the op that can be slowed.


def _slowed(x: Any) -> Any:
    for _ in range(passes):
        y = x.sin()
    return y


torch.library.define("bench::slowed", "(Tensor x) -> Tensor")
torch.library.impl("bench::slowed", "CPU", _slowed)


def train(run: str, habit: str) -> None:
    nn = torch.nn
    layer = nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
    model = nn.Sequential(nn.Embedding(200, 64), layer, nn.Linear(64, 200))
    optimizer = torch.optim.AdamW(model.parameters())
    kept: Any = collections.deque(maxlen=4 if habit == "window" else None)
    cache: dict[int, Any] = {}
    with tenspect.torch.capture(model, run):
        for step in range(STEPS):
            varies = habit.endswith(("varying_lengths", "by_shape"))
            length = random.randrange(16, 64) if varies else 32
            for _ in range(2 if habit == "accumulation" else 1):
                x = torch.randint(200, (8, length))
                y = model(x)
                nn.functional.cross_entropy(y.flatten(0, 1), x.flatten()).backward()
            torch.ops.bench.slowed(y.detach())
            if habit.startswith("outputs") or habit in ("window", "emptied_list"):
                kept.append(y.detach())
            if habit == "some_outputs" and step % 3 == 0:
                kept.append(y.detach())
            if habit == "emptied_list" and step % 7 == 6:
                kept.clear()
            if habit == "graph":
                kept.append(model(x).mean())
            if habit == "cache_by_shape":
                cache.setdefault(length, torch.ones(length, 1024))
            if habit == "validation" and step % 5 == 4:
                with torch.no_grad():
                    cache[0] = model(torch.randint(200, (32, 32)))
            optimizer.step()
            optimizer.zero_grad()
