/*
 * Finds the op in which a NaN or an infinity was born, and the ops that only carry it.
 *
 * Healthy programs use -Inf for masks, and either infinity to start a maximum or a minimum. Such a
 * value is a suspect: it is judged by where it ends up, and is a finding only if it is in a result
 * that nothing reads.
 */
#include "plugins/analysis/origin/account.h"
#include "plugins/common/lineage.h"
#include "plugins/common/tensor.h"

#include <math.h>
#include <tenspect/plugin.h>

/* What a tensor holds, where that is not finite and not yet a finding. */
typedef struct {
    uint64_t memory_id, version;
    Account *suspect; /* NULL for what an ignored op wrote. */
    gboolean was_read;
    gboolean is_expected; /* The reference has it too. */
} Holding;

typedef struct {
    Lineage *lineage;
    GHashTable *holdings;
    Account *latest;    /* A suspect in the latest tensor of a source that has no data flow. */
    gboolean cut_short; /* So what is left unread was not meant to be a result. */
} Origin;

static void
holding_free(Holding *holding)
{
    g_clear_pointer(&holding->suspect, account_unref);
    g_free(holding);
}

static int
origin_open(const TspHost *host, void *state)
{
    Origin *origin = state;
    origin->lineage = lineage_new(host);
    origin->holdings =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)holding_free);
    host->want(host, TSP_WANT_REFERENCE | TSP_WANT_FINDINGS);
    return 0;
}

static void
origin_close(G_GNUC_UNUSED const TspHost *host, void *state)
{
    Origin *origin = state;
    lineage_free(origin->lineage);
    g_hash_table_unref(origin->holdings);
    g_clear_pointer(&origin->latest, account_unref);
}

static Holding *
find_holding(const Origin *origin, const TspTensor *tensor)
{
    Holding *holding = g_hash_table_lookup(origin->holdings, &tensor->memory_id);
    return holding != NULL && holding->version == tensor->version ? holding : NULL;
}

/* Takes over `suspect`. */
static Holding *
hold(Origin *origin, const TspTensor *tensor, Account *suspect)
{
    Holding *holding = g_new(Holding, 1);
    *holding = (Holding){tensor->memory_id, tensor->version, suspect};
    g_hash_table_replace(origin->holdings, &holding->memory_id, holding);
    return holding;
}

/* For a tensor that is being overwritten, or that is left at the end. */
static int
settle(const Holding *holding)
{
    if (holding == NULL || holding->suspect == NULL || holding->was_read)
        return 0;
    gboolean may_be_meant = !account_has_positive(holding->suspect) &&
                            (holding->is_expected || account_role(holding->suspect) == ROLE_INPUT);
    return account_report(holding->suspect, may_be_meant ? TSP_WARNING : TSP_ERROR, 0,
                          "it ends up in a result; if that is meant, ignore this op") != 0
               ? 0
               : -1;
}

static int
settle_latest(Origin *origin, gboolean is_last)
{
    g_autoptr(Account) suspect = g_steal_pointer(&origin->latest);
    if (suspect == NULL)
        return 0;
    const char *remark = is_last ? "no later tensor absorbs it; if it is a mask, ignore it"
                                 : "an attention mask looks like this, and so does an overflow";
    return account_report(suspect, is_last ? TSP_ERROR : TSP_WARNING, 0, remark) != 0 ? 0 : -1;
}

static gboolean
is_finite(const TspSummary *summary)
{
    return summary->nan + summary->pos_inf + summary->neg_inf == 0;
}

static uint64_t
report_now(const TspHost *host, const TspTensor *tensor, const TspSummary *summary, Role role,
           const OpState *op)
{
    g_autoptr(Account) account = account_new(host, tensor, summary, role, op->inputs);
    return account_report(account, TSP_ERROR, role >= ROLE_CARRIER ? op->inherited : 0, NULL);
}

static int
see_input(const TspHost *host, Origin *origin, const TspTensor *tensor, const TspSummary *summary,
          OpState *op)
{
    g_ptr_array_add(op->inputs, (void *)host->keep(host, tensor, FALSE));
    Holding *holding = find_holding(origin, tensor);
    uint64_t cause = lineage_cause(origin->lineage, tensor);
    if (is_finite(summary))
        return 0;

    if (cause == 0 && holding == NULL && summary->nan > 0) {
        cause = report_now(host, tensor, summary, ROLE_INPUT, op);
        if (cause == 0)
            return -1;
        lineage_mark(origin->lineage, tensor, cause);
    } else if (cause == 0 && holding == NULL) {
        holding = hold(origin, tensor, account_new(host, tensor, summary, ROLE_INPUT, op->inputs));
    }
    if (holding != NULL)
        holding->was_read = TRUE;
    if (op->inherited == 0)
        op->inherited = cause;
    return 0;
}

/* The suspect in one of the op's inputs that could account for the output's infinities. */
static Account *
inherited_suspect(const Origin *origin, const OpState *op, const TspSummary *output)
{
    for (guint i = 0; i < op->inputs->len; i++) {
        const Holding *holding = find_holding(origin, op->inputs->pdata[i]);
        /* A mask does not account for an overflow, but it may have been negated. */
        const TspSummary *input = ((const TspTensor *)op->inputs->pdata[i])->summary;
        if (holding != NULL && holding->suspect != NULL &&
            (output->pos_inf == 0 || input->pos_inf > 0 ||
             (output->pos_inf == input->neg_inf && output->neg_inf == 0)))
            return account_ref(holding->suspect);
    }
    return NULL;
}

static gboolean
inherits_ignored(const Origin *origin, const OpState *op)
{
    for (guint i = 0; i < op->inputs->len; i++) {
        const TspTensor *input = op->inputs->pdata[i];
        const Holding *holding = find_holding(origin, input);
        if (holding != NULL && holding->suspect == NULL && !is_finite(input->summary))
            return op->inherited == 0;
    }
    return FALSE;
}

typedef enum {
    REFERENCE_ABSENT,
    REFERENCE_AGREES,
    REFERENCE_DIFFERS
} Agreement;

static Agreement
ask_reference(const TspHost *host, const TspTensor *tensor, const TspSummary *summary)
{
    const TspTensor *reference = host->variant(host, tensor, TSP_VARIANT_ISOLATED);
    const TspSummary *expected =
        reference != NULL ? host->summary(host, reference, TSP_SUMMARY_BASIC) : NULL;
    if (expected == NULL)
        return REFERENCE_ABSENT;
    return expected->pos_inf >= summary->pos_inf && expected->neg_inf >= summary->neg_inf
               ? REFERENCE_AGREES
               : REFERENCE_DIFFERS;
}

/* Returns the finding that the output follows from in `cause`, or leaves that 0. */
static int
judge_output(const TspHost *host, Origin *origin, const TspTensor *tensor,
             const TspSummary *summary, OpState *op, Account *suspect, uint64_t *cause)
{
    if (op->inherited != 0) {
        *cause = op->inherited;
        op->explained = TRUE;
        return !lineage_admit_note(origin->lineage) ||
                       report_now(host, tensor, summary, ROLE_CARRIER, op) != 0
                   ? 0
                   : -1;
    }

    Agreement agreement = ask_reference(host, tensor, summary);
    gboolean is_fill = tensor->memory_id != 0 && op->inputs->len == 0;
    if (summary->nan > 0 || (summary->pos_inf > 0 && suspect == NULL && !is_fill) ||
        agreement == REFERENCE_DIFFERS) {
        *cause = report_now(host, tensor, summary, ROLE_ORIGIN, op);
        return *cause != 0 ? 0 : -1;
    }

    if (suspect != NULL)
        suspect = account_ref(suspect);
    else
        suspect = account_new(host, tensor, summary, ROLE_ORIGIN, op->inputs);
    if (tensor->memory_id == 0)
        origin->latest = suspect;
    else
        hold(origin, tensor, suspect)->is_expected = agreement == REFERENCE_AGREES;
    return 0;
}

static int
see_output(const TspHost *host, Origin *origin, const TspTensor *tensor, const TspSummary *summary,
           OpState *op)
{
    /* Taken first: an op that works in place is about to drop its input's holding. */
    g_autoptr(Account) suspect = summary != NULL ? inherited_suspect(origin, op, summary) : NULL;
    if (summary != NULL && !is_finite(summary) && inherits_ignored(origin, op)) {
        host->skip(host, tensor);
        summary = NULL;
    }
    if (settle(g_hash_table_lookup(origin->holdings, &tensor->memory_id)) < 0 ||
        settle_latest(origin, FALSE) < 0)
        return -1;
    g_hash_table_remove(origin->holdings, &tensor->memory_id);

    uint64_t cause = 0;
    if (summary == NULL && tensor->memory_id != 0)
        hold(origin, tensor, NULL);
    if (summary != NULL && !is_finite(summary) &&
        judge_output(host, origin, tensor, summary, op, suspect, &cause) < 0)
        return -1;
    lineage_mark(origin->lineage, tensor, cause);
    op->has_outputs |= summary != NULL;
    return 0;
}

static int
see_tensor(const TspHost *host, Origin *origin, const TspTensor *tensor)
{
    OpState *op = lineage_op(origin->lineage, tensor->op);
    const TspSummary *summary = NULL;
    if ((tensor->flags & TSP_TENSOR_UNINITIALIZED) ||
        tensor_matches(tensor, host->option(host, "ignore")))
        host->skip(host, tensor);
    else
        summary = host->summary(host, tensor, TSP_SUMMARY_NONFINITE);

    if (tensor->direction == TSP_OUTPUT)
        return see_output(host, origin, tensor, summary, op);
    if (summary != NULL)
        return see_input(host, origin, tensor, summary, op);
    Holding *holding = find_holding(origin, tensor);
    if (holding != NULL)
        holding->was_read = TRUE;
    return 0;
}

/* Finite results are no all-clear where a cast or a clamp has only hidden the damage. */
static int
mention_swallowing(const TspHost *host, Origin *origin, const OpState *op)
{
    if (op->inherited == 0 || op->explained || !op->has_outputs)
        return 0;
    for (guint i = 0; i < op->inputs->len; i++) {
        const TspSummary *summary =
            host->summary(host, op->inputs->pdata[i], TSP_SUMMARY_NONFINITE);
        if (summary != NULL && !is_finite(summary))
            return !lineage_admit_note(origin->lineage) ||
                           report_now(host, op->inputs->pdata[i], summary, ROLE_SWALLOWER, op) != 0
                       ? 0
                       : -1;
    }
    return 0;
}

static int
origin_event(const TspHost *host, void *state, const TspEvent *event)
{
    Origin *origin = state;
    int status = 0;
    if (event->type == TSP_EVENT_TENSOR)
        status = see_tensor(host, origin, event->tensor);
    if (event->type == TSP_EVENT_OP_END)
        status = mention_swallowing(host, origin, lineage_op(origin->lineage, event->op));
    if (event->type == TSP_EVENT_FINDING)
        origin->cut_short |= g_str_equal(event->finding->kind, "crash") ||
                             g_str_equal(event->finding->kind, "timeout");
    lineage_observe(origin->lineage, event);
    return status;
}

static int
origin_finish(G_GNUC_UNUSED const TspHost *host, void *state)
{
    Origin *origin = state;
    GHashTableIter holdings;
    g_hash_table_iter_init(&holdings, origin->holdings);
    for (void *holding; !origin->cut_short && g_hash_table_iter_next(&holdings, NULL, &holding);) {
        if (settle(holding) < 0)
            return -1;
    }
    return settle_latest(origin, TRUE);
}

static const TspOption options[] = {
    {"ignore", .flags = TSP_OPTION_LIST, .help = "globs for ops or tensors that are not looked at"},
    {0},
};

TSP_ANALYSIS(.name = "origin", .summary = "finds where a NaN or an infinity was born",
             .options = options, .state_size = sizeof(Origin), .open = origin_open,
             .close = origin_close, .event = origin_event, .finish = origin_finish);
