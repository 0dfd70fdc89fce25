/* Turns a tensor's tally into its summary. */
#include "blocks.h"
#include "decode.h"
#include "float-mode.h"
#include "scan.h"
#include "tally.h"

#include <errno.h>

static double
clamp(double x, double low, double high)
{
    return x < low ? low : x > high ? high : x;
}

static void
describe_finite(const Tally *tally, TspSummary *summary)
{
    /* Adding 0 turns -0 into 0: which of the two a minimum finds depends on the order. */
    summary->min = tally->min + 0.0;
    summary->max = tally->max + 0.0;

    /* Rounding must not take a result out of its range, least of all to infinity. */
    Wide count = wide((double)tally->moments.count);
    double largest = tally->max > -tally->min ? tally->max : -tally->min;
    summary->mean = clamp(wide_to_double(tally->moments.mean), tally->min, tally->max) + 0.0;
    summary->std =
        clamp(wide_to_double(wide_sqrt(wide_div(tally->moments.scatter, count))), 0, largest);
    summary->abs_mean = summary->negative == 0 || summary->positive == 0
                            ? fabs(summary->mean)
                            : clamp(wide_to_double(wide_div(tally->absolute, count)), 0, largest);
    summary->l2 = wide_to_double(wide_sqrt(tally->squares));
}

static void
describe(const Tally *tally, const TspDtypeInfo *info, TspSummary *summary)
{
    summary->nan = tally->nonfinite[NOT_A_NUMBER];
    summary->pos_inf = tally->nonfinite[PLUS_INFINITY];
    summary->neg_inf = tally->nonfinite[MINUS_INFINITY];
    summary->zero = tally->zero;
    summary->positive = tally->positive;
    summary->negative = tally->moments.count - tally->zero - tally->positive;
    summary->subnormal = tally->tiny - tally->zero;
    summary->first_nan = tally->first[NOT_A_NUMBER];
    summary->first_pos_inf = tally->first[PLUS_INFINITY];
    summary->first_neg_inf = tally->first[MINUS_INFINITY];
    summary->integer_min = summary->integer_max = 0;
    if (tally->moments.count == 0) {
        summary->min = summary->max = summary->mean = NAN;
        summary->std = summary->abs_mean = summary->l2 = NAN;
        return;
    }
    describe_finite(tally, summary);
    if (is_long_integer(info->dtype)) {
        summary->integer_min = (int64_t)(tally->min_key - integer_key_offset(info->dtype));
        summary->integer_max = (int64_t)(tally->max_key - integer_key_offset(info->dtype));
    } else if (info->epsilon == 0) {
        summary->integer_min = (int64_t)tally->min;
        summary->integer_max = (int64_t)tally->max;
    }
}

static NOINLINE int
summarize(const Values *values, const ScanSettings *settings, TspSummary *summary,
          TspSketch *sketch, TspHistogram *histogram)
{
    static const Reduction reduction = {sizeof(Tally), tally_measure, tally_merge};
    const TspDtypeInfo *info = dtype_info(values->view.dtype);
    if (info == NULL || info->size == 0)
        return EINVAL;
    if (histogram != NULL)
        memset(histogram, 0, sizeof *histogram);

    Tally tally;
    uint64_t count = tsp_view_count(&values->view);
    if (count == 0) {
        tally_init(&tally, true);
    } else {
        Walk walk;
        walk_init(&walk, values, NULL, sketch != NULL);
        TallyTask task = {&walk, kernels_current(), info, sketch != NULL, histogram};
        int error = scan_walk(&walk, &reduction, &task, settings, &tally);
        if (error != 0)
            return error;
    }

    describe(&tally, info, summary);
    summary->parts = TSP_SUMMARY_BASIC | (sketch != NULL ? TSP_SUMMARY_SKETCH : 0) |
                     (histogram != NULL ? TSP_SUMMARY_HISTOGRAM : 0);
    summary->count = count;
    summary->sketch = sketch;
    summary->histogram = histogram;
    if (sketch != NULL) {
        sketch->version = TSP_SKETCH_VERSION;
        copy_lanes(sketch->lanes, tally.lanes);
    }
    return 0;
}

int
values_summarize(const Values *values, const ScanSettings *settings, TspSummary *summary,
                 TspSketch *sketch, TspHistogram *histogram)
{
    Values decoded = dtype_is_block(values->view.dtype) ? blocks_as_f32(values) : *values;
    FloatMode mode = float_mode_enter();
    int error = summarize(&decoded, settings, summary, sketch, histogram);
    float_mode_leave(mode);
    return error;
}
