// The dot product of each row of x with w, with a work-item for each row.
#include <hip/hip_runtime.h>

__global__ void dot(const float *x, const float *w, float *y, int rows, int width)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    float sum = 0;
    for (int i = 0; i < width; i++)
        sum += x[row * width + i] * w[i];
    y[row] = sum;
}
