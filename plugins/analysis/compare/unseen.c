#include "plugins/analysis/compare/unseen.h"

#include "lib/analysis/tensor.h"
#include "lib/base/format.h"
#include "plugins/analysis/compare/pairing/partners.h"

/* In epsilons of a narrow type: the most that a few operations on its numbers cause. */
#define FEW_ROUNDINGS 1.5

struct Unseen {
    const TspHost *host;
    /* Of the tensors in files that show more than a cast of the reference. */
    History computed;
    const TspDtypeInfo *cast; /* The coarsest type among the others. */
    gboolean doubts_latest;

    const TspTensor *first; /* That is in doubt. */
    const TspDtypeInfo *first_cast;
    double error;
};

Unseen *
unseen_new(const TspHost *host)
{
    return g_memdup2(&(Unseen){host}, sizeof(Unseen));
}

void
unseen_free(Unseen *unseen)
{
    unseen->host->release(unseen->first);
    g_free(unseen);
}

static gboolean
is_in_file(const Pair *pair)
{
    return (pair->op->flags & (TSP_OP_UNORDERED | TSP_OP_SAVED_ORDER)) != 0;
}

static void
doubt(Unseen *unseen, const Examination *examination, const TspDtypeInfo *cast)
{
    unseen->doubts_latest = TRUE;
    if (unseen->first != NULL)
        return;
    unseen->first = unseen->host->keep(unseen->host, examination->pair.actual, TSP_KEEP_SUMMARY);
    unseen->first_cast = cast;
    unseen->error = examination->profile.error;
}

/* A whole network may have run since the tensor before, so its noise is no measure. */
static void
weigh_compiled(Unseen *unseen, Examination *examination, const History *history)
{
    History after = *history;
    history_add(&after, &examination->pair, &examination->profile);
    if (examination->outcome != OUTCOME_WRONG || examination->reading.signs != SIGN_JUMP ||
        !(examination->profile.error <= history_drift_limit(&after)))
        return;
    examination->outcome = OUTCOME_NOISY;
    doubt(unseen, examination, NULL);
}

/* One weight that is stored in f16 says nothing about how the others were made. */
static void
weigh_beside_cast(Unseen *unseen, Examination *examination)
{
    const Pair *pair = &examination->pair;
    if (examination->outcome != OUTCOME_NOISY || unseen->cast == NULL ||
        unseen->cast->epsilon <= pair_coarser_type(pair)->epsilon)
        return;
    Reading reading = yardstick_read(&unseen->computed, pair, &examination->profile, NULL);
    if (reading.signs == 0)
        return;
    if (examination->profile.error <= FEW_ROUNDINGS * unseen->cast->epsilon) {
        doubt(unseen, examination, unseen->cast);
    } else {
        examination->outcome = OUTCOME_WRONG;
        examination->reading = reading;
    }
}

void
unseen_weigh(Unseen *unseen, Examination *examination, gboolean is_from_compiled,
             const History *history)
{
    unseen->doubts_latest = FALSE;
    if (examination->is_exact || examination->has_baseline)
        return;
    if (is_from_compiled)
        weigh_compiled(unseen, examination, history);
    else if (is_in_file(&examination->pair))
        weigh_beside_cast(unseen, examination);
}

static gboolean
is_only_cast(const Pair *pair)
{
    const TspComparison *found = &pair->comparison;
    double epsilon = pair_coarser_type(pair)->epsilon;
    return pair->is_estimate ? found->relative_l2 <= epsilon / 3
                             : found->max_ulp.value <= 0.5 || found->max_rel.value <= epsilon / 2;
}

void
unseen_note(Unseen *unseen, const Examination *examination)
{
    const Pair *pair = &examination->pair;
    if (examination->is_exact || unseen->doubts_latest || !is_in_file(pair))
        return;
    const TspDtypeInfo *type = pair_coarser_type(pair);
    if (!is_only_cast(pair))
        history_add(&unseen->computed, pair, &examination->profile);
    else if (unseen->cast == NULL || type->epsilon > unseen->cast->epsilon)
        unseen->cast = type;
}

int
unseen_report(const Unseen *unseen)
{
    if (unseen->first == NULL)
        return 0;
    g_autofree char *label = pairing_label(unseen->first), *name = format_printable(label);
    Word error = format_digits(unseen->error, 2);
    const TspDtypeInfo *cast = unseen->first_cast;
    g_autofree char *message =
        cast != NULL
            ? g_strdup_printf("%s is off by %s, too much for its type; if it was computed from %s "
                              "numbers, give --precision %s",
                              name, error.text, cast->name, cast->name)
            : g_strdup_printf("%s is off by %s, which may be rounding inside compiled code; give a "
                              "--baseline\nor record with TORCHDYNAMO_DISABLE=1 to see each op",
                              name, error.text);
    const TspValue details[] = {TSP_TEXT("reason", cast != NULL ? "precision" : "compiled"),
                                TSP_REAL("relative_l2", unseen->error)};
    TspFinding finding = {.kind = "incomplete",
                          .severity = TSP_WARNING,
                          .message = message,
                          .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details))};
    return tensor_report(unseen->host, unseen->first, -1, finding) != 0 ? 0 : -1;
}
