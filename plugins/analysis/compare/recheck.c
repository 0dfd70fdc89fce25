#include "plugins/analysis/compare/recheck.h"

#include <float.h>
#include <math.h>

enum {
    MOST_DRAWS = 10,
    FEW_ELEMENTS = 16,
    STEADY_ULPS = 4
};

#define LONGEST_SUM 0x1p24
/* If the f64 run differs by more than this, it computes something else. */
#define MOST_REFERENCE_ERROR 0.1

typedef struct {
    const TensorPair *pair;
    const RoundingBound *bound;
    /* An element that nudged inputs move further has jumped at a threshold. */
    double largest_noise;
    guint8 *excused; /* For each element. */
    uint64_t remaining;
    int64_t first;
} RecheckState;

RoundingBound
recheck_bound(const GPtrArray *inputs, const TspTensor *output)
{
    RoundingBound bound = {0};
    double largest = 0, highest = 0, second = 1;
    for (guint i = 0; i < inputs->len; i++) {
        const TspTensor *input = inputs->pdata[i];
        const TspSummary *summary = input->summary;
        if (input->view.ndim > 1)
            bound.terms = MAX(bound.terms, (double)input->view.shape[input->view.ndim - 1]);
        if (summary == NULL || isnan(summary->min))
            continue;
        if ((double)summary->count > largest) {
            largest = (double)summary->count;
            bound.is_constant = summary->min == summary->max;
        }
        double magnitude = MAX(fabs(summary->min), fabs(summary->max));
        second = MAX(second, MIN(highest, magnitude));
        highest = MAX(highest, magnitude);
    }
    bound.reduction = CLAMP(largest / (double)tsp_view_count(&output->view), 1, LONGEST_SUM);
    bound.terms = CLAMP(bound.terms, bound.reduction, LONGEST_SUM);
    bound.magnitude = highest * second;
    return bound;
}

/*
 * Excuses the elements that are within `factor` times the distance between the reference and
 * `other`. That is measured from `other` if `is_truth`, and else from the reference.
 */
static gboolean
excuse(RecheckState *state, const TspTensor *other, double factor, gboolean is_truth)
{
    const TensorPair *pair = state->pair;
    g_autofree PairPiece *piece = piece_new(pair);
    g_autofree double *others = g_new(double, piece->capacity);
    uint64_t remaining = 0;
    double epsilon = pair_coarser_type(pair)->epsilon;
    while (other != NULL && piece_next(piece) &&
           pair->host->read(pair->host, other, piece->first, piece->count, TSP_F64, others) == 0) {
        for (uint64_t i = 0; i < piece->count; i++) {
            guint8 *excused = &state->excused[piece->first + i];
            double distance = fabs(others[i] - piece->reference[i]);
            /* A result that moves by no more than its own last places has no cancellation in it. */
            gboolean is_noise = distance >= STEADY_ULPS * epsilon * fabs(piece->reference[i]) &&
                                distance <= state->largest_noise;
            TspTolerance wider = {pair->tolerance.rtol,
                                  pair->tolerance.atol +
                                      (is_truth || is_noise ? factor * distance : 0)};
            *excused |= pair_accepts(&pair->tolerance, piece->reference[i], piece->actual[i]) ||
                        (isfinite(distance) &&
                         pair_accepts(&wider, is_truth ? others[i] : piece->reference[i],
                                      piece->actual[i]));
            if (!*excused && remaining++ == 0)
                state->first = (int64_t)(piece->first + i);
        }
    }
    if (piece_at_end(piece))
        state->remaining = remaining;
    return piece_at_end(piece);
}

/*
 * A reference that rounds on purpose, to a grid or a narrow type, hardly changes when its inputs
 * are nudged.
 */
static gboolean
follows_its_inputs(const TensorPair *pair)
{
    const TspTensor *nudged = pair->host->variant(pair->host, pair->actual, TSP_VARIANT_NUDGED);
    TspComparison found;
    return nudged != NULL &&
           pair->host->compare(pair->host, pair->reference, nudged, &(TspTolerance){0}, &found) ==
               0 &&
           found.outside * 4 >= found.count;
}

static void
try_precise_reference(RecheckState *state)
{
    const TensorPair *pair = state->pair;
    const TspTensor *precise = pair->host->variant(pair->host, pair->actual, TSP_VARIANT_PRECISE);
    TspComparison found;
    if (precise == NULL ||
        pair->host->compare(pair->host, precise, pair->reference, &pair->tolerance, &found) < 0 ||
        !(found.relative_l2 > 0 && found.relative_l2 <= MOST_REFERENCE_ERROR))
        return;
    if (found.relative_l2 <= state->bound->reduction * FLT_EPSILON || follows_its_inputs(pair))
        excuse(state, precise, 2, TRUE);
}

static void
try_nudged_reference(RecheckState *state)
{
    const TspHost *host = state->pair->host;
    const TspSummary *result = host->summary(host, state->pair->reference, TSP_SUMMARY_RANGE);
    double terms = state->bound->terms, factor = MAX(32, sqrt(terms) / 2);
    state->largest_noise =
        fmax(16 * FLT_EPSILON * sqrt(terms) * state->bound->magnitude,
             result != NULL ? MAX(fabs(result->min), fabs(result->max)) / 1024 : 0);
    uint64_t before = state->remaining;
    for (int draw = 1; draw <= MOST_DRAWS && state->remaining > 0; draw++) {
        if (!excuse(state, host->variant(host, state->pair->actual, TSP_VARIANT_NUDGED), factor,
                    FALSE))
            return;
        /* A few draws explain rounding errors. Give up when two more have explained little. */
        if (draw % 2 != 0)
            continue;
        if (state->remaining > FEW_ELEMENTS && state->remaining > before - before / 8)
            return;
        before = state->remaining;
    }
}

static gboolean
fits_a_long_sum(const TensorPair *pair, const RoundingBound *bound)
{
    double epsilon = pair_coarser_type(pair)->epsilon;
    double roundings = MAX(4 * sqrt(bound->terms), bound->is_constant ? bound->reduction / 8 : 0);
    double widening = roundings * epsilon / pair->tolerance.rtol;
    TspTolerance wider = {pair->tolerance.rtol * widening, pair->tolerance.atol * widening};
    TspComparison found;
    return epsilon <= FLT_EPSILON && widening > 1 &&
           pair->host->compare(pair->host, pair->reference, pair->actual, &wider, &found) == 0 &&
           found.outside == 0;
}

RecheckResult
recheck_launch(const TensorPair *pair, const RoundingBound *bound, int64_t *first)
{
    const TspComparison *found = &pair->comparison;
    *first = found->first_outside;
    /* Complex elements would be read as magnitudes here, which could excuse a wrong phase. */
    if (!pair->is_automatic || pair_coarser_type(pair)->type_class != TSP_CLASS_FLOAT ||
        found->nan_differs + found->inf_differs > 0)
        return RECHECK_FAILED;
    g_autofree guint8 *excused = g_try_malloc0(found->count);
    if (excused == NULL)
        return RECHECK_FAILED;

    RecheckState state = {pair, bound, 0, excused, found->outside, found->first_outside};
    try_precise_reference(&state);
    if (state.remaining == 0)
        return RECHECK_REFERENCE_ROUNDS;
    try_nudged_reference(&state);
    if (state.remaining == 0)
        return RECHECK_SENSITIVE;
    *first = state.first;
    return fits_a_long_sum(pair, bound) ? RECHECK_LONG_SUM : RECHECK_FAILED;
}
