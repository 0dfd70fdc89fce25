/* The dot product of each row of x with w, as plainly as it can be written. */
void
dot(const float *x, const float *w, float *y, int rows, int width)
{
    for (int row = 0; row < rows; row++) {
        double sum = 0;
        for (int i = 0; i < width; i++)
            sum += (double)x[row * width + i] * w[i];
        y[row] = (float)sum;
    }
}
