/* The self-test's kernels; cpu.c says what each must do. */
#ifndef VALUE
#define VALUE 0
#endif

__kernel void
copy(__global const int *x, __global int *y, int n)
{
    if (get_global_id(0) < n)
        y[get_global_id(0)] = x[get_global_id(0)];
}

__kernel void
scalars(__global long *y, char a, long b, uchar c, float d, short e, uint f, ushort g, int h)
{
    vstore8((long8)(a, b, c, (long)d, e, f, g, h), 0, y);
}

__kernel void
positions(__global int *y, int width, int height, int depth)
{
    int column = get_global_id(0), row = get_global_id(1), layer = get_global_id(2);
    y[(layer * height + row) * width + column] = column + row * 100 + layer * 10000;
}

__kernel void
add(__global const int *x, __global int *y, int n)
{
    y[get_global_id(0)] += x[get_global_id(0)];
}

__kernel void
mirror(__global int *y, __local int *numbers, int n)
{
    numbers[get_local_id(0)] = get_global_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = numbers[63 - get_local_id(0)];
}

__kernel void
constant_value(__global int *y, int n)
{
    y[get_global_id(0)] = VALUE;
}

__kernel void
shifted(__global int *y, int n, int shift)
{
    y[(int)get_global_id(0) + shift] = get_global_id(0);
}
