/* Times the numerics on tensors in memory, on one thread, as ratios to other work in the same run.
 */
#include "bench/plain-read.h"
#include "lib/numerics/kernels/kernels.h"
#include "lib/numerics/numerics.h"

#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    BYTES = 512 << 20,
    PATTERN = 1 << 20,
    ROUNDS = 9,
    TINY_CALLS = 200000
};

typedef enum {
    READ,
    SUMMARY,
    SKETCH,
    HISTOGRAM,
    COMPARISON,
    PIECE
} Work;

typedef enum {
    NORMAL,
    RECTIFIED,
    FAR_MEAN,
    MASKED
} Fill;

typedef struct {
    const char *name;
    Work work;
    TspDtype dtype;
    double target; /* 0 for none */
    Fill fill;
    bool transposed;
} Row;

/* Their baseline is a plain read of as many bytes. */
static const Row against_read[] = {
    {"f32 summary", SUMMARY, TSP_F32, .target = 0.7},
    {"f32 summary with sketch", SKETCH, TSP_F32, .target = 0.6},
    {"f32 summary, half of it 0", SUMMARY, TSP_F32, .fill = RECTIFIED},
    {"bf16 summary with sketch", SKETCH, TSP_BF16, .target = 0},
    {"f32 summary, mean 10,000 x std", SUMMARY, TSP_F32, .fill = FAR_MEAN},
    {"f32 summary, half of it -Inf", SUMMARY, TSP_F32, .fill = MASKED},
    {"f32 summary with histogram", HISTOGRAM, TSP_F32, .target = 0},
    {"f32 summary, transposed", SUMMARY, TSP_F32, .transposed = true},
    {"f32 summary with sketch, transposed", SKETCH, TSP_F32, .transposed = true},
    {"f64 summary", SUMMARY, TSP_F64, .target = 0},
    {"f32 comparison", COMPARISON, TSP_F32, .target = 0},
};

/* Their baseline is the f32 summary, in elements a second. */
static const Row against_f32[] = {
    {"f16 summary", SUMMARY, TSP_F16, .target = 1},
    {"bf16 summary", SUMMARY, TSP_BF16, .target = 1},
    {"f8e4m3fn summary", SUMMARY, TSP_F8E4M3FN, .target = 1},
    {"f8e4m3fnuz summary", SUMMARY, TSP_F8E4M3FNUZ, .target = 1},
    {"f8e5m2 summary", SUMMARY, TSP_F8E5M2, .target = 1},
    {"f8e5m2fnuz summary", SUMMARY, TSP_F8E5M2FNUZ, .target = 1},
};

/* Their targets are in nanoseconds. */
static const Row tiny[] = {
    {"f32 summary", SUMMARY, TSP_F32, .target = 200},
    {"bf16 summary", SUMMARY, TSP_BF16, .target = 200},
    {"f32 summary with sketch", SKETCH, TSP_F32, .target = 200},
    {"f32 comparison", COMPARISON, TSP_F32, .target = 0},
    {"f32 read as f64", PIECE, TSP_F32, .target = 0},
};

static double
now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void
fill(char *data, const Row *row)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t size = dtype_info(row->dtype)->size;
    for (size_t i = 0; i < PATTERN; i++) {
        double x =
            sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
        if (row->fill == RECTIFIED)
            x = MAX(x, 0);
        else if (row->fill == FAR_MEAN)
            x += 10000;
        else if (row->fill == MASKED && i % 1024 >= 512)
            x = -INFINITY;
        dtype_encode(row->dtype, x, data + i * size);
    }
    /* Each copy starts further on, so that the halves that get compared differ. */
    for (size_t copy = 1; copy < BYTES / (PATTERN * size); copy++) {
        char *start = data + copy * PATTERN * size;
        memcpy(start, data + copy * size, (PATTERN - copy) * size);
        memcpy(start + (PATTERN - copy) * size, data, copy * size);
    }
}

/* The seconds that one call takes on the first `count` elements. */
static double
time_row(const Row *row, const char *data, int64_t count, int calls)
{
    static TspHistogram histogram;
    int64_t columns = MIN(count, 8192), rows = count / columns;
    int64_t shape[] = {rows, columns}, strides[] = {1, rows};
    Values values = {.view = {data, row->dtype, 2, shape, row->transposed ? strides : NULL, 0}};
    Values other = values;
    other.view.data = data + count * dtype_info(row->dtype)->size;
    TspSummary summary;
    TspSketch sketch;
    TspComparison comparison;
    double piece[16];
    volatile uint64_t checksum;
    int error = 0;

    double start = now();
    for (int call = 0; call < calls; call++) {
        if (row->work == READ)
            checksum = read_plainly((const uint64_t *)data, BYTES);
        else if (row->work == PIECE)
            error |= values_read(&values, 0, G_N_ELEMENTS(piece), TSP_F64, piece);
        else if (row->work == COMPARISON)
            error |=
                values_compare(&values, &other, &(TspTolerance){1e-5, 1e-8}, NULL, &comparison);
        else
            error |= values_summarize(&values, NULL, &summary, row->work == SKETCH ? &sketch : NULL,
                                      row->work == HISTOGRAM ? &histogram : NULL);
    }
    double seconds = now() - start;
    (void)checksum;
    g_assert_cmpint(error, ==, 0);
    return seconds / calls;
}

static int
ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double
median(double samples[ROUNDS])
{
    qsort(samples, ROUNDS, sizeof *samples, ascending);
    return samples[ROUNDS / 2];
}

static int64_t
elements_of(const Row *row)
{
    return BYTES / dtype_info(row->dtype)->size / (row->work == COMPARISON ? 2 : 1);
}

/* The two take turns, so that a busy machine slows both. */
static void
report_ratio(const Row *row, char *data, const Row *baseline, const char *baseline_data)
{
    double ratios[ROUNDS], rates[ROUNDS];
    double count = (double)elements_of(row);
    double scale = baseline->work == READ ? 1 : count / (double)elements_of(baseline);
    fill(data, row);
    for (int round = 0; round < ROUNDS; round++) {
        double baseline_seconds = time_row(baseline, baseline_data, elements_of(baseline), 1);
        double seconds = time_row(row, data, elements_of(row), 1);
        ratios[round] = scale * baseline_seconds / seconds;
        rates[round] = count / seconds / 1e9;
    }
    double ratio = median(ratios);
    printf("  %-38s %5.2f G elements/s  %5.2fx", row->name, median(rates), ratio);
    if (row->target > 0)
        printf("  target %.1fx  %s", row->target, ratio >= row->target ? "met" : "MISSED");
    printf("\n");
}

static void
report_latency(const Row *row, char *data)
{
    double samples[ROUNDS];
    fill(data, row);
    for (int round = 0; round < ROUNDS; round++)
        samples[round] = 1e9 * time_row(row, data, 16, TINY_CALLS);
    double nanoseconds = median(samples);
    printf("  %-38s %5.0f ns", row->name, nanoseconds);
    if (row->target > 0)
        printf("  target %.0f ns  %s", row->target, nanoseconds < row->target ? "met" : "MISSED");
    printf("\n");
}

/* Usage: in-memory [ROWS [PATH]], both globs. By default, every row on the path that is in use. */
int
main(int argc, char **argv)
{
    const char *only = argc > 1 ? argv[1] : "*";
    const Kernels *const *path = kernels_available();
    while (argc > 2 && *path != NULL && !g_pattern_match_simple(argv[2], (*path)->name))
        path++;
    if (*path == NULL) {
        fprintf(stderr, "this processor has no path named %s\n", argv[2]);
        return 2;
    }
    kernels_force(*path);

    const Row read = {"plain read", READ, TSP_F32, .target = 0}, *f32 = &against_read[0];
    char *data = aligned_alloc(64, BYTES), *f32_data = aligned_alloc(64, BYTES);
    g_assert_true(data != NULL && f32_data != NULL);
    fill(f32_data, f32);
    setvbuf(stdout, NULL, _IOLBF, 0);

    double reads[ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        reads[round] = time_row(&read, f32_data, elements_of(&read), 1);
    printf("512 MiB, %s path, against a plain read (%.1f GB/s)\n", kernels_current()->name,
           BYTES / median(reads) / 1e9);
    for (size_t i = 0; i < G_N_ELEMENTS(against_read); i++) {
        if (g_pattern_match_simple(only, against_read[i].name))
            report_ratio(&against_read[i], data, &read, f32_data);
    }
    printf("512 MiB, against the f32 summary in elements a second\n");
    for (size_t i = 0; i < G_N_ELEMENTS(against_f32); i++) {
        if (g_pattern_match_simple(only, against_f32[i].name))
            report_ratio(&against_f32[i], data, f32, f32_data);
    }
    printf("16 elements\n");
    for (size_t i = 0; i < G_N_ELEMENTS(tiny); i++) {
        if (g_pattern_match_simple(only, tiny[i].name))
            report_latency(&tiny[i], data);
    }
    free(data);
    free(f32_data);
    return 0;
}
