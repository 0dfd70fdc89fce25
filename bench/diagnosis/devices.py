"""Imitations of devices on the CPU: plain, honest in other ways, and faulty."""

from __future__ import annotations

import collections
import importlib
import math
import random
from typing import Any

from networks import torch

dispatch: Any = importlib.import_module("torch.utils._python_dispatch")
pytree: Any = importlib.import_module("torch.utils._pytree")

PRODUCTS = ("mm", "addmm", "bmm")
ATTENTION = "_scaled_dot_product_flash_attention_for_cpu"
FAULTS = ("2% scale", "zeroed tile", "one element", "dropped tail", "no update")


def _convert(values: Any, dtype: Any) -> Any:
    return pytree.tree_map_only(
        torch.Tensor, lambda x: x.to(dtype) if x.is_floating_point() else x, values
    )


class Plain(dispatch.TorchDispatchMode):  # type: ignore[misc]
    """The CPU's own kernels, but that products are summed in f32, as on accelerators."""

    def __torch_dispatch__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.run(func, func.overloadpacket.__name__, args, kwargs or {})

    def run(self, func: Any, name: str, args: Any, kwargs: Any) -> Any:
        if name in PRODUCTS or name.startswith("convolution"):
            return _convert(func(*_convert(args, torch.float32), **kwargs), args[0].dtype)
        return func(*args, **kwargs)


def _fast_exp(x: Any) -> Any:
    return torch.exp2(x * math.log2(math.e))


def _cut_to_tf32(x: Any) -> Any:
    return (x.contiguous().view(torch.int32) & ~0x1FFF).view(torch.float32)


class Honest(Plain):
    """TF32, split sums with narrow parts, a bias after rounding, narrow probabilities, fast exp."""

    def run(self, func: Any, name: str, args: Any, kwargs: Any) -> Any:
        if name in PRODUCTS and not kwargs:
            a, b = args[-2:]
            if a.dtype == torch.float32:
                a, b = _cut_to_tf32(a), _cut_to_tf32(b)
            pieces = zip(a.float().chunk(4, -1), b.float().chunk(4, -2))
            total = sum((x @ y).to(a.dtype).float() for x, y in reversed(list(pieces)))
            total = torch.as_tensor(total).to(a.dtype)
            return total + args[0] if name == "addmm" else total
        if name == "silu":
            x = args[0].float()
            return (x / (1 + _fast_exp(-x))).to(args[0].dtype)
        if name == "_softmax":
            x = args[0].float()
            p = _fast_exp(x - x.amax(args[1], True))
            return (p * p.sum(args[1], True).reciprocal()).to(args[0].dtype)
        result = super().run(func, name, args, kwargs)
        if name == ATTENTION:
            result[0].copy_(self._attend(*args, **kwargs))
        return result

    def _attend(
        self, q: Any, k: Any, v: Any, _: float = 0, causal: bool = False, **more: Any
    ) -> Any:
        k, v = (x.float().repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
        scores = q.float() @ k.mT * (more.get("scale") or q.shape[-1] ** -0.5)
        scores = scores if more.get("attn_mask") is None else scores + more["attn_mask"]
        if causal:
            scores = scores + torch.full(scores.shape[-2:], -math.inf).triu(1)
        p = _fast_exp(scores - scores.amax(-1, True))
        return (p.to(q.dtype).float() @ v / p.sum(-1, True)).nan_to_num(0)


class Faulty(Plain):
    """Spoils a share of the calls, and lets the faults run on."""

    def __init__(self, share: float, seed: str) -> None:
        super().__init__()
        self._share, self._dice = share, random.Random(seed)
        self._calls: collections.Counter[str] = collections.Counter()
        self.planted: dict[tuple[str, int], str] = {}  # By the op's type and its count.

    def run(self, func: Any, name: str, args: Any, kwargs: Any) -> Any:
        self._calls[str(func)] += 1
        is_random = torch.Tag.nondeterministic_seeded in func.tags and name != ATTENTION
        computes = not (func.is_view or is_random or "empty" in name or name.startswith("_unsafe"))
        computes &= torch.Tag.inplace_view not in func.tags and func.namespace == "aten"
        if not computes or self._dice.random() >= self._share * (2 if name in PRODUCTS else 1):
            return super().run(func, name, args, kwargs)
        fault = self._dice.choice(FAULTS[:3])
        if name in PRODUCTS and args[-1].shape[-2] >= 32 and self._dice.random() < 0.5:
            fault = "dropped tail"
        if name.endswith("_") and torch.is_tensor(args[0]) and self._dice.random() < 0.5:
            fault = "no update"
        before = args[0].clone() if fault == "no update" else None
        result = super().run(func, name, args, kwargs)
        output: Any = pytree.tree_leaves(result)[0] if result is not None else None
        if not torch.is_tensor(output) or not output.is_floating_point() or output.numel() < 64:
            return result
        if fault == "dropped tail":
            kept = args[-1].shape[-2] - args[-1].shape[-2] // 32
            cut = (*args[:-2], args[-2][..., :kept], args[-1][..., :kept, :])
            before = super().run(func, name, cut, kwargs)
        spoiled = before if before is not None else self._spoil(fault, output)
        # Masks have no meaningful deviation, and a fault that changes nothing is none.
        if output.abs().max() < 6e4 and spoiled.isfinite().all() and not spoiled.equal(output):
            output.copy_(spoiled)
            self.planted[str(func), self._calls[str(func)]] = fault
        return result

    def _spoil(self, fault: str, output: Any) -> Any:
        wide = output.float().contiguous().clone()
        if fault == "2% scale":
            wide *= 1.02
        elif fault == "one element":
            wide.view(-1)[self._dice.randrange(wide.numel())] += 3 * wide.std()
        else:
            matrix = wide.view(-1, wide.shape[-1])
            row, column = (self._dice.randrange(max(extent - 7, 1)) for extent in matrix.shape)
            matrix[row : row + 8, column : column + 8] = 0
        return wide.to(output.dtype)
