"""References for the fused attention operators, which differ in layout and in their causal masks."""

from __future__ import annotations

import dataclasses
import importlib
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ._registry import NoReference, Nudge

torch: Any = importlib.import_module("torch")

MOST_SCORES = 1 << 24  # At a time.
_EFFICIENT_FROM_BOTTOM_RIGHT = 2


@dataclasses.dataclass
class Attention:
    query: Any
    key: Any
    value: Any
    scale: float | None
    bias: Any = None
    has_heads_first: bool = True  # [batch, head, position, :], or else [batch, position, head, :].
    # How many keys a query sees on each side of the diagonal. None is all of them.
    left: int | None = None
    right: int | None = None
    is_bottom_right: bool = False  # The corner that the diagonal runs through.
    # With these, the sequences lie one after another in [position, head, :].
    query_starts: Any = None
    key_starts: Any = None
    key_lengths: Any = None
    pages: Any = None
    slopes: Any = None  # Of ALiBi.

    def _sequence(self, tensor: Any, number: int, of_keys: bool = False) -> Any:
        """As [head, position, :]. It is a view, unless it is in pages."""
        starts = self.key_starts if of_keys else self.query_starts
        if of_keys and self.pages is not None:
            used = -(-int(self.key_lengths[number]) // tensor.shape[1])
            part = tensor[self.pages[number, :used]].flatten(0, 1).transpose(0, 1)
        elif starts is not None:
            part = tensor.flatten(0, -3)[starts[number] : starts[number + 1]].transpose(0, 1)
        else:
            part = tensor[number] if self.has_heads_first else tensor[number].transpose(0, 1)
        is_cut = of_keys and self.key_lengths is not None
        return part[:, : self.key_lengths[number]] if is_cut else part

    def _scale(self) -> float:
        return 1 / math.sqrt(self.query.shape[-1]) if self.scale is None else self.scale

    def _of_bias(self, tensor: Any, number: int, rows: slice) -> Any:
        tensor = tensor[(None,) * (4 - tensor.ndim)]
        tensor = tensor[number if len(tensor) > 1 else 0]
        return tensor[:, rows] if tensor.shape[1] > 1 else tensor

    def _blocks(self) -> Iterator[tuple[int, slice, Any, Any, Any, Any]]:
        """A sequence's number, some of its rows, their queries, keys, values and probabilities."""
        count = len(self.query) if self.query_starts is None else len(self.query_starts) - 1
        for number in range(count):
            query = self._sequence(self.query, number)
            key, value = (self._sequence(each, number, True) for each in (self.key, self.value))
            key, value = (e.repeat_interleave(len(query) // len(e), 0) for e in (key, value))
            (heads, length, _), keys = query.shape, key.shape[1]
            diagonal = torch.arange(length)[:, None] + (keys - length) * self.is_bottom_right
            step = max(MOST_SCORES // max(heads * keys, 1), 1)
            for rows in (slice(first, first + step) for first in range(0, length, step)):
                scores = (query[:, rows] @ key.mT).mul_(self._scale())
                ahead = torch.arange(keys) - diagonal[rows]
                if self.bias is not None:
                    scores += self._of_bias(self.bias, number, rows)
                if self.slopes is not None:
                    scores -= self.slopes.expand(count, heads)[number, :, None, None] * ahead.abs()
                if self.left is not None:
                    scores.masked_fill_(ahead < -self.left, -math.inf)
                if self.right is not None:
                    scores.masked_fill_(ahead > self.right, -math.inf)
                # A query that sees no key gives 0.
                weights = scores.softmax(-1).masked_fill_(scores.isneginf().all(-1, True), 0)
                yield number, rows, query[:, rows], key, value, weights

    def forward(self, nudge: Nudge) -> Any:
        out = self.query.new_zeros(*self.query.shape[:-1], self.value.shape[-1])
        for number, rows, _, _, value, weights in self._blocks():
            self._sequence(out, number)[:, rows] = nudge(weights) @ value
        return out

    def backward(self, grad_out: Any, out: Any, grad_logsumexp: Any, nudge: Nudge) -> Any:
        """It makes the probabilities anew, since each backend pads and scales its logsumexp."""
        grads = [torch.zeros_like(each) for each in (self.query, self.key, self.value)]
        grad_bias = None if self.bias is None else torch.zeros_like(self.bias)
        for number, rows, query, key, value, weights in self._blocks():
            grad = self._sequence(grad_out, number)[:, rows]
            # From the rounded output, as kernels do. It is what limits their accuracy.
            mean = (grad * self._sequence(out, number)[:, rows]).sum(-1, True)
            if grad_logsumexp is not None:
                mean -= self._sequence(grad_logsumexp.mT[..., None], number)[:, rows]
            grad_scores = nudge(weights * (grad @ value.mT - mean))
            if grad_bias is not None:
                part = self._of_bias(grad_bias, number, rows)
                part += grad_scores.sum_to_size(part.shape)
            grad_scores *= self._scale()
            self._sequence(grads[0], number)[:, rows] = grad_scores @ key
            for total, more in (grads[1], grad_scores.mT @ query), (grads[2], weights.mT @ grad):
                part = self._sequence(total, number, True)
                part += nudge(more).unflatten(0, (len(part), -1)).sum(1)
        return *grads, grad_bias


def _attention(call: dict[str, Any], **details: Any) -> Attention:
    details.setdefault("right", 0 if call.get("is_causal") else None)
    return Attention(call["query"], call["key"], call["value"], call["scale"], **details)


def _packing(call: dict[str, Any]) -> dict[str, Any]:
    if call["query"].ndim == 4:
        return {"key_lengths": call.get("seqused_k"), "pages": call.get("block_table")}
    names = {"query_starts": "cum_seq_q", "key_starts": "cum_seq_k"}
    names |= {"key_lengths": "seqused_k", "pages": "block_table"}
    return {field: call.get(name) for field, name in names.items()}


def _plain(call: dict[str, Any]) -> Attention:
    return _attention(call, bias=call.get("attn_bias"))


def _plain_flash(call: dict[str, Any]) -> Attention:
    return _attention(call, is_bottom_right=True)


def _flash(call: dict[str, Any]) -> Attention:
    sizes = call.get("window_size_left"), call.get("window_size_right")
    left, right = (None if size is None or size < 0 else size for size in sizes)
    return _attention(
        call,
        has_heads_first=False,
        left=left,
        right=0 if call["is_causal"] else right,
        is_bottom_right=True,
        slopes=call.get("alibi_slopes"),
        **_packing(call),
    )


def _efficient(call: dict[str, Any]) -> Attention:
    window, mask_type = call.get("window_size"), call["custom_mask_type"]
    return _attention(
        call,
        bias=call["bias"],
        has_heads_first=False,
        left=window - 1 if window else None,
        right=0 if mask_type else None,
        is_bottom_right=mask_type == _EFFICIENT_FROM_BOTTOM_RIGHT,
        query_starts=call["cu_seqlens_q"],
        key_starts=call["cu_seqlens_k"],
        key_lengths=call.get("seqlen_k"),
    )


def _cudnn(call: dict[str, Any]) -> Attention:
    if call["is_causal"] and call.get("seqused_k") is not None:
        raise NoReference("the corner of its causal mask over a cache is not known")
    return _attention(call, bias=call.get("attn_bias"), **_packing(call))


def _forward(describe: Callable[[Any], Attention], nudge: Nudge, **call: Any) -> Any:
    out = describe(call).forward(nudge)
    if "out" not in call:
        return (out,)
    call["out"].copy_(out)
    return None


def _backward(describe: Callable[[Any], Attention], nudge: Nudge, **call: Any) -> Any:
    grad_out = call["grad_out" if "grad_out" in call else "grad_out_"]
    return describe(call).backward(grad_out, call["out"], call.get("grad_logsumexp"), nudge)


REFERENCES: dict[str, Callable[..., Any]] = {}
for _name, _describe in {
    "_scaled_dot_product_flash_attention": _plain_flash,
    "_scaled_dot_product_efficient_attention": _plain,
    "_scaled_dot_product_cudnn_attention": _plain,
    "_scaled_dot_product_fused_attention_overrideable": _plain,
    "_flash_attention_forward": _flash,
    "_efficient_attention_forward": _efficient,
    "_cudnn_attention_forward": _cudnn,
}.items():
    REFERENCES[_name] = REFERENCES[f"{_name}_no_dropout_inplace"] = partial(_forward, _describe)
    REFERENCES[_name.removesuffix("_forward") + "_backward"] = partial(_backward, _describe)
