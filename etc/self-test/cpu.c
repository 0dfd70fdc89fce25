/* The self-test's kernels as plain C. With a grid, each turn of a loop is one work-item. */
#include <stdint.h>

#ifndef VALUE
#define VALUE 0
#endif

void
copy(const int *x, int *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = x[i];
}

void
scalars(int64_t *y, int8_t a, int64_t b, uint8_t c, float d, int16_t e, uint32_t f, uint16_t g,
        int32_t h)
{
    const int64_t all[] = {a, b, c, (int64_t)d, e, f, g, h};
    for (int i = 0; i < 8; i++)
        y[i] = all[i];
}

void
positions(int *y, int width, int height, int depth)
{
    for (int i = 0; i < width * height * depth; i++)
        y[i] = i % width + i / width % height * 100 + i / width / height * 10000;
}

void
add(const int *x, int *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] += x[i];
}

/* Each work-item of a group of 64 gets the opposite one's number, through work-group memory. */
void
mirror(int *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = i ^ 63;
}

void
constant_value(int *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = VALUE;
}

void
shifted(int *y, int n, int shift)
{
    for (int i = 0; i < n; i++)
        y[i + shift] = i;
}
