/* Kernels of several kinds, to be timed. The first does PASSES passes, and so can be slowed. */
kernel void
iterate(global const float *x, global float *y)
{
    size_t i = get_global_id(0);
    float value = x[i];
    for (int pass = 0; pass < PASSES; pass++)
        value = sqrt(value + 1);
    y[i] = value;
}

kernel void
copy(global const float *x, global float *y)
{
    y[get_global_id(0)] = x[get_global_id(0)];
}

kernel void
activate(global const float *x, global float *y)
{
    y[get_global_id(0)] = tanh(x[get_global_id(0)]);
}

kernel void
multiply(global const float *x, global float *y)
{
    size_t row = get_global_id(0) / 128, column = get_global_id(0) % 128;
    float sum = 0;
    for (size_t k = 0; k < 128; k++)
        sum += x[row * 128 + k] * x[k * 128 + column];
    y[get_global_id(0)] = sum;
}
