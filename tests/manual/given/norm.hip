namespace ops {
template <typename T, int Width>
__global__ void norm(const T *x, T *y, int rows)
{
    int i = blockIdx.x * Width + threadIdx.x;
    y[i] = x[i] / rows;
}
}
