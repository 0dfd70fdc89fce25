/* C kernels for the tests: sound ones, and then one for each kind of fault. */
#include <complex.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

void
copy(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = x[i];
}
void
scale(const float *x, float *y, int n, float factor)
{
    for (int i = 0; i < n; i++)
        y[i] = x[i] * factor;
}
void
shift(const float *x, float *y, int n, float offset)
{
    for (int i = 0; i < n; i++)
        y[i] = x[i] + offset;
}
void
add(const float *a, const float *b, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = a[i] + b[i];
}
void
increment(float *x, int n)
{
    for (int i = 0; i < n; i++)
        x[i] += 1;
}
void
logarithm(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = logf(x[i]);
}
void
exponential(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = expf(x[i]);
}
void
rectify(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = fmaxf(x[i], 0);
}
void
rectify_keeping_nan(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = x[i] < 0 ? 0 : x[i];
}
void
mask_tail(const float *x, float *y, int n, float mask)
{
    for (int i = 0; i < n; i++)
        y[i] = i < n / 4 ? x[i] : mask;
}
void
count_bytes(uint8_t *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = (uint8_t)(i * 7 + i / 256);
}
void
chatter(float *y)
{
    y[0] = (float)puts("hello from the kernel");
}

void
softmax(const float *x, float *y, int n)
{
    float highest = -INFINITY, total = 0;
    for (int i = 0; i < n; i++)
        highest = fmaxf(highest, x[i]);
    for (int i = 0; i < n; i++)
        total += expf(x[i] - highest);
    for (int i = 0; i < n; i++)
        y[i] = expf(x[i] - highest) / total;
}

void
normalize(const float *x, float *y, int n)
{
    double mean = 0, variance = 0;
    for (int i = 0; i < n; i++)
        mean += (double)x[i] / n;
    for (int i = 0; i < n; i++)
        variance += (x[i] - mean) * (x[i] - mean) / n;
    for (int i = 0; i < n; i++)
        y[i] = (float)((x[i] - mean) / sqrt(variance));
}

void
sum_rows(const float *x, float *y, int rows, int width)
{
    for (int row = 0; row < rows; row++) {
        double total = 0;
        for (int i = 0; i < width; i++)
            total += x[row * width + i];
        y[row] = (float)total;
    }
}

void
sum_rows_backwards(const float *x, float *y, int rows, int width)
{
    for (int row = 0; row < rows; row++) {
        y[row] = 0;
        for (int i = width - 1; i >= 0; i--)
            y[row] += x[row * width + i];
    }
}

void
maximum(const float *x, float *y, int n)
{
    y[0] = x[0];
    for (int i = 1; i < n; i++)
        y[0] = fmaxf(y[0], x[i]);
}

void
minimum(const float *x, float *y, int n)
{
    y[0] = x[0];
    for (int i = 1; i < n; i++)
        y[0] = fminf(y[0], x[i]);
}

void
scalars(int64_t *whole, double *real, int8_t a, uint8_t b, int16_t c, uint16_t d, int32_t e,
        uint32_t f, int64_t g, uint64_t h, float i, double j, float complex k)
{
    const int64_t wholes[] = {a, b, c, d, e, f, g, (int64_t)(h >> 1)};
    const double reals[] = {i, j, crealf(k), cimagf(k)};
    for (int at = 0; at < 8; at++)
        whole[at] = wholes[at];
    for (int at = 0; at < 4; at++)
        real[at] = reals[at];
}

/* Faults. */

void
write_at(float *y, int n, int stray)
{
    for (int i = 0; i < n; i++)
        y[i] = 1;
    y[stray] = 1;
}
void
accumulate(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] += x[i];
}
void
tally(int32_t *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] += i;
}
void
copy_and_clobber(float *x, float *y, int n)
{
    copy(x, y, n);
    x[3] = 42;
}
void
copy_one_ulp_up(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = i % 2 ? nextafterf(x[i], INFINITY) : x[i];
}
void
copy_one_percent_up(const float *x, float *y, int n)
{
    scale(x, y, n, 1.01f);
}
void
mask_tail_badly(const float *x, float *y, int n, float mask)
{
    mask_tail(x, y, n, mask);
    y[1] += 0.01f;
}
void
sum_rows_but_last(const float *x, float *y, int rows, int width)
{
    sum_rows(x, y, rows, width);
    for (int row = 0; row < rows; row++)
        y[row] -= x[(row + 1) * width - 1];
}
void
drift(float *y)
{
    static int calls;
    y[0] = 1;
    y[1] = (float)calls++;
}
void
crash_above(const float *x, float *y, float limit)
{
    y[0] = x[0];
    if (x[0] > limit)
        *(volatile float *)(uintptr_t)(x[0] * 0) = 1;
}
void
quit(float *y)
{
    y[0] = 0;
    exit(0);
}
void
spin(volatile float *y)
{
    for (;;)
        y[0] = 0;
}

void
fill_but_corner(float *y, int rows, int width)
{
    for (int i = 0; i < rows * width; i++) {
        if (i / width < rows - 2 || i % width < width - 3)
            y[i] = 1;
    }
}

/* The variance as E[x^2] - E[x]^2, which cancels when the mean is large. */
void
normalize_in_one_pass(const float *x, float *y, int n)
{
    float mean = 0, squares = 0;
    for (int i = 0; i < n; i++) {
        mean += x[i] / (float)n;
        squares += x[i] * x[i] / (float)n;
    }
    for (int i = 0; i < n; i++)
        y[i] = (x[i] - mean) / sqrtf(fabsf(squares - mean * mean));
}

/* For the tests of blame. */

void
softmax_in_double(const float *x, float *y, int n)
{
    double total = 0;
    for (int i = 0; i < n; i++)
        total += exp((double)x[i]);
    for (int i = 0; i < n; i++)
        y[i] = (float)(exp((double)x[i]) / total);
}
void
softmax_dropping_tail(const float *x, float *y, int n)
{
    softmax_in_double(x, y, n - n / 500);
    for (int i = n - n / 500; i < n; i++)
        y[i] = y[0] * expf(x[i] - x[0]);
}
void
exponential_of_sum(const float *a, const float *b, float *y, int n)
{
    add(a, b, y, n);
    exponential(y, y, n);
}
void
exponential_of_positives(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = x[i] < 0 ? 0 : expf(x[i]);
}
void
magnitude(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = fabsf(x[i]);
}
void
fill(float *y, int n, float value)
{
    for (int i = 0; i < n; i++)
        y[i] = value;
}
void
lower(float *y, const float *x, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = fminf(y[i], x[i]);
}
void
number(int32_t *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = i;
}
void
gather(const float *x, const int32_t *at, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = x[at[i]];
}
void
advance(int32_t *length)
{
    length[0] += 40;
}
void
maximum_so_far(const float *x, const int32_t *length, float *y)
{
    maximum(x, y, length[0]);
}
void
crash_at_first(float *y)
{
    y[0] = 0;
    if (getenv("MARK") != NULL && remove(getenv("MARK")) == 0)
        abort();
}
void
copy_only_floats(const float *x, float *y, int n)
{
    if (sizeof(float) != 4)
        abort();
    copy(x, y, n);
}

void
do_nothing(float *x, int n)
{
    increment(x, 0 * n);
}

void
threshold(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = x[i] >= 0.1f;
}
void
threshold_strictly(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = x[i] > 0.1f;
}
void
round_by_magic(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = (x[i] * 64 + 12582912.0f - 12582912.0f) / 64;
}
void
magnitude_by_bits(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++) {
        union {
            float real;
            uint32_t bits;
        } value = {x[i]};
        value.bits &= 0x7FFFFFFF;
        y[i] = value.real;
    }
}
void
mask_zeros(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = x[i] > 0 ? 0 : -1e9f;
}
void
mask_ones(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = x[i] > 0 ? 1 : -1e9f;
}
