/* The block's kernels, except for its softmax. */
#ifndef TILE
#define TILE 8
#endif

/* Every work-item of the group gets the sum of all their values. */
static float
group_sum(float value, __local float *scratch)
{
    int lane = get_local_id(0);
    scratch[lane] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int i = 0; i < get_local_size(0); i++)
        sum += scratch[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    return sum;
}

/* One work-group a row. */
__kernel void
layer_norm(__global const float *x, __global const float *gain, __global const float *bias,
           __global float *y, int rows, int width, __local float *scratch)
{
    int start = get_group_id(0) * width, lane = get_local_id(0), lanes = get_local_size(0);
    float sum = 0, squares = 0;
    for (int i = lane; i < width; i += lanes)
        sum += x[start + i];
    float mean = group_sum(sum, scratch) / width;
    for (int i = lane; i < width; i += lanes)
        squares += (x[start + i] - mean) * (x[start + i] - mean);
    float scale = rsqrt(group_sum(squares, scratch) / width + 1e-5f);
    for (int i = lane; i < width; i += lanes)
        y[start + i] = (x[start + i] - mean) * scale * gain[i] + bias[i];
}

/* c[m, n] = a[m, k] b[k, n], where TILE divides all three sizes. */
__kernel void
matmul(__global const float *a, __global const float *b, __global float *c, int m, int k, int n)
{
    __local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int column = get_global_id(0), row = get_global_id(1);
    int x = get_local_id(0), y = get_local_id(1);
    float sum = 0;
    for (int start = 0; start < k; start += TILE) {
        a_tile[y][x] = a[row * k + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        float partial = 0;
        for (int i = 0; i < TILE; i++)
            partial += a_tile[y][i] * b_tile[i][x];
        sum += partial;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

__kernel void
attention_scores(__global const float4 *q, __global const float4 *k, __global float *scores,
                 int tokens, int width, float scale)
{
    int key = get_global_id(0), query = get_global_id(1), vectors = width / 4;
    float sum = 0;
    for (int i = 0; i < vectors; i++)
        sum += dot(q[query * vectors + i], k[key * vectors + i]);
    scores[query * tokens + key] = sum * scale;
}

__kernel void
gelu(__global float *x, int count)
{
    int i = get_global_id(0);
    if (i < count)
        x[i] = 0.5f * x[i] * (1 + erf(x[i] * M_SQRT1_2_F));
}

__kernel void
add_into(__global float *x, __global const float *addend, int count)
{
    int i = get_global_id(0);
    if (i < count)
        x[i] += addend[i];
}
