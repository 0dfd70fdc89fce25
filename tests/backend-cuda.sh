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

cat >modern.cu <<'END'
#include <cooperative_groups.h>
#include <cub/block/block_reduce.cuh>
#include <cuda.h>
#include <cuda/std/limits>
#include <cuda_pipeline.h>
#include <stdint.h>
__device__ CUtensorMap map;
__global__ void k(float *y) {
    __shared__ cub::BlockReduce<float, 64>::TempStorage room;
    static_assert(CU_TENSOR_MAP_SWIZZLE_128B == 3 && INT64_MAX > UINT32_MAX && sizeof(uintptr_t) == 8);
    asm volatile("wgmma.fence.sync.aligned;");
    cooperative_groups::this_thread_block().sync();
    *y = cub::BlockReduce<float, 64>(room).Sum(cuda::std::numeric_limits<float>::min());
}
END
arch=sm_90a compile modern.cu k '{inout: y}'
json "the toolkit's headers compile together, for Hopper" 0 '.compiled_only'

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
