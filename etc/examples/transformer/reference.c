/* Plain versions of the block's kernels. Each is called once, with no `local` parameters. */
#include <math.h>

void
layer_norm(const float *x, const float *gain, const float *bias, float *y, int rows, int width)
{
    for (int row = 0; row < rows; row++, x += width, y += width) {
        double mean = 0, variance = 0;
        for (int i = 0; i < width; i++)
            mean += (double)x[i] / width;
        for (int i = 0; i < width; i++)
            variance += (x[i] - mean) * (x[i] - mean) / width;
        for (int i = 0; i < width; i++)
            y[i] = (x[i] - mean) / sqrt(variance + 1e-5) * gain[i] + bias[i];
    }
}

void
matmul(const float *a, const float *b, float *c, int m, int k, int n)
{
    for (int row = 0; row < m; row++) {
        for (int column = 0; column < n; column++) {
            double sum = 0;
            for (int i = 0; i < k; i++)
                sum += (double)a[row * k + i] * b[i * n + column];
            c[row * n + column] = sum;
        }
    }
}

void
attention_scores(const float *q, const float *k, float *scores, int tokens, int width, float scale)
{
    for (int query = 0; query < tokens; query++) {
        for (int key = 0; key < tokens; key++) {
            double sum = 0;
            for (int i = 0; i < width; i++)
                sum += (double)q[query * width + i] * k[key * width + i];
            scores[query * tokens + key] = sum * scale;
        }
    }
}

void
softmax(const float *x, float *y, int rows, int width)
{
    for (int row = 0; row < rows; row++, x += width, y += width) {
        double highest = -INFINITY, sum = 0;
        for (int i = 0; i < width; i++)
            highest = fmax(highest, x[i]);
        for (int i = 0; i < width; i++)
            sum += exp(x[i] - highest);
        for (int i = 0; i < width; i++)
            y[i] = exp(x[i] - highest) / sum;
    }
}

void
gelu(float *x, int count)
{
    for (int i = 0; i < count; i++)
        x[i] = 0.5 * x[i] * (1 + erf(x[i] / sqrt(2)));
}

void
add_into(float *x, const float *addend, int count)
{
    for (int i = 0; i < count; i++)
        x[i] += addend[i];
}
