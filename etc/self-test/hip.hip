// The self-test's kernels; cpu.c says what each must do.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#ifndef VALUE
#define VALUE 0
#endif

static __device__ int item()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

extern "C" __global__ void copy(const int *x, int *y, int n)
{
    if (item() < n)
        y[item()] = x[item()];
}

__global__ void scalars(long long *y, signed char a, long long b, unsigned char c, float d, short e,
                        unsigned f, unsigned short g, int h)
{
    const long long all[] = {a, b, c, (long long)d, e, f, g, h};
    for (int i = 0; i < 8; i++)
        y[i] = all[i];
}

__global__ void positions(int *y, int width, int height, int depth)
{
    int row = blockIdx.y * blockDim.y + threadIdx.y, layer = blockIdx.z * blockDim.z + threadIdx.z;
    y[(layer * height + row) * width + item()] = item() + row * 100 + layer * 10000;
}

__global__ void add(const int *x, int *y, int n)
{
    y[item()] += x[item()];
}

__global__ void mirror(int *y, int n)
{
    extern __shared__ int numbers[];
    numbers[threadIdx.x] = item();
    __syncthreads();
    y[item()] = numbers[63 - threadIdx.x];
}

__global__ void constant_value(int *y, int n)
{
    y[item()] = VALUE;
}

__global__ void shifted(int *y, int n, int shift)
{
    y[item() + shift] = item();
}

// A bit for each warp function that gives a wrong answer.
__global__ void warps(int *y)
{
    int lane = threadIdx.x % warpSize, sum = lane;
    for (int distance = warpSize / 2; distance > 0; distance /= 2)
        sum += __shfl_xor(sum, distance);
    int wrong = sum != warpSize * (warpSize - 1) / 2;
    wrong |= (__shfl(lane, 3, 8) != lane / 8 * 8 + 3) << 1;
    wrong |= (__shfl_up(lane, 2) != (lane < 2 ? lane : lane - 2)) << 2;
    wrong |= (__shfl_down(lane, 3, 16) != (lane % 16 < 13 ? lane + 3 : lane)) << 3;
    wrong |= (__ballot(lane == warpSize - 1) != 1ull << (warpSize - 1)) << 4;
    wrong |= !__any(lane == 5) << 5;
    wrong |= (__all(lane != 5) != 0) << 6;
    y[item()] = wrong;
}

__global__ void count(int *y)
{
    __shared__ int bins[4];
    if (threadIdx.x < 4)
        bins[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&bins[threadIdx.x % 4], 1);
    __syncthreads();
    if (threadIdx.x < 4)
        atomicAdd(&y[threadIdx.x], bins[threadIdx.x]);
}

__global__ void halves(int *y)
{
    y[item()] = __half2float(__hadd(__float2half(2048.0f), __float2half(float(item()))));
}
