#include "plugins/analysis/compare/examine.h"

#include "lib/analysis/tensor.h"
#include "plugins/analysis/compare/estimate.h"
#include "plugins/analysis/compare/tolerance.h"

#include <math.h>

enum {
    ENVELOPES_TRIED = 4,
    MOST_READ_FOR_SHARE = 1 << 22
};

static gboolean
is_close(const Pair *pair)
{
    return pair->comparison.outside == 0 && (pair->is_estimate || !tolerance_finds_bias(pair));
}

/* The profile is whole only with `needs_profile`, or for a pair that is not close. */
static gboolean
measure(Pair *pair, Profile *profile, gboolean needs_profile)
{
    const TspHost *host = pair->host;
    pair->is_estimate = !tensor_has_values(pair->reference) || !tensor_has_values(pair->actual);
    tolerance_choose(pair);
    if (pair->is_estimate && pair->is_automatic && pair_is_real(pair))
        tolerance_find_precision(pair);
    if (pair->is_estimate)
        return estimate_measure(pair, profile);
    if (host->compare(host, pair->reference, pair->actual, &pair->tolerance, &pair->comparison) < 0)
        return FALSE;
    *profile = profile_from_comparison(pair);
    if (!pair->is_automatic || !pair_is_real(pair) || (is_close(pair) && !needs_profile))
        return TRUE;
    tolerance_find_precision(pair);
    return profile_measure(pair, profile);
}

/* Returns whether the tensor is the baseline's own, to within rounding. */
static gboolean
consult_baseline(Examination *examination, const TspTensor *baseline)
{
    const Pair *pair = &examination->pair;
    Pair trusted = {pair->host, pair->reference, baseline},
         direct = {pair->host, baseline, pair->actual};
    examination->has_baseline = measure(&trusted, &examination->baseline, TRUE);
    Profile unused;
    return examination->has_baseline &&
           (examination->is_exact || examination->profile.nonfinite > 0) &&
           measure(&direct, &unused, FALSE) && is_close(&direct);
}

void
examine(Examination *examination, const TspTensor *baseline, const History *history)
{
    Pair *pair = &examination->pair;
    if (!measure(pair, &examination->profile, FALSE))
        return;
    examination->is_exact = !pair->is_automatic || !pair_is_real(pair);
    examination->outcome = OUTCOME_CLOSE;
    gboolean is_within = is_close(pair);
    /* An estimate bounds no element, so there only the noise decides. */
    if (is_within && (examination->is_exact || !pair->is_estimate))
        return;
    if (baseline != NULL && pair->is_automatic && consult_baseline(examination, baseline)) {
        examination->outcome = OUTCOME_NOISY;
        examination->profile.error = 0;
        return;
    }
    if (!examination->is_exact)
        examination->reading =
            yardstick_read(history, pair, &examination->profile,
                           examination->has_baseline ? &examination->baseline : NULL);
    examination->outcome = examination->is_exact || examination->reading.signs != 0 ? OUTCOME_WRONG
                           : is_within                                              ? OUTCOME_CLOSE
                                                                                    : OUTCOME_NOISY;
}

static Pattern
pattern_of_fit(const Examination *examination)
{
    const Profile *profile = &examination->profile;
    guint signs = examination->reading.signs;
    if (examination->reading.fits && !(signs & SIGN_NONFINITE) && profile->slope != -1) {
        if (profile->prefers_offset && (signs & (SIGN_OFFSET | SIGN_SCALE)))
            return pattern_offset(profile->offset * profile->scale);
        if (signs & (SIGN_OFFSET | SIGN_SCALE))
            return pattern_scaled(1 + profile->slope);
    }
    return (Pattern){.name = "unexplained"};
}

static Pattern
pattern_of_estimate(const Examination *examination)
{
    const Pair *pair = &examination->pair;
    const TspSummary *reference = pair->reference->summary;
    if (pair->comparison.inf_differs > 0 && reference != NULL &&
        (reference->parts & TSP_SUMMARY_RANGE) &&
        MAX(reference->max, -reference->min) > pair_actual_type(pair)->max)
        return pattern_overflow(pair, MAX(reference->max, -reference->min));
    return pattern_of_fit(examination);
}

static Pattern
pattern_beyond(Pair *pair, const Profile *profile, double excess)
{
    pair->tolerance = (TspTolerance){excess, excess * profile->scale};
    return pattern_find(pair);
}

/* Looks at the elements that stand out from the noise. */
static Pattern
pattern_of_outliers(Examination *examination)
{
    const Profile *profile = &examination->profile;
    const Reading *reading = &examination->reading;
    Pair *pair = &examination->pair;
    double healthy = 2 * MAX(reading->peak, MIN(4 * profile->tail, 16 * profile->bulk));
    if (reading->signs & (SIGN_JUMP | SIGN_SCALE | SIGN_OFFSET))
        healthy = MIN(healthy, MAX(2 * reading->peak, reading->allowed));
    pair->noise = reading->allowed;
    /* A few elements explain nothing where most of the others are off too. */
    if (profile->bulk > reading->allowed)
        return pattern_beyond(pair, profile, reading->allowed);

    for (int i = 0; i < ENVELOPES_TRIED; i++) {
        double excess = ldexp(MAX(1.05 * profile->nonzero_peak, 2 * profile->tail), i);
        if (excess >= profile->peak || excess > 2 * healthy)
            break;
        Pattern pattern = pattern_beyond(pair, profile, excess);
        if (pattern.sentence != NULL && !g_str_equal(pattern.name, "sparse"))
            return pattern;
        pattern_clear(&pattern);
    }
    gboolean has_peak = (reading->signs & (SIGN_OUTLIERS | SIGN_ZEROS)) != 0;
    return pattern_beyond(pair, profile, has_peak ? MIN(healthy, 0.7 * profile->peak) : healthy);
}

Pattern
examine_pattern(Examination *examination)
{
    Pair *pair = &examination->pair;
    if (pair->is_estimate)
        return pattern_of_estimate(examination);
    const Profile *profile = &examination->profile;
    gboolean is_quiet = examination->is_exact || profile->scale == 0 ||
                        MAX(examination->reading.peak, profile->bulk) <= pair->tolerance.rtol / 2;
    Pattern pattern = pattern_find(pair);
    /* What holds for every element needs no allowance for noise. */
    if (examination->is_exact || profile->scale == 0 ||
        (pattern.sentence != NULL && (is_quiet || !g_str_equal(pattern.name, "sparse"))))
        return pattern;
    pattern_clear(&pattern);
    pattern = pattern_of_fit(examination);
    return pattern.sentence != NULL ? pattern : pattern_of_outliers(examination);
}

static double
share_of(const TspTolerance *tolerance, double reference, double actual)
{
    double error = fabs(actual - reference);
    return error > 0 && isfinite(error)
               ? error / (tolerance->atol + tolerance->rtol * fabs(reference))
               : 0;
}

double
examine_share_used(const Pair *pair, double known)
{
    const TspComparison *found = &pair->comparison;
    if (pair->is_estimate || found->max_abs.value <= known * pair->tolerance.atol)
        return known;
    const int64_t suspects[] = {found->max_abs.position, found->max_rel.position};
    for (size_t i = 0; i < G_N_ELEMENTS(suspects); i++)
        known = MAX(known, share_of(&pair->tolerance,
                                    tensor_element(pair->host, pair->reference, suspects[i]),
                                    tensor_element(pair->host, pair->actual, suspects[i])));
    g_autofree Piece *piece = found->count <= MOST_READ_FOR_SHARE ? piece_new(pair) : NULL;
    while (piece != NULL && piece_next(piece)) {
        for (uint64_t i = 0; i < piece->count; i++)
            known = MAX(known, share_of(&pair->tolerance, piece->reference[i], piece->actual[i]));
    }
    return known;
}
