/* Times each condition on one thread, in a live program, against a plain read in the same run. */
#include "bench/plain-read.h"

#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenspect/capture.h>
#include <tenspect/tenspect.h>
#include <time.h>

enum {
    COUNT = 64 << 20,
    PATTERN = 1 << 20,
    ROUNDS = 9
};

#define TARGET 0.3

/* None is a hit, so that nothing ends a scan early. is_overflow reads no values. */
static const char *const watchpoints[] = {
    "condition: has_nan",
    "condition: has_inf",
    "condition: general_overflow",
    "condition: max_gt, param: 99",
    "condition: max_lt, param: -99",
    "condition: min_gt, param: 99",
    "condition: min_lt, param: -99",
    "condition: max_min_gt, param: 99",
    "condition: max_min_lt, param: 0",
    "condition: mean_gt, param: 99",
    "condition: mean_lt, param: -99",
    "condition: sd_gt, param: 99",
    "condition: sd_lt, param: 0",
    "condition: init, zero_percentage_ge: 99, max_gt: 99, min_lt: -99",
    "condition: too_large, abs_mean_gt: 99, max_gt: 99, min_gt: 99, mean_gt: 99",
    "condition: too_small, abs_mean_lt: 0, max_lt: -99, min_lt: -99, mean_lt: -99",
    "condition: all_zero",
    "condition: change_too_large",
    "condition: change_too_small, param: 0",
    "condition: not_changed",
    "condition: range, range_start_inclusive: -1, range_percentage_lt: 1, max_min_gt: 99",
};

/* Of this thread, so that waiting for a busy processor does not count. */
static double
now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void
fill(float *values)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < PATTERN; i++)
        values[i] = (float)(sqrt(-2 * log(1 - g_rand_double(random))) *
                            cos(2 * G_PI * g_rand_double(random)));
    for (size_t at = PATTERN; at < COUNT; at += PATTERN)
        memcpy(values + at, values, PATTERN * sizeof *values);
}

static int
compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double
median(double *values)
{
    qsort(values, ROUNDS, sizeof *values, compare_doubles);
    return values[ROUNDS / 2];
}

static double
seconds_to_watch(const char *name, float *values, int64_t step)
{
    const int64_t shape[] = {COUNT};
    values[COUNT - 1] = (float)step;
    double start = now();
    tsp_step(step);
    TspOp *op = tsp_op_begin(name);
    tsp_op_output(op, "x", &(TspView){values, TSP_F32, 1, shape});
    tsp_op_end(op);
    return now() - start;
}

static gboolean
measure(const char *watchpoint, float *values)
{
    g_autofree char *yaml =
        g_strdup_printf("analyses: [{plugin: watchpoints, watch: {%s}}]", watchpoint);
    TspPipeline *pipeline = tsp_pipeline_from_text(yaml);
    if (pipeline == NULL || tsp_capture_start(pipeline) < 0) {
        fprintf(stderr, "%s\n", tsp_error());
        return FALSE;
    }
    seconds_to_watch("op", values, 0);
    double rates[ROUNDS], ratios[ROUNDS], bytes = (double)COUNT * sizeof *values;
    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        volatile uint64_t sink = read_plainly((void *)values, COUNT * sizeof *values);
        double plain = now() - start;
        /* init looks only at a tensor's first step. */
        g_autofree char *name = g_strdup_printf(strstr(watchpoint, "init") ? "op%d" : "op", round);
        double seconds = seconds_to_watch(name, values, round + 1);
        rates[round] = bytes / seconds / 1e9;
        ratios[round] = plain / seconds;
        (void)sink;
    }

    TspResult *result = tsp_capture_stop();
    gboolean ran = result->verdict == TSP_VERDICT_CLEAN && result->unchecked == 0;
    const char *name = watchpoint + strlen("condition: ");
    printf("  %-18.*s %5.1f GB/s  %.2f of a plain read  target %.1f  %s\n", (int)strcspn(name, ","),
           name, median(rates), median(ratios), TARGET,
           !ran                       ? "FAILED TO RUN"
           : median(ratios) >= TARGET ? "met"
                                      : "MISSED");
    tsp_result_free(result);
    tsp_pipeline_free(pipeline);
    return ran;
}

int
main(int argc, char **argv)
{
    g_autofree float *values = g_new(float, COUNT);
    fill(values);
    printf("Watchpoints on 256 MiB of f32 in memory, median of %d steps\n", ROUNDS);
    for (size_t i = 0; i < G_N_ELEMENTS(watchpoints); i++) {
        if ((argc < 2 || strstr(watchpoints[i], argv[1]) != NULL) &&
            !measure(watchpoints[i], values))
            return 1;
    }
    return 0;
}
