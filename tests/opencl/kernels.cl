#include "parts/real.h"

typedef struct {
    float scale;
    int count;
} Settings;

__kernel void minus_one(__global int *out) { out[get_global_id(0)] = -1; }

__kernel void root(__global const real *x, __global real *y, real shift)
{
    size_t i = get_global_id(0);
    y[i] = sqrt(x[i] + shift);
}

__kernel void copy(__global float *from, __global float *to)
{
    to[get_global_id(0)] = from[get_global_id(0)];
}

__kernel void scale_into(__global const float *x, __global float *y, float beta)
{
    size_t i = get_global_id(0);
    y[i] = x[i] + beta * y[i];
}

__kernel void as_bytes(__global uchar *out) { ((__global float *)out)[get_global_id(0)] = NAN; }

__kernel void in_struct(__global Settings *out) { out[get_global_id(0)].scale = NAN; }

__kernel void mixed(__global const Settings *table, Settings own, float4 terms,
                    __local float *scratch, __global const float *absent, __global float *y)
{
    scratch[get_local_id(0)] = table[0].scale * own.scale + terms.w + own.count;
    y[get_global_id(0)] = sqrt(scratch[get_local_id(0)] - get_global_id(0) + (absent != 0));
}

__kernel void paint(__write_only image2d_t image)
{
    write_imagef(image, (int2)(get_global_id(0), 0), (float4)(2));
}

__kernel void stray(__global float *x, ulong step) { x[get_global_id(0) * step] = 1; }

__kernel void paint_roots(__global const float *x, __write_only image2d_t image)
{
    write_imagef(image, (int2)(get_global_id(0), 1), (float4)(sqrt(x[get_global_id(0)])));
}

__kernel void fetch(__read_only image2d_t image, __global float *y)
{
    y[get_global_id(0)] = read_imagef(image, (int2)(get_global_id(0), 1)).x;
}

__kernel void racy(__global float *y) { y[0] = get_global_id(0); }

__kernel void plain_struct(__global Settings *out) { out[get_global_id(0)] = (Settings){2, -1}; }
