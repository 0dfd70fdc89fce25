// Faulty on purpose: it does not subtract the row's maximum, and expf overflows above 88.7.
#include <hip/hip_runtime.h>

__global__ void softmax(const float *x, float *y, int rows, int width)
{
    int start = (blockIdx.x * blockDim.x + threadIdx.x) * width;
    float sum = 0;
    for (int i = 0; i < width; i++)
        sum += expf(x[start + i]);
    for (int i = 0; i < width; i++)
        y[start + i] = expf(x[start + i]) / sum;
}
