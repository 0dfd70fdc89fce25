"""Summarises a tensor where it is, so that the host need not wait for each op."""

from __future__ import annotations

import importlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .. import _abi

torch: Any = importlib.import_module("torch")

LARGEST_PIECE = 1 << 24  # Elements. It bounds the temporaries.
KINDS = ("nan", "pos_inf", "neg_inf", "zero", "negative", "subnormal")


class PendingSummary(NamedTuple):
    """For each piece of a tensor: its length, and its counts and sums, still on the device."""

    lengths: list[int]
    integers: list[Any]
    reals: list[Any]
    is_integer: bool
    stream: Any  # On which they are being worked out, where the device has streams.


def _pieces(tensor: Any) -> Iterator[Any]:
    if tensor.numel() <= LARGEST_PIECE:
        yield tensor.reshape(-1)
    elif tensor.shape[0] == 1:
        yield from _pieces(tensor[0])
    else:
        for part in tensor.split(max(1, LARGEST_PIECE // tensor[0].numel())):
            yield from _pieces(part)


def _summarize_piece(piece: Any) -> tuple[Any, Any]:
    is_integer = not (piece.is_floating_point() or piece.is_complex())
    least_normal = 0.0 if is_integer else torch.finfo(piece.dtype).tiny
    exact_range = [each[None] for each in piece.to(torch.int64).aminmax()] if is_integer else []
    if piece.is_complex():
        piece = torch.where(piece.isnan(), math.nan, piece.abs())
    # Not every device has doubles.
    x = piece if piece.dtype == torch.float64 else piece.to(torch.float32)
    size = x.abs()
    kinds = [x != x, x == math.inf, x == -math.inf, x == 0, (x < 0) & (x > -math.inf)]
    marks = torch.stack([*kinds, (size > 0) & (size < least_normal)])
    counts, firsts = marks.sum(1), marks[:3].to(torch.uint8).argmax(1)

    is_finite = size < math.inf
    lowest = torch.where(is_finite, x, math.inf).amin()
    highest = torch.where(is_finite, x, -math.inf).amax()
    # Relative to the largest, so that no sum overflows.
    unit = torch.maximum(lowest.abs(), highest.abs()).clamp(min=torch.finfo(x.dtype).tiny)
    scaled = torch.where(is_finite, x / unit, 0)
    mean = scaled.sum() / is_finite.sum().clamp(min=1)
    spread = torch.where(is_finite, scaled - mean, 0).square().sum()
    reals = torch.stack([lowest, highest, unit, mean, scaled.abs().sum(), spread])
    return torch.cat([counts, firsts, *exact_range]), reals


def summarize(tensor: Any) -> PendingSummary | None:
    """None if it takes a copy to the host."""
    if tensor.numel() == 0 or str(tensor.dtype) == "torch.uint64":
        return None
    stream = torch.cuda.current_stream(tensor.device) if tensor.is_cuda else None
    pending = PendingSummary(
        [], [], [], not (tensor.is_floating_point() or tensor.is_complex()), stream
    )
    try:
        for piece in _pieces(tensor.detach()):
            integers, reals = _summarize_piece(piece)
            pending.lengths.append(piece.numel())
            pending.integers.append(integers)
            pending.reals.append(reals)
    except (RuntimeError, TypeError):
        return None
    return pending


def _fetch(rows: list[Any]) -> dict[int, list[Any]]:
    """One transfer for each device and type."""
    groups: dict[Any, list[Any]] = {}
    for row in rows:
        groups.setdefault((row.device, row.dtype), []).append(row)
    fetched = {}
    for group in groups.values():
        numbers, start = torch.cat(group).cpu().tolist(), 0
        for row in group:
            fetched[id(row)], start = numbers[start : start + len(row)], start + len(row)
    return fetched


def _combine(pending: PendingSummary, fetched: dict[int, list[Any]]) -> _abi.Summary:
    summary = _abi.Summary(parts=_abi.SUMMARY_BASIC)
    summary.first_nan = summary.first_pos_inf = summary.first_neg_inf = -1
    parts = []
    for length, integers, reals in zip(pending.lengths, pending.integers, pending.reals):
        counts = fetched[id(integers)]
        for kind, count, first in zip(KINDS[:3], counts, counts[len(KINDS) :]):
            if count and not getattr(summary, kind):
                setattr(summary, f"first_{kind}", summary.count + first)
        for kind, count in zip(KINDS, counts):
            setattr(summary, kind, getattr(summary, kind) + count)
        summary.count += length
        if length > sum(counts[:3]):
            parts.append((length - sum(counts[:3]), *fetched[id(reals)]))

    finite = sum(part[0] for part in parts)
    summary.positive = finite - summary.zero - summary.negative
    if not parts:
        for name in ("min", "max", "mean", "std", "abs_mean", "l2"):
            setattr(summary, name, math.nan)
        return summary
    summary.min, summary.max = min(part[1] for part in parts), max(part[2] for part in parts)
    unit = max(part[3] for part in parts)
    shares = [(n, u / unit, m, a, s) for n, _, _, u, m, a, s in parts]
    mean = sum(n * u * m for n, u, m, _, _ in shares) / finite
    spread = sum(s * u * u + n * (u * m - mean) ** 2 for n, u, m, _, s in shares)
    summary.mean, summary.std = mean * unit, math.sqrt(spread / finite) * unit
    summary.abs_mean = sum(u * a for _, u, _, a, _ in shares) / finite * unit
    summary.l2 = math.sqrt(spread + finite * mean * mean) * unit
    if pending.is_integer:
        summary.min = summary.integer_min = min(fetched[id(row)][-2] for row in pending.integers)
        summary.max = summary.integer_max = max(fetched[id(row)][-1] for row in pending.integers)
    return summary


def collect(batch: Sequence[PendingSummary]) -> list[_abi.Summary]:
    # Not the whole device: one of its streams may wait for a message that this rank has yet to cause.
    for stream in {pending.stream for pending in batch} - {None}:
        stream.synchronize()
    fetched = _fetch([row for pending in batch for row in (*pending.integers, *pending.reals)])
    return [_combine(pending, fetched) for pending in batch]


def is_capturing() -> bool:
    """Whether this thread's stream records a graph, which an extension may have begun."""
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def allocator_bytes(device: Any) -> tuple[int, int] | None:
    """What is allocated and what is reserved, where the device's module says."""
    module = getattr(torch, device.type, None)
    try:
        return module.memory_allocated(device), module.memory_reserved(device)  # type: ignore[union-attr]
    except (AttributeError, RuntimeError, TypeError):
        return None
