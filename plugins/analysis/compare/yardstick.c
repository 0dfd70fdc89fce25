/* The factors here were set on the tuning networks of bench/diagnosis, SmolLM2, GPT-2 and Flan-T5.
 */
#include "plugins/analysis/compare/yardstick.h"

#include <math.h>

enum {
    FEW_ELEMENTS = 16,
    MANY_ELEMENTS = 256,
    MANY_ROWS = 16,
    FEWEST_ZEROS = 4
};

/* The error may grow by this factor over the worst so far, or over the baseline's. */
#define JUMP 6
#define JUMP_OVER_BASELINE 3
/* In roundoffs, for a tensor with none before it. */
#define FIRST_ERROR 8
#define OUTLIER 8
#define ZEROS_OVER_TAIL 4
#define ZEROS_JUMP 2.5
#define ZEROS_SLACK 1.6
/* A healthy fit is off by a roundoff, and by this share of its residual. */
#define SLOPE_NOISE 0.12
#define OFFSET_NOISE 0.2
/* In roundoffs. Where all rows attend to one token, its rounding scales them all. */
#define LEAST_SLOPE 2.5
#define ESTIMATE_NOISE 0.5
/* In units of the noise so far: how far that may scale or shift one row, and one element. */
#define ROW_NOISE 3
#define ELEMENT_NOISE 1.5

static double
own_roundoff(const Pair *pair)
{
    return pair->tolerance.rtol / 4;
}

/* A wide tensor with the noise of narrow ones before it is judged as one of those. */
static double
roundoff_of(const History *history, const Pair *pair, const Profile *profile)
{
    double noise = MIN(profile->slope_residual, profile->offset_residual);
    double underflow =
        profile->scale > 0 ? pair_coarser_type(pair)->min_subnormal / profile->scale : 0;
    return MAX(own_roundoff(pair), MIN(history->roundoff, 2 * noise)) + MIN(underflow / 4, 0.05);
}

static double
nearest(double value, double earlier, double trusted)
{
    return MIN(fabs(value), MIN(fabs(value - earlier), fabs(value - trusted)));
}

/* A square, as in a norm, doubles the slope that comes in. A ReLU has zeros, and does not. */
static double
slope_growth(const Pair *pair)
{
    const TspHost *host = pair->host;
    const TspSummary *summary = pair->is_estimate
                                    ? pair->reference->summary
                                    : host->summary(host, pair->reference, TSP_SUMMARY_SIGNS);
    return summary != NULL && (summary->parts & TSP_SUMMARY_SIGNS) && summary->negative == 0 &&
                   summary->zero <= summary->count / 100
               ? 2
               : 1;
}

static double
own_slope(double slope, double earlier, double growth, double trusted)
{
    return MIN(nearest(slope, earlier, trusted), fabs(slope - growth * earlier));
}

static double
scarcity(double draws)
{
    return MAX(1 / sqrt(MAX(draws, 1)) - 1 / sqrt(MANY_ROWS), 0);
}

/*
 * Noise that comes in need not stay shapeless. One token's attention weights or hidden state err
 * for all of its row at once, and only many rows average that out.
 */
static double
shared_by_rows(const Pair *pair)
{
    const TspView *view = &pair->actual->view;
    if (view->ndim < 2 || (pair->actual->flags & TSP_TENSOR_PARAMETER))
        return 0;
    /* A token's heads are one row. An image, unlike attention's result, is mostly square. */
    gboolean has_heads = view->ndim == 4 && view->shape[2] != view->shape[3];
    int64_t row = view->shape[view->ndim - 1] * (has_heads ? view->shape[1] : 1);
    return ROW_NOISE * scarcity((double)tsp_view_count(view) / (double)row);
}

/* A few huge elements, as language models have, decide the slope by their own errors. */
static double
shared_by_elements(const Pair *pair, const Profile *profile)
{
    if (!(profile->weighty > 0))
        return 0;
    return pair->is_estimate ? ROW_NOISE * scarcity(profile->weighty)
                             : ELEMENT_NOISE / sqrt(profile->weighty);
}

static void
read_fits(const History *history, const Pair *pair, const Profile *profile, const Profile *baseline,
          double roundoff, Reading *reading)
{
    double chance = 4 / sqrt((double)profile->count) + (pair->is_estimate ? ESTIMATE_NOISE : 0);
    /* By name, the tensor before may well be a later one, which has inherited this one's fault. */
    static const History none;
    gboolean is_by_name = ((pair->op ?: pair->actual->op)->flags & TSP_OP_UNORDERED) != 0;
    const History *earlier = is_by_name ? &none : history;
    double growth = slope_growth(pair);
    double slope =
        MIN(own_slope(profile->slope, earlier->slope, growth, baseline->slope),
            own_slope(profile->plain_slope, earlier->plain_slope, growth, baseline->plain_slope));
    double offset = nearest(profile->offset, earlier->offset, baseline->offset);
    chance += is_by_name ? SLOPE_NOISE / 2 : 0;
    double usual_slope = MAX(roundoff + SLOPE_NOISE * profile->slope_residual,
                             LEAST_SLOPE * roundoff + SLOPE_NOISE / 2 * profile->slope_residual);
    double usual_offset = 2 * (roundoff + (OFFSET_NOISE + chance) * profile->offset_residual);
    double more_slope = slope - usual_slope - chance * profile->slope_residual;
    double more_offset = offset - usual_offset;

    double noise = MAX(history->error, baseline->error), by_rows = shared_by_rows(pair);
    reading->signs |=
        (more_slope > noise * MAX(by_rows, shared_by_elements(pair, profile)) ? SIGN_SCALE : 0) |
        (more_offset > noise * by_rows ? SIGN_OFFSET : 0);
    reading->excess = MAX(more_slope, more_offset);
    if (reading->excess > 0)
        reading->excused = more_offset > more_slope ? SIGN_OFFSET : SIGN_SCALE;
}

/* Healthy errors have heavy tails, but no gap between their largest and the rest. */
static gboolean
has_outliers(const History *history, const Profile *profile, const Profile *baseline, double usual,
             double roundoff)
{
    double peak = profile->peak, usual_tail = MAX(MAX(history->tail, baseline->tail), 2 * roundoff);
    return peak > OUTLIER * usual ||
           peak > OUTLIER * sqrt(usual * MAX(profile->shoulder, roundoff / 2)) ||
           (peak > 0.6 && peak > 7 * profile->shoulder && peak > 1.5 * usual) ||
           (profile->tail > OUTLIER * usual_tail && profile->tail > OUTLIER * profile->bulk);
}

/*
 * A summary counts zeros, and rounding makes some too, but only of what was small. They are a fault
 * if the error has grown to what zeroing as many ordinary elements would cause.
 */
static gboolean
has_zeroed_elements(const Profile *profile, double expected)
{
    double caused = sqrt((double)profile->extra_zeros / (double)profile->count);
    return profile->extra_zeros >= FEWEST_ZEROS && profile->error > ZEROS_JUMP * expected &&
           profile->error > caused / ZEROS_SLACK && profile->error < caused * ZEROS_SLACK;
}

Reading
yardstick_read(const History *history, const Pair *pair, const Profile *profile,
               const Profile *baseline)
{
    static const Profile none;
    gboolean has_baseline = baseline != NULL;
    baseline = baseline ?: &none;
    double roundoff = roundoff_of(history, pair, profile);
    double earlier_peak =
        has_baseline ? CLAMP(history->peak, baseline->peak, 3 * baseline->peak) : history->peak;
    Reading reading = {.signs = profile->nonfinite > 0 ? SIGN_NONFINITE : 0,
                       .expected = MAX(MAX(history->error, baseline->error), roundoff),
                       .peak = MAX(earlier_peak, roundoff)};
    reading.allowed = MAX(JUMP * reading.expected, FIRST_ERROR * roundoff);
    gboolean outgrows_baseline =
        has_baseline && profile->count >= MANY_ELEMENTS &&
        profile->weighted_error > JUMP_OVER_BASELINE * MAX(baseline->weighted_error, roundoff) &&
        profile->error > JUMP_OVER_BASELINE * MAX(baseline->error, roundoff);
    if (outgrows_baseline) {
        reading.expected = MAX(baseline->error, roundoff);
        reading.allowed = JUMP_OVER_BASELINE * reading.expected;
    }
    reading.signs |= !(profile->error <= reading.allowed) ? SIGN_JUMP : 0;
    if (profile->count < FEW_ELEMENTS || profile->scale == 0)
        return reading;

    read_fits(history, pair, profile, baseline, roundoff, &reading);
    double residual = profile->prefers_offset
                          ? profile->offset_residual
                          : profile->slope_residual / MAX(fabs(1 + profile->slope), 1e-300);
    double usual_residual = MAX(MAX(history->weighted_error, baseline->weighted_error), roundoff);
    reading.fits =
        residual <= (history->tensors > 0 || has_baseline ? 3 : FIRST_ERROR) * usual_residual;

    double usual = MAX(reading.peak, 4 * profile->tail);
    gboolean has_drifted = !has_baseline && history->error > history_drift_limit(history);
    if (!has_drifted && has_outliers(history, profile, baseline, usual, roundoff))
        reading.signs |= SIGN_OUTLIERS;
    if (!has_drifted &&
        profile->zero_shoulder >
            MAX(ZEROS_OVER_TAIL * MAX(profile->tail, roundoff / 2), 2 * baseline->zero_shoulder))
        reading.signs |= SIGN_ZEROS;
    if (!has_drifted && has_zeroed_elements(profile, reading.expected))
        reading.signs |= SIGN_ZEROS;
    return reading;
}

void
history_add(History *history, const Pair *pair, const Profile *profile)
{
    history->tensors++;
    history->roundoff = MAX(history->roundoff, own_roundoff(pair));
    /* One number that nearly cancels says little about the noise elsewhere. */
    if (profile->count < FEW_ELEMENTS && profile->error < history_drift_limit(history))
        history->error =
            MAX(history->error, MIN(profile->error, 2 * history->error + history->roundoff));
    else
        history->error = MAX(history->error, profile->error);
    history->weighted_error = MAX(history->weighted_error, profile->weighted_error);
    history->peak = MAX(history->peak, profile->peak);
    history->tail = MAX(history->tail, profile->tail);
    /* Weights and other inputs come between one activation and the next. */
    if (pair->actual->direction == TSP_OUTPUT) {
        history->slope = profile->slope;
        history->plain_slope = profile->plain_slope;
        history->offset = profile->offset;
    }
}

double
history_drift_limit(const History *history)
{
    return MAX(MIN(0.1, 128 * history->roundoff), 4 * history->roundoff);
}
