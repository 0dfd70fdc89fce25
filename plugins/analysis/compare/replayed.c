#include "plugins/analysis/compare/replayed.h"

#include "lib/analysis/lineage.h"
#include "lib/analysis/tensor.h"
#include "lib/analysis/verification.h"
#include "lib/base/format.h"
#include "lib/base/gap.h"
#include "plugins/analysis/compare/findings.h"
#include "plugins/analysis/compare/tolerance.h"

#include <math.h>

/* A tensor's accumulated error. */
typedef struct {
    uint64_t memory_id;
    double relative_l2;
    gboolean mentioned; /* It, or a tensor that it was made from, already has a note on drift. */
} Drift;

struct ReplayComparison {
    const TspHost *host;
    Lineage *lineage;
    GHashTable *drifts;
    uint64_t compared;
    gboolean has_errors, lacks_reference;
    double worst; /* Of the isolated errors. */
};

/* The errors that an op's inputs already have. */
typedef struct {
    uint64_t nonfinite; /* Elements, in those that follow from a fault. */
    Drift drift;
} InputErrors;

ReplayComparison *
replayed_new(const TspHost *host)
{
    ReplayComparison *replayed = g_new0(ReplayComparison, 1);
    replayed->host = host;
    replayed->lineage = lineage_new(host);
    replayed->drifts = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    return replayed;
}

void
replayed_free(ReplayComparison *replayed)
{
    lineage_free(replayed->lineage);
    g_hash_table_unref(replayed->drifts);
    g_free(replayed);
}

static void
see_input(ReplayComparison *replayed, const TspTensor *tensor, OpState *op)
{
    const TspHost *host = replayed->host;
    uint64_t cause = lineage_cause(replayed->lineage, tensor);
    /* Summarised now, while there are values. */
    host->summary(host, tensor, TSP_SUMMARY_BASIC);
    if (op->inherited == 0)
        op->inherited = cause;
    g_ptr_array_add(op->inputs, (void *)host->keep(host, tensor, TSP_KEEP_SUMMARY));
}

static InputErrors
gather_input_errors(const ReplayComparison *replayed, const OpState *op)
{
    InputErrors inputs = {0};
    for (guint i = 0; i < op->inputs->len; i++) {
        const TspTensor *input = op->inputs->pdata[i];
        const Drift *drift = g_hash_table_lookup(replayed->drifts, &input->memory_id);
        if (drift != NULL) {
            inputs.drift.relative_l2 = MAX(inputs.drift.relative_l2, drift->relative_l2);
            inputs.drift.mentioned |= drift->mentioned;
        }
        const TspSummary *summary = input->summary;
        if (summary != NULL && lineage_cause(replayed->lineage, input) != 0)
            inputs.nonfinite += summary->nan + summary->pos_inf + summary->neg_inf;
    }
    return inputs;
}

/* 1 where it was compared, 0 where it could not be, or -1. */
static int
measure(TensorPair *pair, TspVariant variant)
{
    const TspHost *host = pair->host;
    pair->reference = host->variant(host, pair->actual, variant);
    if (pair->reference == NULL)
        return 0;
    tolerance_choose(pair);
    if (host->compare(host, pair->reference, pair->actual, &pair->tolerance, &pair->comparison) < 0)
        return 0;
    return findings_measure(pair, variant == TSP_VARIANT_ISOLATED ? "isolated" : "accumulated") < 0
               ? -1
               : 1;
}

/*
 * Backends disagree on what fmax or a cast makes of a NaN, and then the NaN is the fault. Not so
 * where both pass it on, or where more finite results are wrong than there were NaNs.
 */
static gboolean
follows_from_nonfinite(const TspComparison *found, uint64_t outside, const InputErrors *inputs)
{
    return inputs->nonfinite > 0 && outside > 0 && found->both_nan == 0 &&
           outside <= found->nan_differs + found->inf_differs + inputs->nonfinite;
}

static gboolean
is_golden(const TspTensor *tensor)
{
    return tsp_value_get(&tensor->attributes, "expect")->text != NULL;
}

/* These two return as measure() does, and set `finding` where the op is wrong on its own inputs. */

static int
judge_by_tolerance(TensorPair *pair, const InputErrors *inputs, const OpState *op,
                   uint64_t *finding)
{
    const TspComparison *found = &pair->comparison;
    int measured = measure(pair, TSP_VARIANT_ISOLATED);
    if (measured <= 0 || (found->outside == 0 && !tolerance_finds_bias(pair)))
        return measured;
    /* An `expect` file is for the whole program, so an earlier fault explains a difference. */
    gboolean follows =
        is_golden(pair->actual) || follows_from_nonfinite(found, found->outside, inputs);
    *finding =
        findings_mismatch(pair, is_golden(pair->actual) ? "expected" : "isolated",
                          found->outside > 0 ? found->first_outside : found->max_abs.position,
                          follows ? op->inherited : 0);
    return *finding != 0 ? 1 : -1;
}

static TspVerifyRule
choose_rule(const TspHost *host, const TspTensor *output, const OpState *op)
{
    TspVerifyRule rule = {0};
    for (guint i = 0; i < op->inputs->len; i++)
        verification_see(host, &rule, op->inputs->pdata[i]);
    verification_see(host, &rule, output);
    const TspValue *precision = host->option(host, "precision");
    if (precision->type != TSP_VALUE_NONE)
        rule.roundoff =
            MAX(rule.roundoff, tsp_dtype_roundoff(host->dtype((TspDtype)precision->integer)));
    /* Here the lineage tells which of those follow from an earlier fault. */
    rule.skips_nonfinite = FALSE;
    return rule;
}

static int
judge_by_variants(TensorPair *pair, const InputErrors *inputs, const OpState *op, uint64_t *finding)
{
    const TspHost *host = pair->host;
    TspVerifyRule rule = choose_rule(host, pair->actual, op);
    TspVerification found;
    if (host->verify(host, pair->actual, &rule, &found) < 0)
        return 0;
    *pair = verification_pair(host, pair->actual, &rule, &found);
    if (findings_measure_verified(pair, &rule, &found) < 0)
        return -1;
    if (found.failed == 0)
        return 1;
    gboolean follows = follows_from_nonfinite(&pair->comparison, found.outside, inputs);
    *finding = findings_verified(pair, &rule, &found, follows ? op->inherited : 0);
    return *finding != 0 ? 1 : -1;
}

static int
judge_isolated(ReplayComparison *replayed, TensorPair *pair, const InputErrors *inputs,
               const OpState *op, uint64_t *finding)
{
    /* The few roundings that the rule allows would be all of an 8-bit float. */
    const TspDtypeInfo *type = pair->host->dtype(pair->actual->view.dtype);
    gboolean is_coarse = type->size == 1 && type->epsilon > 0;
    int measured = is_coarse || is_golden(pair->actual) || tolerance_is_given(pair)
                       ? judge_by_tolerance(pair, inputs, op, finding)
                       : judge_by_variants(pair, inputs, op, finding);
    replayed->worst = fmax(replayed->worst, pair->comparison.relative_l2);
    replayed->has_errors |= *finding != 0;
    return measured;
}

static gboolean
is_finite(const TspHost *host, const TspTensor *tensor)
{
    const TspSummary *summary = host->summary(host, tensor, TSP_SUMMARY_NONFINITE);
    return summary != NULL && summary->nan + summary->pos_inf + summary->neg_inf == 0;
}

static int
judge_accumulated(ReplayComparison *replayed, const TensorPair *isolated, const InputErrors *inputs,
                  OpState *op)
{
    const TspTensor *tensor = isolated->actual;
    TensorPair pair = {.host = replayed->host, .actual = tensor};
    int measured = measure(&pair, TSP_VARIANT_ACCUMULATED);
    if (measured <= 0)
        return measured;

    /*
     * A NaN that the reference makes too, but only from these wrong inputs, is not this op's doing.
     */
    const TspComparison *own = &isolated->comparison;
    if (op->inherited != 0 && op->own_nonfinite != 0 && own->nan_differs + own->inf_differs == 0 &&
        is_finite(replayed->host, pair.reference))
        replayed->host->explain(replayed->host, op->own_nonfinite, op->inherited);

    Drift *drift = g_new(Drift, 1);
    *drift = (Drift){tensor->memory_id, pair.comparison.relative_l2, inputs->drift.mentioned};
    g_hash_table_replace(replayed->drifts, &drift->memory_id, drift);
    gboolean needs_note =
        op->inherited != 0 ? !op->explained : !drift->mentioned && inputs->drift.relative_l2 > 0;
    if (pair.comparison.outside == 0 || op->own != 0 || !needs_note ||
        !lineage_admit_note(replayed->lineage))
        return 0;
    drift->mentioned = TRUE;
    return findings_drift(&pair, op->inherited, inputs->drift.relative_l2) != 0 ? 0 : -1;
}

/* A program says which launches have no reference, but a captured one may just lack it. */
static int
report_missing_reference(ReplayComparison *replayed, const TspTensor *tensor)
{
    gboolean is_by_product =
        !(tensor->flags & TSP_TENSOR_RESULT) &&
        (tensor->flags & (TSP_TENSOR_INCIDENTAL | TSP_TENSOR_SAVED | TSP_TENSOR_UNINITIALIZED));
    if (!(tensor->op->flags & TSP_OP_AMONG_UNSEEN) || is_by_product || replayed->lacks_reference)
        return 0;
    replayed->lacks_reference = TRUE;
    g_autofree char *name = tensor_element_name(tensor, -1);
    g_autofree char *message =
        g_strdup_printf("%s has no reference; give it a variant, or set `ignore`", name);
    TspFinding gap = {.kind = "incomplete",
                      .severity = TSP_WARNING,
                      .message = message,
                      .details = GAP_DETAILS("unverified")};
    return tensor_report(replayed->host, tensor, -1, gap) != 0 ? 0 : -1;
}

static int
see_output(ReplayComparison *replayed, const TspTensor *tensor, OpState *op)
{
    const TspHost *host = replayed->host;
    InputErrors inputs = gather_input_errors(replayed, op);
    TensorPair pair = {.host = host, .actual = tensor};
    gboolean ignored = tensor_matches(tensor, host->option(host, "ignore"));
    uint64_t finding = 0;
    int measured = ignored ? 0 : judge_isolated(replayed, &pair, &inputs, op, &finding);
    if (measured < 0)
        return -1;
    if (measured == 0)
        host->skip(host, tensor);
    if (measured == 0 && !ignored && report_missing_reference(replayed, tensor) < 0)
        return -1;
    if (op->own == 0)
        op->own = finding;
    if (measured > 0 && judge_accumulated(replayed, &pair, &inputs, op) < 0)
        return -1;
    replayed->compared += measured;
    lineage_mark(replayed->lineage, tensor,
                 finding != 0         ? finding
                 : op->inherited != 0 ? op->inherited
                                      : op->own);
    return 0;
}

int
replayed_event(ReplayComparison *replayed, const TspEvent *event)
{
    lineage_observe(replayed->lineage, event);
    replayed->has_errors |=
        event->type == TSP_EVENT_FINDING && event->finding->severity == TSP_ERROR;
    if (event->type != TSP_EVENT_TENSOR)
        return 0;
    OpState *op = lineage_op(replayed->lineage, event->op);
    if (event->tensor->direction == TSP_OUTPUT)
        return see_output(replayed, event->tensor, op);
    see_input(replayed, event->tensor, op);
    return 0;
}

int
replayed_finish(ReplayComparison *replayed)
{
    const TspHost *host = replayed->host;
    if (replayed->has_errors)
        return 0;
    if (replayed->compared == 0)
        return host->fail(host, "no output was compared with the reference");
    host->print(host, "compared %s with the reference; the largest relative L2 error is %s\n",
                format_count(replayed->compared, "output").text,
                format_digits(replayed->worst, 2).text);
    return 0;
}
