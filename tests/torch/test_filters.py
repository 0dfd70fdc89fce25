"""Capture of some ops or steps."""

import numpy
import torch
from models import Model, train


def test_what_is_filtered_out_is_not_scanned(observe, anywhere, monkeypatch):
    from tenspect.torch._tensors import Tensors

    scans, scan = [], Tensors.scan
    monkeypatch.setattr(Tensors, "scan", lambda self, seen: scans.append(1) or scan(self, seen))
    model = Model()
    _, run = observe(lambda: train(model, 4), ops=["head/*"], every=2)
    assert {op.step for op in run.ops} == {0, 2}
    assert 0 < len(scans) <= sum(len(op.tensors) for op in run.ops)


def test_a_write_that_is_filtered_out_is_not_missed(observe, anywhere):
    x = torch.ones(3)
    _, run = observe(lambda: (x.sum(), x.mul_(5), x.sum()), ops=["sum"])
    assert [op.name for op in run.ops] == ["sum", "sum"]
    assert numpy.isclose(run.latest("self").stats["max"], 5)
