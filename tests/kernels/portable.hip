// What kernels commonly use. It must compile with hiprtc, with NVRTC and for the host.
#include <hip/hip_runtime.h>

#include <assert.h>
#include <float.h>
#include <hip/hip_fp16.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>

constexpr float lowest() { return -INFINITY; }

namespace outer {
template <class T, int N> __global__ void __launch_bounds__(128) scale(const T *__restrict__ x, T *y, T by)
{
    __shared__ T staged[N];
    staged[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = staged[threadIdx.x] * by;
}
} // namespace outer

extern "C" __global__ void features(const __half *x, float *y, int64_t count, uint8_t flag)
{
    extern __shared__ float spare[];
    assert(count > 0);
    float value = threadIdx.x < count ? __half2float(x[threadIdx.x]) : fmaxf(lowest(), -FLT_MAX);
    for (int distance = warpSize / 2; distance > 0; distance /= 2)
        value = fmaxf(value, __shfl_xor(value, distance));
    float4 four = make_float4(value, rsqrtf(4.0f), __expf(0.0f), fminf(INFINITY, M_PI));
    spare[threadIdx.x] = four.x + four.y + four.z + floorf(four.w) + __popcll(__ballot(flag));
    __syncthreads();
    atomicAdd(y, spare[0]);
}
