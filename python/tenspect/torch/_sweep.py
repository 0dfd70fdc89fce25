"""The calls of the self-test: common operators, and the tensors that they are given."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _private as private

torch: Any = importlib.import_module("torch")
F: Any = torch.nn.functional

FLOATS = (torch.float32, torch.bfloat16, torch.float16, torch.float64)
NUMBERS = (*FLOATS, torch.int64, torch.int32)
INTEGERS = (torch.int64, torch.int32, torch.uint8)
# Lengths are odd, and on both sides of the usual tiles.
FORMS = [("contiguous", shape) for shape in ((1, 1), (7, 13), (33, 257), (515, 5))]
FORMS += [(layout, (7, 13)) for layout in ("transposed", "sliced", "expanded", "offset")]


class Maker:
    """Makes the tensors of one call, by default `rows` by `columns`. Capture does not see that."""

    def __init__(self, device: Any, dtype: Any, layout: str, shape: tuple[int, int]) -> None:
        self.device, self.dtype, self.layout = device, dtype, layout
        self.rows, self.columns = shape
        self.leaves: list[Any] = []
        self._generator = torch.Generator().manual_seed(0)

    def _make(self, shape: Any, fill: Callable[[Any], Any], layout: str = "") -> Any:
        *front, last = shape = tuple(shape or (self.rows, self.columns))
        layout = layout or self.layout
        with private.no_dispatch():
            if layout == "transposed" and front:
                return fill((*front[:-1], last, front[-1])).to(self.device).transpose(-1, -2)
            if layout == "sliced":
                return fill((*front, 2 * last + 3)).to(self.device)[..., 1 : 2 * last : 2]
            if layout == "expanded":
                return fill((1, *shape[1:])).to(self.device).expand(shape)
            if layout == "offset":
                return fill((1 + torch.Size(shape).numel(),)).to(self.device)[1:].view(shape)
            return fill(shape).to(self.device)

    def constant(self, *shape: int, low: float = -2, high: float = 2, layout: str = "") -> Any:
        def fill(size: Any) -> Any:
            values = torch.empty(size, dtype=torch.float64)
            values.uniform_(low, high, generator=self._generator)
            if self.dtype.is_floating_point:
                return values.to(self.dtype)
            return (values * 4).long().to(self.dtype)

        return self._make(shape, fill, layout)

    def __call__(self, *shape: int, **limits: Any) -> Any:
        """One whose gradient is asked for."""
        tensor = self.constant(*shape, **limits)
        if tensor.is_floating_point():
            self.leaves.append(tensor.requires_grad_())
        return tensor

    def positive(self, *shape: int) -> Any:
        return self(*shape, low=0.25)

    def target(self, *shape: int, **limits: Any) -> Any:
        """One that can be written."""
        layout = "contiguous" if self.layout == "expanded" else self.layout
        return self.constant(*shape, layout=layout, **limits)

    def indices(self, end: int, *shape: int) -> Any:
        return self._make(shape, lambda size: torch.randint(end, size, generator=self._generator))

    def mask(self) -> Any:
        return self._make((), lambda size: torch.rand(size, generator=self._generator) < 0.5)

    def image(self) -> Any:
        return self(2, 3, min(self.rows, 17) + 2, min(self.columns, 35) + 2)

    def heads(self) -> Any:
        return self(2, 2, min(self.rows, 67), 16)


class Entry(NamedTuple):
    name: str
    call: Callable[[Maker], Any]
    dtypes: tuple[Any, ...]


def _each(names: str, call: Callable[[Any, Maker], Any], dtypes: Any = FLOATS) -> list[Entry]:
    """Functions of torch, of its functional module or of a tensor, that are called alike."""

    def entry(name: str) -> Entry:
        owners = (torch.Tensor,) if name.endswith("_") else (F, torch)
        function = next(getattr(each, name) for each in owners if hasattr(each, name))
        return Entry(name, lambda t: call(function, t), dtypes)

    return list(map(entry, names.split()))


def _optimizer(name: str, way: str, **options: Any) -> Entry:
    def call(t: Maker) -> None:
        weights = [t.target(), t.target(t.columns)]
        chosen = {way: True} if way else {"foreach": False}
        optimizer = getattr(torch.optim, name)(weights, lr=0.05, **options, **chosen)
        for _ in range(2):
            for each in weights:
                each.grad = t.target(*each.shape, low=0.25)
            optimizer.step()

    return Entry(f"{name} {way}".strip(), call, FLOATS[:2])


def _batch_norm(function: Any, t: Maker) -> Any:
    statistics = t.target(3), t.target(3, low=0.25)
    return function(t.image(), *statistics, t(3), t(3), training=True)


def _casts(t: Maker) -> Any:
    return [t.constant().to(each) for each in (torch.float32, torch.int32, torch.bool)]


def _transfers(t: Maker) -> Any:
    host = Maker("cpu", t.dtype, t.layout, (t.rows, t.columns))
    return host.constant().to(t.device, copy=True), t.constant().to("cpu", copy=True)


def _factories(t: Maker) -> Any:
    place, shape = {"device": t.device, "dtype": t.dtype}, (t.rows, t.columns)
    return torch.full(shape, 3, **place), torch.eye(*shape, **place), torch.arange(99, **place)


ENTRIES = [
    Entry("to another device", _transfers, NUMBERS),
    Entry("to another dtype", _casts, NUMBERS),
    Entry("full, eye, arange", _factories, NUMBERS),
    *_each("clone abs neg sign", lambda f, t: f(t()), NUMBERS),
    *_each("exp expm1 sin cos tanh erf floor round", lambda f, t: f(t())),
    *_each("log log1p sqrt rsqrt reciprocal", lambda f, t: f(t.positive())),
    *_each("relu leaky_relu elu gelu silu sigmoid softplus hardswish", lambda f, t: f(t())),
    *_each("add sub mul", lambda f, t: (f(t(), t()), f(t(), t(t.columns)), f(t(), 3)), NUMBERS),
    *_each("div", lambda f, t: (f(t(), t.positive()), f(t(), 3)), NUMBERS),
    *_each("pow", lambda f, t: (f(t.positive(), t()), f(t(), 2))),
    *_each("maximum eq lt ge", lambda f, t: f(t(), t()), NUMBERS),
    *_each("remainder floor_divide", lambda f, t: f(t(), t.positive()), INTEGERS),
    *_each("bitwise_and bitwise_xor", lambda f, t: f(t(), t()), INTEGERS),
    *_each("clamp", lambda f, t: f(t(), -1, 1), NUMBERS),
    *_each("where", lambda f, t: f(t.mask(), t(), t()), NUMBERS),
    *_each("masked_fill", lambda f, t: f(t(), t.mask(), 3), NUMBERS),
    *_each("sum amax argmax", lambda f, t: (f(t()), f(t(), 0), f(t(), 1)), NUMBERS),
    *_each("mean", lambda f, t: (f(t()), f(t(), 0), f(t(), 1))),
    *_each("any all", lambda f, t: (f(t.mask(), 0), f(t.mask(), 1)), FLOATS[:1]),
    *_each("var", lambda f, t: f(t(), 1, correction=0)),
    *_each("norm", lambda f, t: (f(t()), f(t(), dim=1))),
    *_each("max min sort cumsum", lambda f, t: (f(t(), 0), f(t(), 1)), NUMBERS),
    *_each("softmax log_softmax logsumexp", lambda f, t: (f(t(), 0), f(t(), 1))),
    *_each("topk", lambda f, t: f(t(), min(3, t.columns)), NUMBERS),
    *_each("cat stack", lambda f, t: (f([t(), t()]), f([t(), t()], 1)), NUMBERS),
    *_each("flip", lambda f, t: f(t(), [1]), NUMBERS),
    *_each("roll tril triu", lambda f, t: f(t(), 1), NUMBERS),
    *_each("pad", lambda f, t: f(t(), (1, 2, 0, 3)), NUMBERS),
    *_each("nonzero", lambda f, t: f(t.mask()), FLOATS[:1]),
    *_each("masked_select", lambda f, t: f(t(), t.mask()), NUMBERS),
    *_each("index_select", lambda f, t: f(t(), 0, t.indices(t.rows, 5)), NUMBERS),
    *_each("gather", lambda f, t: f(t(), 1, t.indices(t.columns, t.rows, 3)), NUMBERS),
    *_each("scatter_add", lambda f, t: f(t(), 1, t.indices(t.columns, t.rows, 3), t(t.rows, 3))),
    Entry("index", lambda t: t()[t.indices(t.rows, 5)], NUMBERS),
    *_each("embedding", lambda f, t: f(t.indices(t.rows, 2, 3), t())),
    *_each("mm", lambda f, t: f(t(), t(t.columns, 19))),
    *_each("mv", lambda f, t: f(t(), t(t.columns))),
    *_each("dot", lambda f, t: f(t(t.columns), t(t.columns))),
    *_each("bmm", lambda f, t: f(t(3, t.rows, t.columns), t(3, t.columns, 9))),
    *_each("linear", lambda f, t: f(t(), t(19, t.columns), t(19))),
    *_each("conv1d", lambda f, t: f(t(2, 3, t.columns), t(5, 3, 3), t(5), padding=1)),
    *_each("conv2d", lambda f, t: f(t.image(), t(5, 3, 3, 3), t(5), stride=2, padding=1)),
    Entry("conv2d depthwise", lambda t: F.conv2d(t.image(), t(3, 1, 3, 3), groups=3), FLOATS),
    *_each("conv_transpose2d", lambda f, t: f(t.image(), t(3, 2, 3, 3), stride=2)),
    *_each("max_pool2d avg_pool2d adaptive_avg_pool2d", lambda f, t: f(t.image(), 3)),
    Entry("upsample nearest", lambda t: F.interpolate(t.image(), None, 2), FLOATS),
    Entry("upsample bilinear", lambda t: F.interpolate(t.image(), None, 2, "bilinear"), FLOATS),
    *_each("layer_norm", lambda f, t: f(t(), [t.columns], t(t.columns), t(t.columns))),
    *_each("rms_norm", lambda f, t: f(t(), [t.columns], t(t.columns))),
    *_each("group_norm", lambda f, t: f(t.image(), 3, t(3), t(3))),
    *_each("batch_norm", _batch_norm),
    *_each(
        "scaled_dot_product_attention",
        lambda f, t: [f(t.heads(), t.heads(), t.heads(), is_causal=e) for e in (False, True)],
    ),
    *_each("cross_entropy", lambda f, t: f(t(), t.indices(t.columns, t.rows))),
    *_each("mse_loss smooth_l1_loss", lambda f, t: f(t(), t())),
    *_each("binary_cross_entropy_with_logits", lambda f, t: f(t(), t.constant(low=0, high=1))),
    *_each("zero_ neg_", lambda f, t: f(t.target()), NUMBERS),
    *_each("fill_ clamp_", lambda f, t: f(t.target(), 1), NUMBERS),
    *_each("copy_ add_ mul_", lambda f, t: f(t.target(), t.constant()), NUMBERS),
    *_each("div_", lambda f, t: f(t.target(), t.constant(low=0.25))),
    *_each("lerp_", lambda f, t: f(t.target(), t.constant(), 0.25)),
    *_each("addcmul_ addcdiv_", lambda f, t: f(t.target(), t.constant(), t.constant(low=0.25))),
    *_each("masked_fill_", lambda f, t: f(t.target(), t.mask(), 3), NUMBERS),
    *_each(
        "index_add_",
        lambda f, t: f(t.target(), 0, t.indices(t.rows, 3), t.constant(3, t.columns)),
        NUMBERS,
    ),
    *(_optimizer("SGD", way, momentum=0.9) for way in ("", "foreach")),
    *(_optimizer("AdamW", way) for way in ("", "foreach", "fused")),
]
