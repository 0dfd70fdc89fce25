#!/usr/bin/env bash
# Kernels, profiles and benchmarks from Python, and profiles of real PyTorch programs.
source "$(dirname "$0")/../capture/lib.sh"
need_package
need_peers
need_opencl

run "$python" "$TENSPECT_SOURCE/etc/examples/profile/add.py"
prints "the example runs" 0 "Time on the device" "p99: "
run "$python" -m pytest -p no:cacheprovider -rA -q --tb=short "$TENSPECT_SOURCE"/tests/profile/test_*.py
pytest_as_tap

done_testing
