#!/usr/bin/env bash
# Capture of PyTorch, within one process.
source "$(dirname "$0")/../capture/lib.sh"
need_package
need_peers

OMP_NUM_THREADS=1 run "$python" -m pytest -p no:cacheprovider -rA -q --tb=short "$TENSPECT_SOURCE"/tests/torch/test_*.py
pytest_as_tap

done_testing
