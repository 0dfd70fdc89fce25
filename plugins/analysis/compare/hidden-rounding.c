#include "plugins/analysis/compare/hidden-rounding.h"

#include "lib/analysis/tensor.h"
#include "lib/base/format.h"
#include "plugins/analysis/compare/pairing/partners.h"

/* In epsilons of a narrow type: the most that a few operations on its numbers cause. */
#define FEW_ROUNDINGS 1.5

struct HiddenRounding {
    const TspHost *host;
    /* Of the tensors in files that show more than a cast of the reference. */
    NoiseModel computed;
    const TspDtypeInfo *cast; /* The coarsest type among the others. */
    gboolean latest_is_uncertain;

    const TspTensor *first; /* The first tensor that is neither clean nor a fault. */
    const TspDtypeInfo *first_cast;
    double error;
};

HiddenRounding *
hidden_rounding_new(const TspHost *host)
{
    return g_memdup2(&(HiddenRounding){host}, sizeof(HiddenRounding));
}

void
hidden_rounding_free(HiddenRounding *hidden)
{
    hidden->host->release(hidden->first);
    g_free(hidden);
}

static gboolean
is_in_file(const TensorPair *pair)
{
    return (pair->op->flags & (TSP_OP_UNORDERED | TSP_OP_SAVED_ORDER)) != 0;
}

static void
mark_uncertain(HiddenRounding *hidden, const Examination *examination, const TspDtypeInfo *cast)
{
    hidden->latest_is_uncertain = TRUE;
    if (hidden->first != NULL)
        return;
    hidden->first = hidden->host->keep(hidden->host, examination->pair.actual, TSP_KEEP_SUMMARY);
    hidden->first_cast = cast;
    hidden->error = examination->stats.error;
}

/* Compiled code may hold a whole network, so the noise before it does not bound its error. */
static void
check_compiled(HiddenRounding *hidden, Examination *examination, const NoiseModel *model)
{
    NoiseModel after = *model;
    noise_model_add(&after, &examination->pair, &examination->stats);
    if (examination->outcome != OUTCOME_WRONG || examination->check.signs != SIGN_JUMP ||
        !(examination->stats.error <= noise_model_drift_limit(&after)))
        return;
    examination->outcome = OUTCOME_NOISY;
    mark_uncertain(hidden, examination, NULL);
}

/*
 * A tensor that is only a cast to a narrow type, such as a weight, must not excuse noise in wider
 * ones.
 */
static void
check_after_cast(HiddenRounding *hidden, Examination *examination)
{
    const TensorPair *pair = &examination->pair;
    if (examination->outcome != OUTCOME_NOISY || hidden->cast == NULL ||
        hidden->cast->epsilon <= pair_coarser_type(pair)->epsilon)
        return;
    NoiseCheck check = noise_model_check(&hidden->computed, pair, &examination->stats, NULL);
    if (check.signs == 0)
        return;
    if (examination->stats.error <= FEW_ROUNDINGS * hidden->cast->epsilon) {
        mark_uncertain(hidden, examination, hidden->cast);
    } else {
        examination->outcome = OUTCOME_WRONG;
        examination->check = check;
    }
}

void
hidden_rounding_check(HiddenRounding *hidden, Examination *examination, gboolean is_from_compiled,
                      const NoiseModel *model)
{
    hidden->latest_is_uncertain = FALSE;
    if (examination->is_exact || examination->has_baseline)
        return;
    if (is_from_compiled)
        check_compiled(hidden, examination, model);
    else if (is_in_file(&examination->pair))
        check_after_cast(hidden, examination);
}

static gboolean
is_only_cast(const TensorPair *pair)
{
    const TspComparison *found = &pair->comparison;
    double epsilon = pair_coarser_type(pair)->epsilon;
    return pair->is_estimate ? found->relative_l2 <= epsilon / 3
                             : found->max_ulp.value <= 0.5 || found->max_rel.value <= epsilon / 2;
}

void
hidden_rounding_note(HiddenRounding *hidden, const Examination *examination)
{
    const TensorPair *pair = &examination->pair;
    if (examination->is_exact || hidden->latest_is_uncertain || !is_in_file(pair))
        return;
    const TspDtypeInfo *type = pair_coarser_type(pair);
    if (!is_only_cast(pair))
        noise_model_add(&hidden->computed, pair, &examination->stats);
    else if (hidden->cast == NULL || type->epsilon > hidden->cast->epsilon)
        hidden->cast = type;
}

int
hidden_rounding_report(const HiddenRounding *hidden)
{
    if (hidden->first == NULL)
        return 0;
    g_autofree char *label = pairing_label(hidden->first), *name = format_printable(label);
    Word error = format_digits(hidden->error, 2);
    const TspDtypeInfo *cast = hidden->first_cast;
    g_autofree char *message =
        cast != NULL
            ? g_strdup_printf("%s is off by %s, too much for its type; if it was computed from %s "
                              "numbers, give --precision %s",
                              name, error.text, cast->name, cast->name)
            : g_strdup_printf("%s is off by %s, which may be rounding inside compiled code; give a "
                              "--baseline\nor record with TORCHDYNAMO_DISABLE=1 to see each op",
                              name, error.text);
    const TspValue details[] = {TSP_TEXT("reason", cast != NULL ? "precision" : "compiled"),
                                TSP_REAL("relative_l2", hidden->error)};
    TspFinding finding = {.kind = "incomplete",
                          .severity = TSP_WARNING,
                          .message = message,
                          .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details))};
    return tensor_report(hidden->host, hidden->first, -1, finding) != 0 ? 0 : -1;
}
