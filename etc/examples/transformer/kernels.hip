// The block's kernels, except for its softmax. They run on hip, cuda and cpu.
#include <hip/hip_runtime.h>

#ifndef TILE
#define TILE 8
#endif

// Every thread of the block gets the sum of all their values.
static __device__ float block_sum(float value)
{
    extern __shared__ float scratch[];
    scratch[threadIdx.x] = value;
    __syncthreads();
    float sum = 0;
    for (unsigned i = 0; i < blockDim.x; i++)
        sum += scratch[i];
    __syncthreads();
    return sum;
}

// One block a row.
__global__ void layer_norm(const float *x, const float *gain, const float *bias, float *y, int rows,
                           int width)
{
    x += blockIdx.x * width;
    y += blockIdx.x * width;
    float sum = 0, squares = 0;
    for (int i = threadIdx.x; i < width; i += blockDim.x)
        sum += x[i];
    float mean = block_sum(sum) / width;
    for (int i = threadIdx.x; i < width; i += blockDim.x)
        squares += (x[i] - mean) * (x[i] - mean);
    float scale = rsqrtf(block_sum(squares) / width + 1e-5f);
    for (int i = threadIdx.x; i < width; i += blockDim.x)
        y[i] = (x[i] - mean) * scale * gain[i] + bias[i];
}

// c[m, n] = a[m, k] b[k, n], where TILE divides all three sizes.
__global__ void matmul(const float *a, const float *b, float *c, int m, int k, int n)
{
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
    float sum = 0;
    for (int start = 0; start < k; start += TILE) {
        a_tile[y][x] = a[row * k + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        __syncthreads();
        float partial = 0;
        for (int i = 0; i < TILE; i++)
            partial += a_tile[y][i] * b_tile[i][x];
        sum += partial;
        __syncthreads();
    }
    c[row * n + column] = sum;
}

__global__ void attention_scores(const float4 *q, const float4 *k, float *scores, int tokens,
                                 int width, float scale)
{
    int key = blockIdx.x * blockDim.x + threadIdx.x, query = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int i = 0; i < width / 4; i++) {
        float4 a = q[query * width / 4 + i], b = k[key * width / 4 + i];
        sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
    }
    scores[query * tokens + key] = sum * scale;
}

__global__ void gelu(float *x, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        x[i] = 0.5f * x[i] * (1 + erff(x[i] * 0.70710678f));
}

__global__ void add_into(float *x, const float *addend, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        x[i] += addend[i];
}
