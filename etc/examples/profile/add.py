"""Profiles and times the sum of two f16 tensors on OpenCL. It writes into ./out."""

import pathlib
from typing import Any

import numpy as np

import tenspect

add = tenspect.kernel(pathlib.Path(__file__).with_name("add.cl"), "add", backend="opencl")


@tenspect.profile(
    working_directory="out",
    save_neff_name="file.neff",
    save_trace_name="profile-custom.ntff",
    num_execs=20,
    profile_nth=10,
    overwrite=True,
)
def profiled_add(a: Any, b: Any) -> Any:
    return add(a, b)


a, b = np.random.default_rng(0).random((2, 128, 1024)).astype(np.float16)
np.testing.assert_array_equal(profiled_add(a, b), a + b)

timed_add = tenspect.benchmark(warmup=5, iters=50)(add)
timed_add(a, b)
assert timed_add.benchmark_result is not None
print(f"p99: {timed_add.benchmark_result.nc_latency.get_latency_percentile(99):.0f} us")
