/* Faulty on purpose: it does not subtract the row's maximum, and exp overflows above 88.7. */
__kernel void
softmax(__global const float *x, __global float *y, int rows, int width)
{
    int start = get_global_id(0) * width;
    float sum = 0;
    for (int i = 0; i < width; i++)
        sum += exp(x[start + i]);
    for (int i = 0; i < width; i++)
        y[start + i] = exp(x[start + i]) / sum;
}
