#include "plugins/analysis/compare/tolerance.h"

#include "plugins/common/tensor.h"

#include <float.h>
#include <math.h>

enum {
    SAMPLE_RUNS = 64,
    RUN_ELEMENTS = 256,
    SAMPLE_SIZE = SAMPLE_RUNS * RUN_ELEMENTS
};
enum {
    MOST_DRAWS = 8,
    FEW_ELEMENTS = 16,
    SMALLEST_BIAS_SAMPLE = 64
};

#define NUMPY_RTOL 1e-5
#define NUMPY_ATOL 1e-8
#define MASK_CEILING (-8192.0) /* Masks are -1e4, -1e9 or the type's lowest value. */
#define LONGEST_SUM 0x1p24

static const TspDtypeInfo *
coarser_type(const Pair *pair)
{
    const TspDtypeInfo *reference = pair->host->dtype(pair->reference->view.dtype);
    const TspDtypeInfo *actual = pair->host->dtype(pair->actual->view.dtype);
    return reference->epsilon > actual->epsilon ? reference : actual;
}

/*
 * Wide types are also what sums are accumulated in, so they need room for many roundings. Narrow
 * ones are mostly rounded once, from a wide sum.
 */
static double
relative_tolerance(const TspDtypeInfo *type, double terms)
{
    if (type->epsilon <= FLT_EPSILON)
        return type->epsilon * MAX(512, 4 * sqrt(MIN(terms, LONGEST_SUM)));
    return type->epsilon * (type->dtype == TSP_F16 ? 4 : type->dtype == TSP_BF16 ? 2 : 1);
}

/* Runs spread over the tensor, or all of a small one. Returns how many elements it read. */
static size_t
read_sample(const TspHost *host, const TspTensor *tensor, double *sample)
{
    uint64_t count = tsp_view_count(&tensor->view);
    if (count <= SAMPLE_SIZE)
        return host->read(host, tensor, 0, count, TSP_F64, sample) == 0 ? count : 0;

    uint64_t spacing = count / SAMPLE_RUNS;
    for (uint64_t run = 0; run < SAMPLE_RUNS; run++) {
        /* Not at equal distances, which could hit the same columns every time. */
        uint64_t first = run * spacing + run * 2654435761u % (spacing - RUN_ELEMENTS + 1);
        if (host->read(host, tensor, first, RUN_ELEMENTS, TSP_F64, sample + run * RUN_ELEMENTS) < 0)
            return 0;
    }
    return SAMPLE_SIZE;
}

/* To within a factor of two. */
static double
median_magnitude(const double *magnitudes, size_t count)
{
    guint16 by_exponent[TSP_HISTOGRAM_BINS] = {0};
    for (size_t i = 0; i < count; i++)
        by_exponent[ilogb(magnitudes[i]) - TSP_HISTOGRAM_MIN_EXPONENT]++;
    int bin = 0;
    for (size_t below = by_exponent[0]; below * 2 < count; below += by_exponent[++bin])
        continue;
    return ldexp(1, bin + TSP_HISTOGRAM_MIN_EXPONENT);
}

/* The size of an ordinary element. A mask or an outlier must not excuse errors in all the others.
 */
static double
typical_magnitude(const Pair *pair, gboolean is_isolated)
{
    g_autofree double *sample =
        g_new(double, MIN(SAMPLE_SIZE, tsp_view_count(&pair->reference->view)));
    size_t size = read_sample(pair->host, pair->reference, sample), count = 0;
    double highest = 0;
    for (size_t i = 0; i < size; i++)
        highest = isfinite(sample[i]) ? MAX(highest, sample[i]) : highest;
    double floor = MIN(MASK_CEILING, -16 * highest);

    double mean = 0;
    for (size_t i = 0; i < size; i++) {
        if (isfinite(sample[i]) && sample[i] != 0 && sample[i] > floor) {
            sample[count] = fabs(sample[i]);
            mean += sample[count++] / SAMPLE_SIZE;
        }
    }
    if (count == 0)
        return 0;
    mean *= (double)SAMPLE_SIZE / (double)count;
    /* Only an isolated result has a second chance, by measured noise, so only it is held this
     * tight. */
    return is_isolated ? CLAMP(8 * median_magnitude(sample, count), mean / 1024, mean) : mean;
}

static const TspValue *
given(const Pair *pair, const char *name)
{
    const TspValue *rules = pair->host->option(pair->host, "tolerances");
    for (size_t i = 0; i < rules->count; i++) {
        if (tensor_matches(pair->actual, tsp_value_get(&rules->items[i], "ops")))
            return tsp_value_get(&rules->items[i], name);
    }
    return pair->host->option(pair->host, name);
}

void
tolerance_choose(Pair *pair, double terms)
{
    const TspValue *rtol = given(pair, "rtol"), *atol = given(pair, "atol");
    const TspDtypeInfo *type = coarser_type(pair);
    pair->is_automatic = rtol->type == TSP_VALUE_NONE && atol->type == TSP_VALUE_NONE;
    if (type->epsilon == 0) {
        /* An index or a token that is 1% off is simply wrong. */
        pair->tolerance = (TspTolerance){.atol = floor(atol->real)};
    } else if (!pair->is_automatic) {
        pair->tolerance = (TspTolerance){rtol->type != TSP_VALUE_NONE ? rtol->real : NUMPY_RTOL,
                                         atol->type != TSP_VALUE_NONE ? atol->real : NUMPY_ATOL};
    } else {
        double relative = relative_tolerance(type, terms);
        double smallest = MAX(pair->host->dtype(pair->reference->view.dtype)->min_subnormal,
                              pair->host->dtype(pair->actual->view.dtype)->min_subnormal);
        pair->tolerance =
            (TspTolerance){relative, relative * typical_magnitude(pair, terms > 0) + smallest};
    }
}

gboolean
tolerance_finds_bias(const Pair *pair)
{
    /* In a wide type, a long sum in another order is biased too, and the bounds are tight anyway.
     */
    const TspComparison *found = &pair->comparison;
    double bias = fabs(found->slope - 1);
    return pair->is_automatic && coarser_type(pair)->epsilon > FLT_EPSILON &&
           found->finite >= SMALLEST_BIAS_SAMPLE && bias > pair->tolerance.rtol / 2 &&
           bias > 0.7 * found->relative_l2 && bias < 1.3 * found->relative_l2;
}

/* Takes one more draw into `excused`, and counts the elements that are still off. */
static uint64_t
count_beyond(const Pair *pair, double factor, guint8 *excused, int64_t *first)
{
    const TspHost *host = pair->host;
    const TspTensor *nudged = host->variant(host, pair->actual, TSP_VARIANT_NUDGED);
    g_autofree Piece *piece = piece_new(pair);
    g_autofree double *moved = g_new(double, piece->capacity);
    uint64_t beyond = 0;
    while (nudged != NULL && piece_next(piece) &&
           host->read(host, nudged, piece->first, piece->count, TSP_F64, moved) == 0) {
        for (uint64_t i = 0; i < piece->count; i++) {
            double noise = fabs(moved[i] - piece->reference[i]);
            TspTolerance wider = pair->tolerance;
            wider.atol += isfinite(noise) ? factor * noise : 0;
            excused[piece->first + i] |=
                pair_accepts(&wider, piece->reference[i], piece->actual[i]);
            if (!excused[piece->first + i] && beyond++ == 0)
                *first = (int64_t)(piece->first + i);
        }
    }
    return piece_at_end(piece) ? beyond : G_MAXUINT64;
}

int64_t
tolerance_first_beyond_noise(const Pair *pair, double terms)
{
    const TspComparison *found = &pair->comparison;
    int64_t first = found->first_outside;
    /* Complex elements would be read as magnitudes here, which could excuse a wrong phase. */
    if (!pair->is_automatic || coarser_type(pair)->type_class != TSP_CLASS_FLOAT ||
        found->nan_differs + found->inf_differs > 0)
        return first;

    g_autofree guint8 *excused = g_try_malloc0(found->count);
    double factor = MAX(32, 2 * sqrt(MIN(terms, LONGEST_SUM)));
    uint64_t before = found->outside;
    for (int draw = 0; excused != NULL && draw < MOST_DRAWS; draw++) {
        uint64_t beyond = count_beyond(pair, factor, excused, &first);
        if (beyond == 0)
            return -1;
        /* Rounding errors are excused quickly. What stays, draw after draw, is a fault. */
        if (beyond == G_MAXUINT64 ||
            (draw > 0 && beyond > FEW_ELEMENTS && beyond > before - before / 8))
            break;
        before = beyond;
    }
    return first;
}
