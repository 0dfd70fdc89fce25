"""Operators whose usual formula subtracts terms that it has rounded, as in 1 + erf(x) for x < 0.

No nudge of their inputs shows that, so a nudged draw also moves their result by a rounding of
those terms.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from ._registry import Nudge

torch: Any = importlib.import_module("torch")

# For kernels that compute in float32 at least, whatever their tensors hold.
_WITHIN_KERNEL = 2.0**-23
_NO_REDUCTION, _MEAN = 0, 1

Values = dict[str, Any]


def _of_one(_: Values, results: list[Any], error: Nudge, share: float) -> Any:
    return error(torch.ones_like(results[0]))


def _gelu(call: Values, _: list[Any], error: Nudge, share: float) -> Any:
    return error(call["self"]) * share


def _gelu_backward(call: Values, _: list[Any], error: Nudge, share: float) -> Any:
    return error(call["grad_output"] * (1 + call["self"].abs())) * share


def _glu_backward(call: Values, _: list[Any], error: Nudge, share: float) -> Any:
    value, gate = call["self"].chunk(2, call["dim"])
    moved = error(call["grad_output"] * value * gate.sigmoid())
    return torch.cat([torch.zeros_like(moved), moved], call["dim"])


def _binary_cross_entropy(call: Values, _: list[Any], error: Nudge, share: float) -> Any:
    moved = error(call["self"] * (1 if call["weight"] is None else call["weight"]))
    if call["reduction"] == _NO_REDUCTION:
        return moved
    return moved.mean() if call["reduction"] == _MEAN else moved.sum()


def _distances(call: Values, results: list[Any], error: Nudge, share: float) -> Any:
    """Large ones go by |a|^2 + |b|^2 - 2ab."""
    if call.get("p", 2) != 2:
        return 0
    squares = call["x1"].square().sum(-1, True) + call["x2"].square().sum(-1, True).mT
    return (results[0].square() + error(squares).abs() * share).sqrt() - results[0]


def _layer_norm(call: Values, results: list[Any], error: Nudge, share: float) -> Any:
    """The CPU scales the input and its mean apart."""
    weight = 1 if call["weight"] is None else call["weight"]
    return error(call["input"] * results[2] * weight) * share


def _interpolation(call: Values, results: list[Any], error: Nudge, share: float) -> Any:
    """A weight is what is left of a coordinate, so it has fewer digits in a large image."""
    source = next(call[name] for name in ("self", "input", "grad_output") if name in call)
    dims = tuple(range(2, source.ndim))
    peak = torch.maximum(*(each.abs().amax(dims, True) for each in (source, results[0])))
    longest = max(*source.shape[2:], *results[0].shape[2:])
    return error(peak.expand_as(results[0]) * longest / 8) * share


_INTERPOLATIONS = [
    name + suffix
    for name in (
        *("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d", "upsample_bicubic2d"),
        *("_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"),
    )
    for suffix in ("", "_backward")
]
_MOVEMENTS: dict[str, Callable[[Values, list[Any], Nudge, float], Any]] = {
    **dict.fromkeys(("_log_softmax", "log_softmax", "special_log_softmax"), _of_one),
    **dict.fromkeys(("logsumexp", "special_logsumexp", "cross_entropy_loss"), _of_one),
    **dict.fromkeys(("hann_window", "hamming_window", "blackman_window"), _of_one),
    **dict.fromkeys(("_euclidean_dist", "_cdist_forward", "cdist"), _distances),
    **dict.fromkeys(_INTERPOLATIONS, _interpolation),
    "gelu": _gelu,
    "gelu_backward": _gelu_backward,
    "glu_backward": _glu_backward,
    "binary_cross_entropy_with_logits": _binary_cross_entropy,
    "native_layer_norm": _layer_norm,
}


def share_of(roundoff: float) -> float:
    """How much of a nudge a rounding within a kernel is."""
    return min(_WITHIN_KERNEL / roundoff, 1)


def move(name: str, values: Values, results: list[Any], nudge: Nudge, roundoff: float) -> Any:
    """The first result, with what such a rounding does to it."""
    movement = _MOVEMENTS.get(name)
    if movement is None:
        return results[0]
    share = share_of(roundoff)
    return results[0] + movement(values, results, lambda terms: nudge(terms) - terms, share)
