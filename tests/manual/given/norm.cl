kernel void
layer_norm(global const float *x, global const float *w, global float *y, int rows, int width)
{
    size_t start = get_global_id(0) * width;
    for (int i = 0; i < width; i++)
        y[start + i] = x[start + i] * w[i];
}
