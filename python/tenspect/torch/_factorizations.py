"""Turns the reference's factors of a matrix to the signs, bases, order and pivots of the device's.

Each function takes the arguments, the reference's results, the device's, and the roundoff.
"""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from typing import Any

torch: Any = importlib.import_module("torch")

# In roundoffs of the largest one. Eigenvalues that are closer have their vectors in common.
LEAST_GAP = 4
# Elimination magnifies rounding, so pivots within this share of each other are a tie.
PIVOT_TIE = 1e-3

Values = dict[str, Any]


def _clusters(ordered: Any, roundoff: float) -> Any:
    """A number for each value, which those that are as good as equal share."""
    gaps = ordered.diff(prepend=ordered[..., :1]).abs()
    return (gaps > LEAST_GAP * roundoff * ordered.abs().amax(-1, True)).cumsum(-1)


def _rotation(ours: Any, theirs: Any, clusters: Any) -> Any:
    """The unitary matrix that takes our columns nearest to theirs, each within its cluster."""
    overlap = ours.mH @ theirs.to(ours.dtype).nan_to_num(0, 0, 0)
    overlap *= clusters[..., :, None] == clusters[..., None, :]
    # Without any overlap, as where columns are swapped, the column stays as it is.
    overlap.diagonal(0, -2, -1).add_(1e-12)
    left, _, right = torch.linalg.svd(overlap)
    return (left @ right) * (clusters[..., :, None] == clusters[..., None, :])


def _eigh(_: Values, ours: list[Any], theirs: list[Any], roundoff: float) -> list[Any]:
    values, vectors = ours
    if vectors.numel() == 0:
        return ours
    return [values, vectors @ _rotation(vectors, theirs[1], _clusters(values, roundoff))]


def _svd(_: Values, ours: list[Any], theirs: list[Any], roundoff: float) -> list[Any]:
    u, s, vh = ours
    if u.numel() == 0 or s.numel() == 0:
        return ours
    k, m, n = s.shape[-1], u.shape[-1], vh.shape[-2]
    clusters = _clusters(torch.nn.functional.pad(s, (0, max(m, n) + 1 - k)), roundoff)
    left = _rotation(u, theirs[0], clusters[..., :m])
    right = _rotation(vh.mH, theirs[2].mH, clusters[..., :n])
    # Both sides turn together, except where the singular value is 0.
    is_coupled = (clusters[..., :k] != clusters[..., -1:])[..., None]
    right[..., :k, :k] = left[..., :k, :k].where(is_coupled, right[..., :k, :k])
    return [u @ left, s, right.mH @ vh]


def _eig(_: Values, ours: list[Any], theirs: list[Any], roundoff: float) -> list[Any]:
    distances = (theirs[0][..., :, None] - ours[0][..., None, :]).abs().nan_to_num()
    order = torch.empty(ours[0].shape, dtype=torch.long)
    for i in range(order.shape[-1]):
        order[..., i] = distances[..., i, :].argmin(-1)
        distances.scatter_(-1, order[..., i, None, None].expand(*order.shape, 1), math.inf)
    values = ours[0].gather(-1, order)
    if len(ours) == 1 or ours[1].numel() == 0:
        return [values, *ours[1:]]
    vectors = ours[1].take_along_dim(order[..., None, :], -1)
    least = LEAST_GAP * roundoff * values.abs().amax(-1)[..., None, None]
    shares = torch.linalg.pinv(vectors) @ theirs[1].to(vectors.dtype)
    vectors = vectors @ (shares * ((values[..., :, None] - values[..., None, :]).abs() <= least))
    return [values, vectors / vectors.norm(dim=-2, keepdim=True)]


def _qr(_: Values, ours: list[Any], theirs: list[Any], roundoff: float) -> list[Any]:
    q, r = ours
    if q.numel() == 0:
        signs = (r.conj() * theirs[1]).sum(-1, True).sgn()
        return [q, r * signs.where(signs != 0, 1)]
    # Columns beyond those of the matrix may be any basis of what is left.
    turn = _rotation(q, theirs[0], torch.arange(q.shape[-1]).clamp(max=r.shape[-1]))
    return [q @ turn, turn.mH @ r]


def _eliminate(matrix: Any, roundoff: float) -> tuple[Any, Any]:
    """L and U in one, with no pivoting, and whether partial pivoting could have left it so."""
    lu = matrix.clone()
    for i in range(min(lu.shape[-2:])):
        pivot = lu[..., i, i, None]
        lu[..., i + 1 :, i] /= pivot.where(pivot != 0, 1)
        lu[..., i + 1 :, i + 1 :] -= lu[..., i + 1 :, i, None] * lu[..., None, i, i + 1 :]
    # LAPACK ranks complex pivots by the sum of their parts.
    most = (math.sqrt(2) if lu.is_complex() else 1) + max(PIVOT_TIE, LEAST_GAP * roundoff)
    bounds = most * (lu.diagonal(0, -2, -1) != 0)[..., None, :]
    return lu, (lu.tril(-1)[..., : bounds.shape[-1]].abs() <= bounds).flatten(-2).all(-1)


def _lu_factor(values: Values, ours: list[Any], theirs: list[Any], roundoff: float) -> list[Any]:
    matrix, pivots = values["A" if "A" in values else "self"], theirs[1]
    places = torch.arange(1, pivots.shape[-1] + 1)
    if pivots.equal(ours[1]) or not ((places <= pivots) & (pivots <= matrix.shape[-2])).all():
        return ours
    permutation = torch.lu_unpack(matrix, pivots, unpack_data=False)[0]
    lu, is_valid = _eliminate(permutation.mT @ matrix, roundoff)
    return [lu, pivots.where(is_valid[..., None], ours[1]), *ours[2:]]


def _lu(values: Values, ours: list[Any], theirs: list[Any], roundoff: float) -> list[Any]:
    p = theirs[0].to(ours[0].dtype)
    is_permutation = ((p == 0) | (p == 1)).all() and (p @ p.mT == torch.eye(p.shape[-1])).all()
    if p.equal(ours[0]) or not is_permutation:
        return ours
    lu, is_valid = _eliminate(p.mT @ values["A"], roundoff)
    _, lower, upper = torch.lu_unpack(lu, torch.empty(0, dtype=torch.int32), unpack_pivots=False)
    return [p.where(is_valid[..., None, None], ours[0]), lower, upper]


def _old_svd(values: Values, ours: list[Any], theirs: list[Any], roundoff: float) -> list[Any]:
    """It gives V, not its transpose, and zeros for vectors that were not asked for."""
    if not values["compute_uv"]:
        return ours
    u, s, vh = _svd(values, [*ours[:2], ours[2].mH], [*theirs[:2], theirs[2].mH], roundoff)
    return [u, s, vh.mH]


CHOOSERS: dict[str, Callable[..., list[Any]]] = {
    **dict.fromkeys(("_linalg_eigh", "linalg_eigh"), _eigh),
    **dict.fromkeys(("_linalg_svd", "linalg_svd"), _svd),
    **dict.fromkeys(("linalg_eig", "linalg_eigvals", "_linalg_eigvals"), _eig),
    **dict.fromkeys(("linalg_qr", "qr"), _qr),
    **dict.fromkeys(("linalg_lu_factor_ex", "linalg_lu_factor", "_lu_with_info"), _lu_factor),
    "linalg_lu": _lu,
    "svd": _old_svd,
}
