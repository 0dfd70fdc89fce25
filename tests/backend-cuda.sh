#!/usr/bin/env bash
# The cuda backend on the real NVRTC, which needs no GPU.
source "$(dirname "$0")/lib.sh"
toolkit=${CUDA_HOME:-/usr/local/cuda}
[[ -f $toolkit/include/nvrtc.h ]] || skip_all "the CUDA toolkit is not installed"
backend=cuda arch=sm_90
# shellcheck source=kernels/toolkit.sh
source "$TENSPECT_SOURCE/tests/kernels/toolkit.sh"

check_declarations -DCHECK_CUDA -I "$toolkit/include"
test_compiler "NVIDIA CUDA" "k.hip(2)"
arch=sm_1 compile portable.hip features "$features"
refused "a made-up architecture" "sm_1" "invalid value"

cp saved/binary-* features.cubin
compile features.cubin features "$features"
json "a cubin is taken, and the user hears that it is unchecked" 0 '.notices[0] | test("not checked")'
backend=hip compile features.cubin features "$features"
refused "hip does not take it" "another vendor's GPU"

if [[ -f $toolkit/lib64/stubs/libcuda.so ]]; then
    run tenspect devices --self-test --backend "{plugin: cuda, runtime: $toolkit/lib64/stubs/libcuda.so}"
    refused "the toolkit's stub of the driver has every function, and does not start" "does not start" "(34)"
fi

done_testing
