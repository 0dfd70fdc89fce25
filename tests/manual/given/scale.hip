template <int Width>
__global__ void scale(float *x, int rows, float factor)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = 0; row < rows && i < Width; i++)
        x[row * Width + i] *= factor;
}
