/* OpenCL kernels for the tests. Those with a twin in suite.c have its name. */
typedef float real;
#ifndef FUDGE
#define FUDGE 1
#endif

__kernel void copy(__global const float *x, __global float *y, int n)
{
    y[get_global_id(0)] = x[get_global_id(0)];
}

__kernel void scale(__global const real *x, __global real *y, int n, real factor)
{
#ifndef EXTRA
#define EXTRA 1
#endif
    y[get_global_id(0)] = x[get_global_id(0)] * factor * EXTRA;
}

__kernel void copy_and_clobber(__global float *x, __global float *y, int n)
{
    y[get_global_id(0)] = x[get_global_id(0)];
    if (get_global_id(0) == 3)
        x[3] = 42;
}

__kernel void next(__global const float *x, __global float *y)
{
    y[get_global_id(0)] = fmax(x[get_global_id(0)], x[get_global_id(0) + 1]);
}

/* One work-group a row, summed as a tree. */
__kernel void sum_rows(__global const float *x, __global float *y, __local float *partial,
                       int rows, int width)
{
    int lane = get_local_id(0);
    float total = 0;
    for (int i = lane; i < width; i += get_local_size(0))
        total += x[get_group_id(0) * width + i];
    partial[lane] = total;
    for (int reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < reach)
            partial[lane] += partial[lane + reach];
    }
    if (lane == 0)
        y[get_group_id(0)] = partial[0];
}

__kernel void halve(__global const half *x, __global half *y, float factor)
{
    vstore_half(vload_half(get_global_id(0), x) * factor * FUDGE, get_global_id(0), y);
}

__kernel void scalars(__global long *whole, __global double *reals, char a, uchar b, short c,
                      ushort d, int e, uint f, long g, ulong h, float i, double j, float2 k)
{
    vstore8((long8)(a, b, c, d, e, f, g, h >> 1), 0, whole);
    vstore4((double4)(i, j, k.x, k.y), 0, reals);
}

__kernel void crash(__global float *y, long far)
{
    y[far] = 1;
}

__kernel void spin(volatile __global float *y)
{
    while (y[1] != 1)
        y[0] = 0;
}
