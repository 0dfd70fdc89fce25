void
layer_norm(const float *x, const float *w, float *y, int rows, int width)
{
    for (int i = 0; i < rows * width; i++)
        y[i] = x[i] * w[i % width];
}
