// Attention for one head, a tile of keys at a time, with a running softmax. A thread has one query.
#include <hip/hip_runtime.h>

constexpr int TILE = 16;

template <int D>
__global__ void attention(const float *q, const float *k, const float *v, float *out, int tokens,
                          float scale)
{
    __shared__ float keys[TILE][D], values[TILE][D];
    int row = blockIdx.x * TILE + threadIdx.x;
    float query[D], sum[D] = {}, highest = -INFINITY, total = 0;
    for (int d = 0; d < D; d++)
        query[d] = row < tokens ? q[row * D + d] * scale : 0;

    for (int start = 0; start < tokens; start += TILE) {
        int own = start + threadIdx.x;
        for (int d = 0; d < D; d++) {
            keys[threadIdx.x][d] = own < tokens ? k[own * D + d] : 0;
            values[threadIdx.x][d] = own < tokens ? v[own * D + d] : 0;
        }
        __syncthreads();
#ifdef FIXED
        int count = min(TILE, tokens - start);
#else
        int count = TILE; // Faulty on purpose: the zeros that pad the last tile get a weight too.
#endif
        for (int j = 0; j < count; j++) {
            float score = 0;
            for (int d = 0; d < D; d++)
                score += query[d] * keys[j][d];
            float higher = fmaxf(highest, score);
            float kept = expf(highest - higher), weight = expf(score - higher);
            for (int d = 0; d < D; d++)
                sum[d] = sum[d] * kept + weight * values[j][d];
            total = total * kept + weight;
            highest = higher;
        }
        __syncthreads();
    }
    for (int d = 0; d < D && row < tokens; d++)
        out[row * D + d] = sum[d] / total;
}
