"""The work of `tenspect ls` and `tenspect diff`, as a NumPy user would write it.

Usage: with_numpy.py summary|metrics|allclose FILE.npy...
"""

import sys
from typing import Any
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

RTOL, ATOL = 1e-5, 1e-8


def summary(x: NDArray[Any]) -> dict[str, float]:
    # NumPy's f16 arithmetic is slow and its f16 sums overflow, so a careful user widens first.
    tiny = np.finfo(x.dtype).tiny
    x = x.astype(np.float32, copy=False)
    is_finite = np.isfinite(x)
    finite = x if is_finite.all() else x[is_finite]
    magnitudes = np.abs(finite)
    zero = np.count_nonzero(finite == 0)
    return {
        "nan": np.count_nonzero(np.isnan(x)),
        "pos_inf": np.count_nonzero(x == np.inf),
        "neg_inf": np.count_nonzero(x == -np.inf),
        "zero": zero,
        "negative": np.count_nonzero(finite < 0),
        "subnormal": np.count_nonzero(magnitudes < tiny) - zero,
        "min": finite.min(),
        "max": finite.max(),
        "mean": finite.mean(),
        "std": finite.std(),
        "abs_mean": magnitudes.mean(),
        "l2": np.linalg.norm(finite),
    }


def metrics(reference: NDArray[Any], actual: NDArray[Any]) -> dict[str, float]:
    both_finite = np.isfinite(reference) & np.isfinite(actual)
    found = {
        "nan_differs": np.count_nonzero(np.isnan(reference) != np.isnan(actual)),
        "inf_differs": np.count_nonzero(~both_finite & (reference != actual)),
    }
    if not both_finite.all():
        reference, actual = reference[both_finite], actual[both_finite]
    error, size = np.abs(actual - reference), np.abs(reference)
    relative = np.divide(error, size, out=np.zeros_like(error), where=size > 0)
    reference_l2 = np.linalg.norm(reference)
    reference_mean, actual_mean = reference.mean(), actual.mean()
    r, a = reference - reference_mean, actual - actual_mean
    rr, ra = r @ r, r @ a
    return found | {
        "outside": np.count_nonzero(error > ATOL + RTOL * size),
        "max_abs_at": error.argmax(),
        "max_rel_at": relative.argmax(),
        "max_ulp_at": (error / np.spacing(size)).argmax(),
        "relative_l2": np.linalg.norm(error) / reference_l2,
        "cosine": reference @ actual / reference_l2 / np.linalg.norm(actual),
        "pcc": ra / np.sqrt(rr) / np.sqrt(a @ a),
        "slope": ra / rr,
        "offset": actual_mean - ra / rr * reference_mean,
    }


def allclose(reference: NDArray[Any], actual: NDArray[Any]) -> bool:
    return bool(np.allclose(actual, reference, RTOL, ATOL))


WORK: dict[str, Callable[..., object]] = {
    "summary": summary,
    "metrics": metrics,
    "allclose": allclose,
}

if __name__ == "__main__":
    print(WORK[sys.argv[1]](*(np.load(path).ravel() for path in sys.argv[2:])))
