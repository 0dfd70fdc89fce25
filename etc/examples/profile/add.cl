/* Without cl_khr_fp16, as on PoCL, a half can only be loaded and stored. */
kernel void
add(global const half *a, global const half *b, global half *sum)
{
    size_t i = get_global_id(0);
    vstore_half(vload_half(i, a) + vload_half(i, b), i, sum);
}
