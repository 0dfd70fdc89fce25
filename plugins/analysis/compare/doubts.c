#include "plugins/analysis/compare/doubts.h"

#include "lib/analysis/tensor.h"
#include "lib/base/format.h"

#include <math.h>

/* In mean magnitudes of its tensor. */
#define HUGE_ELEMENT 64
/* A square doubles it. */
#define NOISE_GROWTH 2
/* What cancels a huge element has an error of its own, which may not have been seen. */
#define OVER_LOUDEST 8
/* The steepest slope of GELU and SiLU, and a rounding. */
#define ACTIVATION_SLOPE 1.25
/* A row's squared error, over its due. */
#define LOUD_ROW 16

/* The healthy tensor that has had the largest error in one element, as the reference has it. */
typedef struct {
    const TspHost *host;
    const TspTensor *reference;
    double error;
} Loudest;

struct Doubts {
    const TspHost *host;
    GHashTable *loudest;                           /* By the count of elements. */
    const TspTensor *last_reference, *last_actual; /* The latest healthy activations that differ. */
    TspComparison last_comparison;
    double last_error;
    uint64_t count;
    double excess;
    const TspTensor *worst;
    char *sentence;
};

static void
loudest_free(Loudest *loudest)
{
    loudest->host->release(loudest->reference);
    g_free(loudest);
}

Doubts *
doubts_new(const TspHost *host)
{
    return g_memdup2(
        &(Doubts){host, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)loudest_free)},
        sizeof(Doubts));
}

void
doubts_free(Doubts *doubts)
{
    g_hash_table_unref(doubts->loudest);
    doubts->host->release(doubts->last_reference);
    doubts->host->release(doubts->last_actual);
    doubts->host->release(doubts->worst);
    g_free(doubts->sentence);
    g_free(doubts);
}

static void *
size_of(const Pair *pair)
{
    return GSIZE_TO_POINTER(tsp_view_count(&pair->reference->view));
}

/* A late layer may cancel a huge activation, and leave its rounding. */
static gboolean
was_huge(const Doubts *doubts, const Examination *examination, int64_t position, double error)
{
    const TspHost *host = doubts->host;
    const TspTensor *reference = examination->pair.reference;
    const Loudest *loudest = g_hash_table_lookup(doubts->loudest, size_of(&examination->pair));
    if (loudest == NULL || !(fabs(error) <= OVER_LOUDEST * loudest->error))
        return FALSE;
    const TspSummary *earlier = host->summary(host, loudest->reference, TSP_SUMMARY_ABS_MEAN);
    const TspSummary *now = host->summary(host, reference, TSP_SUMMARY_RANGE);
    /* What was huge before a softmax is a mask, and nothing of its rounding is left. */
    if (earlier == NULL || now == NULL || (now->min >= 0 && now->max <= 1))
        return FALSE;
    double size = fabs(tensor_element(host, loudest->reference, position));
    return isfinite(size) && size >= HUGE_ELEMENT * earlier->abs_mean &&
           fabs(error) <= NOISE_GROWTH * examination->reading.expected *
                              MAX(size, fabs(tensor_element(host, reference, position)));
}

/* A ReLU may zero nearly all that is large, so that an error which was ordinary stands out. */
static gboolean
came_in(const Doubts *doubts, const Pair *pair, int64_t position, double error)
{
    const TspHost *host = doubts->host;
    const TspTensor *reference = doubts->last_reference, *actual = doubts->last_actual;
    if (reference == NULL || actual == NULL ||
        tsp_view_count(&actual->view) != tsp_view_count(&pair->actual->view))
        return FALSE;
    double right = tensor_element(host, reference, position);
    double given = tensor_element(host, actual, position), growth = error / (given - right);
    /* What is far below zero on both sides, as a mask is, passes nothing on. */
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
} Shares;

static Shares
last_shares_of_row(const Doubts *doubts, uint64_t row)
{
    uint64_t length = row_length(doubts->last_reference);
    Shares shares = {0};
    for (int64_t at = (int64_t)(row * length); at < (int64_t)((row + 1) * length); at++) {
        double right = tensor_element(doubts->host, doubts->last_reference, at);
        double error = tensor_element(doubts->host, doubts->last_actual, at) - right;
        if (!isfinite(error))
            continue;
        shares.error += pow(error / doubts->last_comparison.error_l2, 2);
        shares.size += pow(right / doubts->last_comparison.reference_l2, 2);
    }
    return shares;
}

/*
 * One token may drift far more than the rest, and a product may gather its error in one element. A
 * token that is merely large, as a language model's first is, has not drifted.
 */
static gboolean
row_came_in(const Doubts *doubts, const Examination *examination, int64_t position, double error)
{
    const TspTensor *last = doubts->last_reference, *own = examination->pair.reference;
    uint64_t rows = tsp_view_count(&own->view) / row_length(own);
    if (last == NULL || doubts->last_actual == NULL || rows < LOUD_ROW ||
        tsp_view_count(&last->view) != rows * row_length(last))
        return FALSE;
    const Profile *profile = &examination->profile;
    Shares shares = last_shares_of_row(doubts, (uint64_t)position / row_length(own));
    return shares.error >= LOUD_ROW * MAX(shares.size, 1 / (double)rows) &&
           fabs(error) / (profile->scale * sqrt((double)profile->count)) <=
               NOISE_GROWTH * doubts->last_error * sqrt(shares.error);
}

static gboolean
explains_each_outlier(const Doubts *doubts, const Examination *examination)
{
    const Pair *pair = &examination->pair;
    g_autofree Piece *piece = piece_new(pair);
    while (piece_next(piece)) {
        for (uint64_t i = 0; i < piece->count; i++) {
            int64_t position = (int64_t)(piece->first + i);
            double error = piece->actual[i] - piece->reference[i];
            double excess = fabs(error) / (fabs(piece->reference[i]) + examination->profile.scale);
            if (excess > 2 * examination->reading.peak && !came_in(doubts, pair, position, error) &&
                !was_huge(doubts, examination, position, error) &&
                !row_came_in(doubts, examination, position, error))
                return FALSE;
        }
    }
    return piece_at_end(piece);
}

void
doubts_excuse_outlier(const Doubts *doubts, Examination *examination)
{
    const Profile *profile = &examination->profile;
    Reading *reading = &examination->reading;
    if (examination->outcome != OUTCOME_WRONG || (reading->signs & ~SIGN_JUMP) != SIGN_OUTLIERS ||
        profile->peak_position < 0 || profile->shoulder > 2 * reading->peak ||
        !explains_each_outlier(doubts, examination))
        return;
    examination->outcome = OUTCOME_NOISY;
    reading->excused = SIGN_OUTLIERS;
    reading->excess = profile->error;
}

static char *
describe(const Examination *examination)
{
    const Profile *profile = &examination->profile;
    if (examination->reading.excused == SIGN_OUTLIERS) {
        g_autofree char *element =
            tensor_element_name(examination->pair.actual, profile->peak_position);
        return g_strdup_printf("%s stands out", element);
    }
    g_auto(Pattern) pattern = examination->reading.excused == SIGN_OFFSET
                                  ? pattern_offset(profile->offset * profile->scale)
                                  : pattern_scaled(1 + profile->slope);
    return g_steal_pointer(&pattern.sentence);
}

static void
note_loudness(Doubts *doubts, const Pair *pair)
{
    const TspHost *host = doubts->host;
    const Loudest *known = g_hash_table_lookup(doubts->loudest, size_of(pair));
    double error = pair->comparison.max_abs.value;
    const TspTensor *kept = error > (known != NULL ? known->error : 0)
                                ? host->keep(host, pair->reference, TSP_KEEP_VALUES)
                                : NULL;
    if (kept != NULL)
        g_hash_table_insert(doubts->loudest, size_of(pair),
                            g_memdup2(&(Loudest){host, kept, error}, sizeof(Loudest)));
}

static void
note_last(Doubts *doubts, const Examination *examination)
{
    const TspHost *host = doubts->host;
    const Pair *pair = &examination->pair;
    doubts->last_error = examination->profile.error;
    doubts->last_comparison = pair->comparison;
    host->release(doubts->last_reference);
    host->release(doubts->last_actual);
    doubts->last_reference = host->keep(host, pair->reference, TSP_KEEP_VALUES);
    doubts->last_actual = host->keep(host, pair->actual, TSP_KEEP_VALUES);
}

void
doubts_note(Doubts *doubts, const Examination *examination)
{
    const TspHost *host = doubts->host;
    const Pair *pair = &examination->pair;
    const Reading *reading = &examination->reading;
    if (!examination->is_exact)
        note_loudness(doubts, pair);
    if (!examination->is_exact && !pair->is_estimate && pair->comparison.max_abs.value > 0 &&
        !(pair->actual->flags & TSP_TENSOR_PARAMETER))
        note_last(doubts, examination);
    doubts->count += reading->excused != 0;
    if (reading->excused == 0 || reading->excess <= doubts->excess)
        return;
    host->release(doubts->worst);
    g_free(doubts->sentence);
    doubts->excess = reading->excess;
    doubts->worst = host->keep(host, pair->actual, TSP_KEEP_SUMMARY);
    doubts->sentence = describe(examination);
}

int
doubts_report(const Doubts *doubts)
{
    const TspHost *host = doubts->host;
    if (doubts->worst == NULL)
        return 0;
    g_autofree char *name = tensor_element_name(doubts->worst, -1);
    g_autofree char *others = doubts->count > 1
                                  ? g_strdup_printf("it is the worst of %s; ",
                                                    format_count(doubts->count, "such tensor").text)
                                  : g_strdup("");
    g_autofree char *message =
        g_strdup_printf("%s may be off: %s\n"
                        "earlier rounding can do that to a tensor with few rows, a drifting row or "
                        "a few large elements\n"
                        "%sto be sure, compare a longer input, or both in f32",
                        name, doubts->sentence, others);
    const TspValue details[] = {TSP_TEXT("role", "doubt"), TSP_TEXT("certainty", "suspect"),
                                TSP_TEXT("pattern", "unexplained"),
                                TSP_UINT("count", doubts->count)};
    TspFinding finding = {.kind = "mismatch",
                          .severity = TSP_WARNING,
                          .message = message,
                          .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details))};
    return tensor_report(host, doubts->worst, -1, finding) != 0 ? 0 : -1;
}
