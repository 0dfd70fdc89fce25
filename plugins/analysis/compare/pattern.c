#include "plugins/analysis/compare/pattern.h"

#include "plugins/common/format.h"
#include "plugins/common/region.h"
#include "plugins/common/tensor.h"

#include <math.h>

enum {
    SPOT_CHECKS = 16,
    SPARSE_SHARE = 100
};

/* Up to here, the region is worth a pass of its own even if no explanation is left. */
#define MOST_LOCATED ((uint64_t)1 << 24)

/* The explanations that no element has refuted so far. */
typedef struct {
    gboolean overflow, flushed, zero, scaled, shifted;
    double factor, offset;
    Region region;
} Survey;

/* Fits both on the piece that has the first bad element; the survey then tests them everywhere. */
static void
fit(const Pair *pair, Survey *survey)
{
    g_autofree Piece *piece = piece_new(pair);
    uint64_t first = (uint64_t)MAX(pair->comparison.first_outside, 0);
    piece->first = first - first % piece->capacity;
    long double products = 0, squares = 0, differences = 0, count = 0;
    for (uint64_t i = 0, read = piece_next(piece); read && i < piece->count; i++) {
        long double reference = piece->reference[i], actual = piece->actual[i];
        if (isfinite(reference) && isfinite(actual)) {
            products += reference * actual;
            squares += reference * reference;
            differences += actual - reference;
            count++;
        }
    }
    survey->factor = (double)(products / squares);
    survey->offset = (double)(differences / count);
    /* Any one number is some multiple of any other. */
    survey->scaled = pair->comparison.finite > 1 && isfinite(survey->factor) && survey->factor != 0;
    survey->shifted = pair->comparison.finite > 1 && isfinite(survey->offset);
}

static gboolean
survey_elements(const Pair *pair, Survey *survey)
{
    const TspDtypeInfo *type = pair->host->dtype(pair->actual->view.dtype);
    TspTolerance rescaled = {pair->tolerance.rtol, pair->tolerance.atol * fabs(survey->factor)};
    g_autofree Piece *piece = piece_new(pair);
    while (piece_next(piece)) {
        for (uint64_t i = 0; i < piece->count; i++) {
            double reference = piece->reference[i], actual = piece->actual[i];
            survey->scaled =
                survey->scaled && pair_accepts(&rescaled, survey->factor * reference, actual);
            survey->shifted = survey->shifted &&
                              pair_accepts(&pair->tolerance, reference + survey->offset, actual);
            if (pair_accepts(&pair->tolerance, reference, actual))
                continue;
            region_add(&survey->region, (int64_t)(piece->first + i));
            survey->overflow &=
                isfinite(reference) && (isinf(actual) || fabs(reference) > type->max);
            survey->flushed &= actual == 0 && fabs(reference) < type->min_normal;
            survey->zero &= actual == 0;
        }
        if (pair->comparison.count > MOST_LOCATED &&
            !(survey->overflow | survey->flushed | survey->zero | survey->scaled | survey->shifted))
            return FALSE;
    }
    return piece_at_end(piece);
}

static gboolean
is_zero_throughout(const Pair *pair, const Region *region)
{
    g_autofree Piece *piece = piece_new(pair);
    while (region->count < region_volume(region) && piece_next(piece)) {
        for (uint64_t i = 0; i < piece->count; i++) {
            if (piece->actual[i] != 0 && region_contains(region, (int64_t)(piece->first + i)))
                return FALSE;
        }
    }
    return TRUE;
}

/* Whether `turned`, with its last two dimensions swapped, has the elements of the pair's other
 * side. */
static gboolean
agrees_when_turned(const Pair *pair, const TspTensor *turned)
{
    const TspHost *host = pair->host;
    int32_t ndim = turned->view.ndim, order[TSP_MAX_DIMS];
    if (ndim < 2 || turned->view.shape[ndim - 1] < 2 || turned->view.shape[ndim - 2] < 2)
        return FALSE;
    for (int32_t dim = 0; dim < ndim; dim++)
        order[dim] = dim < ndim - 2 ? dim : 2 * ndim - 3 - dim;
    const TspTensor *permuted = host->permute(host, turned, order);
    const TspTensor *reference = turned == pair->reference ? permuted : pair->reference;
    const TspTensor *actual = turned == pair->reference ? pair->actual : permuted;

    /* A few elements refute most guesses, and spare a pass over everything. */
    gboolean agrees = permuted != NULL;
    for (uint64_t i = 1, count = tsp_view_count(&turned->view); agrees && i <= SPOT_CHECKS; i++) {
        int64_t position = (int64_t)(i * 2654435761u % count);
        agrees = pair_accepts(&pair->tolerance, tensor_element(host, reference, position),
                              tensor_element(host, actual, position));
    }
    TspComparison found;
    agrees = agrees && host->compare(host, reference, actual, &pair->tolerance, &found) == 0 &&
             found.outside == 0;
    host->release(permuted);
    return agrees;
}

static gboolean
is_complex(const Pair *pair)
{
    return pair->host->dtype(pair->reference->view.dtype)->type_class == TSP_CLASS_COMPLEX ||
           pair->host->dtype(pair->actual->view.dtype)->type_class == TSP_CLASS_COMPLEX;
}

gboolean
pattern_is_transposed(const Pair *pair)
{
    /* With equal shapes, either side may be the one that has the other layout. */
    uint64_t count = tsp_view_count(&pair->reference->view);
    return count > 0 && count == tsp_view_count(&pair->actual->view) &&
           (agrees_when_turned(pair, pair->reference) || agrees_when_turned(pair, pair->actual));
}

static void
explain(Pattern *pattern, const char *name, char *sentence)
{
    pattern->name = name;
    pattern->sentence = sentence;
}

static void
explain_survey(const Pair *pair, const Survey *survey, Pattern *pattern)
{
    const TspDtypeInfo *type = pair->host->dtype(pair->actual->view.dtype);
    gboolean has_outliers = survey->region.count > 0;
    if (has_outliers && survey->overflow) {
        double reference = tensor_element(pair->host, pair->reference, survey->region.first);
        explain(pattern, "overflow",
                fabs(reference) > type->max
                    ? g_strdup_printf("the reference exceeds the %s maximum %s", type->name,
                                      format_real(type->max).text)
                    : g_strdup("it overflowed where the reference is finite"));
    } else if (has_outliers && survey->flushed) {
        explain(pattern, "flushed_subnormals",
                g_strdup_printf("it is zero where the reference is subnormal in %s", type->name));
    } else if (survey->region.count > 1 && survey->zero &&
               is_zero_throughout(pair, &survey->region)) {
        explain(pattern, "zero_region", g_strdup_printf("it is zero in %s", pattern->region));
    } else if (survey->scaled && pair->comparison.outside != 1) {
        pattern->number = (TspValue)TSP_REAL("factor", survey->factor);
        explain(pattern, "scaled",
                g_strdup_printf("it is %s x the reference", format_real(survey->factor).text));
    } else if (survey->shifted && pair->comparison.outside != 1) {
        pattern->number = (TspValue)TSP_REAL("offset", survey->offset);
        explain(pattern, "offset",
                g_strdup_printf("it is the reference %c %s", survey->offset < 0 ? '-' : '+',
                                format_real(fabs(survey->offset)).text));
    }
}

Pattern
pattern_find(const Pair *pair)
{
    Pattern pattern = {.name = "unexplained"};
    const TspComparison *found = &pair->comparison;
    Survey survey = {TRUE, TRUE, TRUE, .region = {.view = &pair->actual->view}};
    if (!is_complex(pair)) {
        fit(pair, &survey);
        /* As doubles, large integers can look equal; then these elements are not the right ones. */
        if (survey_elements(pair, &survey) && survey.region.count == found->outside) {
            pattern.region = found->outside > 0 ? region_format(&survey.region) : NULL;
            explain_survey(pair, &survey, &pattern);
        }
    }
    if (pattern.sentence != NULL || found->outside == 0)
        return pattern;

    if (found->outside > 1 && pattern_is_transposed(pair))
        explain(&pattern, "transposed", g_strdup("it is the reference, transposed"));
    else if (found->count > 1 && found->outside <= MAX(1, found->count / SPARSE_SHARE))
        explain(&pattern, "sparse",
                g_strdup_printf("only %s off",
                                found->outside == 1 ? "one element is" : "a few elements are"));
    return pattern;
}

void
pattern_clear(Pattern *pattern)
{
    g_free(pattern->sentence);
    g_free(pattern->region);
}
