#include <hip/hip_runtime.h>

__global__ void softmax(const float *x, float *y, int rows, int width)
{
    int start = (blockIdx.x * blockDim.x + threadIdx.x) * width;
    float highest = -INFINITY, sum = 0;
    for (int i = 0; i < width; i++)
        highest = fmaxf(highest, x[start + i]);
    for (int i = 0; i < width; i++)
        sum += expf(x[start + i] - highest);
    for (int i = 0; i < width; i++)
        y[start + i] = expf(x[start + i] - highest) / sum;
}
