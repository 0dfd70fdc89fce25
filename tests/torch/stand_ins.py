"""CPU kernels that stand in for a device's. They say nothing about that device itself."""

import contextlib
import functools

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten


@contextlib.contextmanager
def kernel(name, function):
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl(name, function, "CPU")
        yield


def operator(name):
    return functools.reduce(getattr, name.split("."), torch.ops.aten)


def outcome(observe, function):
    """The outputs that verify finds wrong. There must be no gap."""
    result, _ = observe(function, verify="all")
    assert result.gaps == [], str(result)
    return [each.tensor for each in result if each.kind == "mismatch"]


def assert_judged(observe, name, args, results, judged, **kwargs):
    """With a kernel that gives `results`, it passes. With one of the first few off, it fails."""
    leaves, spec = tree_flatten(results)
    leaves = [each.detach() if torch.is_tensor(each) else each for each in leaves]

    def wrong_outputs(damaged):
        given = [each * 1.1 if i == damaged else each for i, each in enumerate(leaves)]
        with kernel(name, lambda *_, **__: tree_unflatten(given, spec)), torch.no_grad():
            return outcome(observe, lambda: operator(name)(*args, **kwargs))

    assert wrong_outputs(None) == []
    for i in range(judged):
        assert leaves[i] is None or len(wrong_outputs(i)) == 1, f"result {i} of {name}"
