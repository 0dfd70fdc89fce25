#include "plugins/analysis/compare/exceptions.h"

#include "lib/analysis/tensor.h"
#include "lib/base/format.h"

#include <math.h>

/* An element is huge from this many times its tensor's mean magnitude. */
#define HUGE_ELEMENT 64
/* Squaring doubles a relative error. */
#define NOISE_GROWTH 2
/* The term that cancels a huge element has its own error, which may not have been recorded. */
#define OVER_LARGEST_ERROR 8
/* The steepest slope of GELU and SiLU, with room for rounding. */
#define ACTIVATION_SLOPE 1.25
/* A row has drifted if it holds this many times its expected share of the squared error. */
#define DRIFTING_ROW 16

/*
 * The largest error of one element among the healthy tensors of one size, and that tensor's
 * reference.
 */
typedef struct {
    const TspHost *host;
    const TspTensor *reference;
    double error;
} LargestError;

struct NoiseExceptions {
    const TspHost *host;
    GHashTable *largest;                           /* By the count of elements. */
    const TspTensor *last_reference, *last_actual; /* The latest healthy activations that differ. */
    TspComparison last_comparison;
    double last_error;
    uint64_t count;
    double excess;
    const TspTensor *worst;
    char *sentence;
};

static void
largest_error_free(LargestError *largest)
{
    largest->host->release(largest->reference);
    g_free(largest);
}

NoiseExceptions *
exceptions_new(const TspHost *host)
{
    return g_memdup2(
        &(NoiseExceptions){
            host, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)largest_error_free)},
        sizeof(NoiseExceptions));
}

void
exceptions_free(NoiseExceptions *exceptions)
{
    g_hash_table_unref(exceptions->largest);
    exceptions->host->release(exceptions->last_reference);
    exceptions->host->release(exceptions->last_actual);
    exceptions->host->release(exceptions->worst);
    g_free(exceptions->sentence);
    g_free(exceptions);
}

static void *
size_of(const TensorPair *pair)
{
    return GSIZE_TO_POINTER(tsp_view_count(&pair->reference->view));
}

/* A late layer may cancel a huge activation, and leave its rounding. */
static gboolean
is_from_huge_element(const NoiseExceptions *exceptions, const Examination *examination,
                     int64_t position, double error)
{
    const TspHost *host = exceptions->host;
    const TspTensor *reference = examination->pair.reference;
    const LargestError *largest =
        g_hash_table_lookup(exceptions->largest, size_of(&examination->pair));
    if (largest == NULL || !(fabs(error) <= OVER_LARGEST_ERROR * largest->error))
        return FALSE;
    const TspSummary *earlier = host->summary(host, largest->reference, TSP_SUMMARY_ABS_MEAN);
    const TspSummary *now = host->summary(host, reference, TSP_SUMMARY_RANGE);
    /* What was huge before a softmax is a mask, and nothing of its rounding is left. */
    if (earlier == NULL || now == NULL || (now->min >= 0 && now->max <= 1))
        return FALSE;
    double size = fabs(tensor_element(host, largest->reference, position));
    return isfinite(size) && size >= HUGE_ELEMENT * earlier->abs_mean &&
           fabs(error) <= NOISE_GROWTH * examination->check.expected *
                              MAX(size, fabs(tensor_element(host, reference, position)));
}

/* A ReLU may zero nearly all that is large, so that an error which was ordinary stands out. */
static gboolean
is_from_previous_element(const NoiseExceptions *exceptions, const TensorPair *pair,
                         int64_t position, double error)
{
    const TspHost *host = exceptions->host;
    const TspTensor *reference = exceptions->last_reference, *actual = exceptions->last_actual;
    if (reference == NULL || actual == NULL ||
        tsp_view_count(&actual->view) != tsp_view_count(&pair->actual->view))
        return FALSE;
    double right = tensor_element(host, reference, position);
    double given = tensor_element(host, actual, position), growth = error / (given - right);
    /*
     * An activation maps very negative values, such as masks, to 0, so their error does not carry
     * over.
     */
    return growth > 0 && growth <= ACTIVATION_SLOPE &&
           ACTIVATION_SLOPE * MAX(right, given) >= fabs(error);
}

static uint64_t
row_length(const TspTensor *tensor)
{
    return tensor->view.ndim > 0 ? (uint64_t)tensor->view.shape[tensor->view.ndim - 1] : 1;
}

/* What one row holds of the last pair's squared error, and of its squared values. */
typedef struct {
    double error, size;
} RowShares;

static RowShares
last_shares_of_row(const NoiseExceptions *exceptions, uint64_t row)
{
    uint64_t length = row_length(exceptions->last_reference);
    RowShares shares = {0};
    for (int64_t at = (int64_t)(row * length); at < (int64_t)((row + 1) * length); at++) {
        double right = tensor_element(exceptions->host, exceptions->last_reference, at);
        double error = tensor_element(exceptions->host, exceptions->last_actual, at) - right;
        if (!isfinite(error))
            continue;
        shares.error += pow(error / exceptions->last_comparison.error_l2, 2);
        shares.size += pow(right / exceptions->last_comparison.reference_l2, 2);
    }
    return shares;
}

/*
 * One token may drift far more than the rest, and a product may gather its error in one element. A
 * token that is merely large, as a language model's first is, has not drifted.
 */
static gboolean
is_from_drifting_row(const NoiseExceptions *exceptions, const Examination *examination,
                     int64_t position, double error)
{
    const TspTensor *last = exceptions->last_reference, *own = examination->pair.reference;
    uint64_t rows = tsp_view_count(&own->view) / row_length(own);
    if (last == NULL || exceptions->last_actual == NULL || rows < DRIFTING_ROW ||
        tsp_view_count(&last->view) != rows * row_length(last))
        return FALSE;
    const ErrorStats *stats = &examination->stats;
    RowShares shares = last_shares_of_row(exceptions, (uint64_t)position / row_length(own));
    return shares.error >= DRIFTING_ROW * MAX(shares.size, 1 / (double)rows) &&
           fabs(error) / (stats->scale * sqrt((double)stats->count)) <=
               NOISE_GROWTH * exceptions->last_error * sqrt(shares.error);
}

static gboolean
explains_each_outlier(const NoiseExceptions *exceptions, const Examination *examination)
{
    const TensorPair *pair = &examination->pair;
    g_autofree PairPiece *piece = piece_new(pair);
    while (piece_next(piece)) {
        for (uint64_t i = 0; i < piece->count; i++) {
            int64_t position = (int64_t)(piece->first + i);
            double error = piece->actual[i] - piece->reference[i];
            double excess = fabs(error) / (fabs(piece->reference[i]) + examination->stats.scale);
            if (excess > 2 * examination->check.peak &&
                !is_from_previous_element(exceptions, pair, position, error) &&
                !is_from_huge_element(exceptions, examination, position, error) &&
                !is_from_drifting_row(exceptions, examination, position, error))
                return FALSE;
        }
    }
    return piece_at_end(piece);
}

void
exceptions_apply(const NoiseExceptions *exceptions, Examination *examination)
{
    const ErrorStats *stats = &examination->stats;
    NoiseCheck *check = &examination->check;
    if (examination->outcome != OUTCOME_WRONG || (check->signs & ~SIGN_JUMP) != SIGN_OUTLIERS ||
        stats->peak_position < 0 || stats->ninth_largest > 2 * check->peak ||
        !explains_each_outlier(exceptions, examination))
        return;
    examination->outcome = OUTCOME_NOISY;
    check->excused = SIGN_OUTLIERS;
    check->excess = stats->error;
}

static char *
describe(const Examination *examination)
{
    const ErrorStats *stats = &examination->stats;
    if (examination->check.excused == SIGN_OUTLIERS) {
        g_autofree char *element =
            tensor_element_name(examination->pair.actual, stats->peak_position);
        return g_strdup_printf("%s stands out", element);
    }
    g_auto(MismatchPattern) pattern = examination->check.excused == SIGN_OFFSET
                                          ? pattern_offset(stats->offset * stats->scale)
                                          : pattern_scaled(1 + stats->slope);
    return g_steal_pointer(&pattern.sentence);
}

static void
note_largest_error(NoiseExceptions *exceptions, const TensorPair *pair)
{
    const TspHost *host = exceptions->host;
    const LargestError *known = g_hash_table_lookup(exceptions->largest, size_of(pair));
    double error = pair->comparison.max_abs.value;
    const TspTensor *kept = error > (known != NULL ? known->error : 0)
                                ? host->keep(host, pair->reference, TSP_KEEP_VALUES)
                                : NULL;
    if (kept != NULL)
        g_hash_table_insert(exceptions->largest, size_of(pair),
                            g_memdup2(&(LargestError){host, kept, error}, sizeof(LargestError)));
}

static void
note_last(NoiseExceptions *exceptions, const Examination *examination)
{
    const TspHost *host = exceptions->host;
    const TensorPair *pair = &examination->pair;
    exceptions->last_error = examination->stats.error;
    exceptions->last_comparison = pair->comparison;
    host->release(exceptions->last_reference);
    host->release(exceptions->last_actual);
    exceptions->last_reference = host->keep(host, pair->reference, TSP_KEEP_VALUES);
    exceptions->last_actual = host->keep(host, pair->actual, TSP_KEEP_VALUES);
}

void
exceptions_note(NoiseExceptions *exceptions, const Examination *examination)
{
    const TspHost *host = exceptions->host;
    const TensorPair *pair = &examination->pair;
    const NoiseCheck *check = &examination->check;
    if (!examination->is_exact)
        note_largest_error(exceptions, pair);
    if (!examination->is_exact && !pair->is_estimate && pair->comparison.max_abs.value > 0 &&
        !(pair->actual->flags & TSP_TENSOR_PARAMETER))
        note_last(exceptions, examination);
    exceptions->count += check->excused != 0;
    if (check->excused == 0 || check->excess <= exceptions->excess)
        return;
    host->release(exceptions->worst);
    g_free(exceptions->sentence);
    exceptions->excess = check->excess;
    exceptions->worst = host->keep(host, pair->actual, TSP_KEEP_SUMMARY);
    exceptions->sentence = describe(examination);
}

int
exceptions_report(const NoiseExceptions *exceptions)
{
    const TspHost *host = exceptions->host;
    if (exceptions->worst == NULL)
        return 0;
    g_autofree char *name = tensor_element_name(exceptions->worst, -1);
    g_autofree char *others =
        exceptions->count > 1 ? g_strdup_printf("it is the worst of %s; ",
                                                format_count(exceptions->count, "such tensor").text)
                              : g_strdup("");
    g_autofree char *message =
        g_strdup_printf("%s may be off: %s\n"
                        "earlier rounding can do that to a tensor with few rows, a drifting row or "
                        "a few large elements\n"
                        "%sto be sure, compare a longer input, or both in f32",
                        name, exceptions->sentence, others);
    const TspValue details[] = {TSP_TEXT("role", "doubt"), TSP_TEXT("certainty", "suspect"),
                                TSP_TEXT("pattern", "unexplained"),
                                TSP_UINT("count", exceptions->count)};
    TspFinding finding = {.kind = "mismatch",
                          .severity = TSP_WARNING,
                          .message = message,
                          .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details))};
    return tensor_report(host, exceptions->worst, -1, finding) != 0 ? 0 : -1;
}
