/* The dot product of each row of x with w, four elements at a time. */
void
dot(const float *x, const float *w, float *y, int rows, int width)
{
    for (int row = 0; row < rows; row++, x += width) {
        float sums[4] = {0};
        int i = 0;
        for (; i + 4 <= width; i += 4) {
            for (int lane = 0; lane < 4; lane++)
                sums[lane] += x[i + lane] * w[i + lane];
        }
        for (; i < width; i++)
            sums[0] += x[i] * w[i];
        y[row] = sums[0] + sums[1] + sums[2] + sums[3];
    }
}
