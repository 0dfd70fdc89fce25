"""Where several answers are right, turns the reference's into the one that the device chose.

A choice that is not valid is left as the reference made it, and so it fails.
"""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable
from typing import Any

from . import _factorizations as factorizations
from ._operators import OVERWRITTEN, Operator

torch: Any = importlib.import_module("torch")

# They count elements. A nudge parts equal ones, which changes their results altogether.
COUNTERS = {"mode", "_unique", "_unique2", "unique_dim", "unique_consecutive"}
COUNTERS |= {"unique_dim_consecutive", "histc"}

_PICKS = re.compile(r"(arg|cum)?(max|min)|(arg)?sort|topk|(nan)?median|mode|kthvalue")
_POOLS = re.compile(r"(?:adaptive_|fractional_)?max_pool([123])d(_with_indices)?")
_BAGS = {"_embedding_bag", "_embedding_bag_forward_only", "embedding_bag"}
_BAG_MAX = 2
# They keep the LU factors of a matrix or of its transpose, as its strides make cheaper.
_KEEPS_FACTORS = {"_linalg_det", "_linalg_slogdet", "_linalg_solve_ex"}

Values = dict[str, Any]


def settle(
    operator: Operator,
    values: Values,
    results: dict[bytes, Any],
    actual: dict[bytes, Any],
    roundoff: float,
) -> None:
    """Changes `results`. `values` are the arguments that they were made from."""
    for name in _unspecified(operator, values, list(actual)):
        results[name] = actual[name].detach().cpu()
    choose = _chooser(operator, values)
    if choose is None or any(
        n not in results or results[n].shape != actual[n].shape for n in actual
    ):
        return
    theirs = [each.detach().cpu() for each in actual.values()]
    ours = [results[name] for name in actual]
    if any(each.numel() for each in ours):
        results.update(zip(actual, choose(values, ours, theirs, roundoff)))


def _unspecified(operator: Operator, values: Values, names: list[bytes]) -> list[bytes]:
    """The outputs that this call may fill with anything."""
    if operator.name in _BAGS:
        kept = operator.results[3] if values["mode"] == _BAG_MAX else None
        return [name for name in names if name in operator.by_products and name != kept]
    if operator.name in _KEEPS_FACTORS:
        return [name for name in names if name in (b"LU", b"pivots")]
    wanted = values.get("output_mask") or values.get("grad_input_mask")
    if "return_inverse" in values:
        wanted = True, values["return_inverse"], values.get("return_counts")
    unwanted = {name for name, is_wanted in zip(operator.results, wanted or ()) if not is_wanted}
    return [name for name in names if name.partition(b"/")[0] in unwanted]


def _chooser(operator: Operator, values: Values) -> Callable[..., list[Any]] | None:
    name = operator.name
    if _PICKS.fullmatch(name) and not values.get("stable"):
        has_indices = name.startswith("arg") or len(operator.results) == 2
        return (lambda *given: _along_dim(name, *given[:3])) if has_indices else None
    if _POOLS.fullmatch(name) and len(operator.results) == 2:
        return lambda *given: _in_windows(operator, *given[:3])
    if name in _BAGS and values["mode"] == _BAG_MAX:
        return _in_bags
    if name in ("_unique", "_unique2") and not values["sorted"]:
        return _in_any_order
    if name == "histc" and values["self"].is_floating_point():
        return _at_edges
    return factorizations.CHOOSERS.get(name)


def _picks_alike(source: Any, dim: int, ours: Any, theirs: Any) -> Any:
    inside = theirs.clamp(0, source.shape[dim] - 1)
    right, picked = source.gather(dim, ours), source.gather(dim, inside)
    return (inside == theirs) & ((picked == right) | (picked.isnan() & right.isnan()))


def _along_dim(name: str, values: Values, ours: list[Any], theirs: list[Any]) -> list[Any]:
    source, dim, shape = values["self"], values["dim"], ours[-1].shape
    if ours[-1].equal(theirs[-1]):
        return ours
    if dim is None or source.ndim == 0:
        source, dim = source.reshape(-1), 0
    dim %= source.ndim
    kept = (*source.shape[:dim], -1, *source.shape[dim + 1 :])
    ours, theirs = ([each.reshape(kept) for each in side] for side in (ours, theirs))

    if name == "topk" and not values["sorted"]:
        ranks = theirs[0].argsort(dim=dim, stable=True).argsort(dim)
        order = ours[0].argsort(dim).gather(dim, ranks)
        ours = [each.gather(dim, order) for each in ours]
    if name == "mode":
        inside = theirs[1].clamp(0, source.shape[dim] - 1)
        picked = source.gather(dim, inside)
        is_as_common = (source == picked).sum(dim, True) == (source == ours[0]).sum(dim, True)
        ours = [picked.where(is_as_common, ours[0]), inside.where(is_as_common, ours[1])]

    is_valid = _picks_alike(source, dim, ours[-1], theirs[-1])
    if name.startswith("cum"):
        is_valid &= theirs[-1] < torch.ones_like(theirs[-1]).cumsum(dim)
    else:
        # With an index that comes twice, its whole row must be the reference's.
        is_valid &= (theirs[-1].sort(dim)[0].diff(dim=dim) != 0).all(dim, True)
    ours[-1] = theirs[-1].where(is_valid, ours[-1])
    return [each.reshape(shape) for each in ours]


def _in_windows(operator: Operator, values: Values, ours: list[Any], theirs: list[Any]) -> Any:
    if ours[1].equal(theirs[1]):
        return ours
    source, rank = values["self"], int(re.findall(r"\d", operator.name)[0])
    flat = (each.flatten(-rank) for each in (ours[1], theirs[1]))
    is_valid = _picks_alike(source.flatten(-rank), -1, *flat).view(ours[1].shape)
    fresh = {
        name: torch.empty_like(values[name])
        for name, (_, role) in operator.by_keyword.items()
        if role == OVERWRITTEN
    }

    def largest(ramp: Any) -> Any:
        given = {**values, **fresh, "self": ramp.expand_as(source).contiguous()}
        return operator.call_bound(operator.func, given)[0].long()

    # To pool the coordinates gives the bounds of each window, whatever its kind.
    rest, steps = theirs[1], values.get("dilation") or [1]
    for back in range(1, rank + 1):
        size, step = source.shape[-back], steps[-min(back, len(steps))]
        ramp = torch.arange(size, dtype=source.dtype).view(-1, *[1] * (back - 1))
        place, rest, first = rest % size, rest // size, -largest(-ramp)
        is_valid &= (first <= place) & (place <= largest(ramp)) & ((place - first) % step == 0)
    return [ours[0], theirs[1].where(is_valid, ours[1])]


def _in_bags(values: Values, ours: list[Any], theirs: list[Any], _: float) -> list[Any]:
    weight, rows, picks = values["weight"], values["indices"].long(), theirs[3].long()
    bags = torch.searchsorted(values["offsets"].long(), torch.arange(len(rows)), right=True) - 1
    padding = values.get("padding_idx")
    is_member = rows != (-1 if padding is None else padding)
    bags, rows, numbers = bags[is_member], rows[is_member], torch.arange(len(picks))[:, None]
    is_valid = _picks_alike(weight, 0, ours[3].long().clamp(0, len(weight) - 1), picks)
    is_valid &= torch.isin(numbers * len(weight) + picks, bags * len(weight) + rows)
    return [*ours[:3], theirs[3].where(is_valid | ~torch.isin(numbers, bags), ours[3])]


def _in_any_order(values: Values, ours: list[Any], theirs: list[Any], _: float) -> list[Any]:
    order = ours[0].argsort(stable=True)[theirs[0].argsort(stable=True).argsort()]
    inverse = order.argsort()[ours[1]] if values["return_inverse"] else ours[1]
    counts = [ours[2][order]] if values.get("return_counts") else ours[2:]
    return [ours[0][order], inverse, *counts]


def _at_edges(values: Values, ours: list[Any], theirs: list[Any], roundoff: float) -> list[Any]:
    """An element within rounding of an edge may fall into either bin."""
    ordered, info = values["self"].flatten().sort()[0], torch.finfo(theirs[0].dtype)
    low, high = values["min"], values["max"]
    if low == high and len(ordered):
        low, high = ordered[0].item(), ordered[-1].item()
    if low == high:
        return ours
    edges = torch.linspace(low, high, values["bins"] + 1, dtype=ordered.dtype)
    reach = roundoff * (4 * (high - low) + max(abs(low), abs(high))) + info.tiny * info.eps
    below, above = (torch.searchsorted(ordered, edges + each) for each in (-reach, reach))
    fewest, most = (below[1:] - above[:-1]).clamp(min=0), above[1:] - below[:-1]
    return [theirs[0].to(ours[0].dtype).clamp(fewest, most)]
