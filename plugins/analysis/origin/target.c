#include "plugins/analysis/origin/target.h"

#include "lib/analysis/tensor.h"
#include "lib/base/format.h"

#include <math.h>

/* A row of probabilities has one at least this large, and loses nothing with its small ones. */
#define LEAST_TOP_PROBABILITY 1e-3

enum {
    MOST_AROUND = 1 << 16
};

struct Target {
    const TspHost *host;
    const TspDtypeInfo *type;
    double overflow;    /* From here on, a value rounds to beyond the maximum. */
    GHashTable *warned; /* An op's name, with the effect. */
    GHashTable *around; /* The ids of ops with an overflow within them. */
    gboolean has_overflowed;
};

Target *
target_new(const TspHost *host, const TspValue *option)
{
    const TspDtypeInfo *type = host->dtype((TspDtype)option->integer);
    if (type->type_class != TSP_CLASS_FLOAT) {
        host->fail_at(host, option, "target must be a floating-point type, not %s", type->name);
        return NULL;
    }
    Target target = {host, type, type->max + ldexp(type->epsilon / 2, ilogb(type->max)),
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     g_hash_table_new(NULL, NULL)};
    return g_memdup2(&target, sizeof target);
}

void
target_free(Target *target)
{
    g_hash_table_unref(target->warned);
    g_hash_table_unref(target->around);
    g_free(target);
}

/* 0 for what would not be converted. */
static double
largest(const Target *target, const TspTensor *tensor, const TspSummary *summary)
{
    const TspDtypeInfo *own = target->host->dtype(tensor->view.dtype);
    return summary != NULL && (summary->parts & TSP_SUMMARY_RANGE) && !isnan(summary->min) &&
                   own->type_class == TSP_CLASS_FLOAT && own != target->type
               ? MAX(summary->max, -summary->min)
               : 0;
}

static int
warn(Target *target, const TspTensor *tensor, const char *effect, const char *what, TspValue number)
{
    if (!g_hash_table_add(target->warned, g_strconcat(effect, tensor->op->name, NULL)))
        return 0;
    g_autofree char *name = tensor_element_name(tensor, -1);
    g_autofree char *message = g_strconcat(name, " ", what, NULL);
    const TspValue details[] = {TSP_TEXT("effect", effect), TSP_TEXT("target", target->type->name),
                                TSP_TEXT("direction", tensor_direction_name(tensor)), number};
    TspFinding finding = {.kind = "precision",
                          .severity = TSP_WARNING,
                          .message = message,
                          .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details)),
                          .flags = TSP_FINDING_PROVISIONAL};
    return tensor_report(target->host, tensor, -1, finding) != 0 ? 0 : -1;
}

static int
see_large(Target *target, const TspTensor *tensor, const TspSummary *summary,
          const GPtrArray *inputs)
{
    if (g_hash_table_size(target->around) >= MOST_AROUND)
        g_hash_table_remove_all(target->around);
    g_hash_table_add(target->around, GSIZE_TO_POINTER(tensor->op->parent));
    if (g_hash_table_contains(target->around, GSIZE_TO_POINTER(tensor->op->id)))
        return 0;
    for (guint i = 0; tensor->direction == TSP_OUTPUT && i < inputs->len; i++) {
        const TspTensor *input = inputs->pdata[i];
        /* An op that only passes a mask on is no news, but one that overflows beside it is. */
        if (largest(target, input, input->summary) >= target->overflow &&
            (summary->max < target->overflow || input->summary->max >= target->overflow))
            return 0;
    }
    if (tensor->direction == TSP_INPUT && target->has_overflowed &&
        !(tensor->flags & TSP_TENSOR_PARAMETER))
        return 0;
    target->has_overflowed = TRUE;
    double extreme = summary->max >= target->overflow ? summary->max : summary->min;
    g_autofree char *what = g_strdup_printf(
        "would overflow: it reaches %s, which exceeds the %s maximum %s",
        format_digits(extreme, 7).text, target->type->name, format_real(target->type->max).text);
    return warn(target, tensor, "overflow", what, (TspValue)TSP_REAL("value", extreme));
}

/* Of the nonzero elements. */
static double
vanishing_share(const Target *target, const TspTensor *tensor, const TspSummary *summary)
{
    if (MAX(summary->max, -summary->min) <= target->type->min_subnormal / 2)
        return 1;
    summary = tensor_has_values(tensor)
                  ? target->host->summary(target->host, tensor, TSP_SUMMARY_HISTOGRAM)
                  : NULL;
    uint64_t count = 0;
    int bins = ilogb(target->type->min_subnormal) - 1 - TSP_HISTOGRAM_MIN_EXPONENT;
    for (int bin = 0; summary != NULL && bin < bins; bin++)
        count += summary->histogram->negative[bin] + summary->histogram->positive[bin];
    return count > 0 ? (double)count / (double)(summary->negative + summary->positive) : 0;
}

int
target_see(Target *target, const TspTensor *tensor, const GPtrArray *inputs)
{
    const TspSummary *summary = target->host->summary(target->host, tensor, TSP_SUMMARY_RANGE);
    double top = largest(target, tensor, summary);
    if (top >= target->overflow)
        return see_large(target, tensor, summary, inputs);
    if (top == 0 || tensor->direction == TSP_INPUT ||
        (summary->min >= 0 && top >= LEAST_TOP_PROBABILITY && top <= 1))
        return 0;

    double share = vanishing_share(target, tensor, summary);
    g_autofree char *what = NULL;
    if (share >= 0.5)
        what = g_strdup_printf("would flush to zero in %s, in %s%% of its nonzero elements",
                               target->type->name, format_digits(100 * share, 3).text);
    else if (top < target->type->min_normal)
        what = g_strdup_printf("would be subnormal throughout in %s, which some devices flush to "
                               "zero: it reaches only %s",
                               target->type->name, format_digits(top, 3).text);
    return what != NULL ? warn(target, tensor, "flush", what, (TspValue)TSP_REAL("share", share))
                        : 0;
}
