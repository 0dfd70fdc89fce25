/* Judges the NaNs and infinities in a program's results: what leaves its framework, and its loss.
 */
#include "plugins/analysis/origin/state.h"
#include "plugins/common/format.h"
#include "plugins/common/tensor.h"

/* PyTorch capture gives the root of a backward pass to an op of its own. */
static gboolean
is_objective(const TspOp *op)
{
    return g_strcmp0(op->type, "autograd.objective") == 0;
}

gboolean
is_result(const TspTensor *input)
{
    return (input->op->flags & TSP_OP_EXPORTS) || is_objective(input->op);
}

static int
report(Origin *origin, Account *account, gboolean is_error, const char *remark)
{
    uint64_t id = is_error ? report_error(&origin->reporter, account, remark)
                           : account_report(account, TSP_WARNING, 0, remark);
    return id != 0 ? 0 : -1;
}

static gboolean
is_negated(const Holding *holding)
{
    return holding->has_positive && !account_has_positive(holding->account);
}

/* Its gradients may well be finite, so nothing later need show the fault. */
static int
see_objective(Origin *origin, const Holding *holding)
{
    Account *account = holding != NULL ? holding->account : NULL;
    if (account == NULL || account_is_junk(account))
        return 0;
    return report(origin, account,
                  !holding->is_eager || holding->stake != STAKE_MASK ||
                      account_is_of_condition(account) || is_negated(holding),
                  "it ends up in the objective of a backward pass");
}

static int
see_export(Origin *origin, const TspTensor *tensor, const Holding *holding)
{
    g_autofree char *name = format_op(tensor->op);
    g_autofree char *remark = g_strdup_printf("it leaves the framework through %s", name);
    if (holding->trial != NULL)
        return trial_see_export(holding->trial, holding->was_patched, remark);
    Account *account = holding->account;
    if (account == NULL)
        return 0;
    if (account_is_junk(account))
        return report(origin, account, !account_is_untouched(account), remark);
    if (holding->stake == STAKE_FAULT || is_negated(holding) ||
        account_overflowed_unmasked(account))
        return report(origin, account, TRUE, remark);
    return holding->stake == STAKE_RANKED || account_is_of_condition(account)
               ? report(origin, account, FALSE, remark)
               : 0;
}

/* Only the op that made it could tell a mask from a fault. */
static int
report_unseen_infinity(Origin *origin, const TspTensor *tensor, const TspSummary *summary)
{
    if (!g_hash_table_add(origin->unseen, g_strdup(tensor->op->name)))
        return 0;
    g_autofree char *counts = format_nonfinite(summary);
    g_autofree char *message = g_strdup_printf(
        "a result has %s that no recorded op made; --torch ops tells a mask from a fault", counts);
    const TspValue details[] = {TSP_TEXT("reason", "unseen")};
    TspFinding finding = {.kind = "incomplete",
                          .severity = TSP_WARNING,
                          .message = message,
                          .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details)),
                          .flags = TSP_FINDING_PROVISIONAL};
    return tensor_report(origin->host, tensor, -1, finding) != 0 ? 0 : -1;
}

int
see_result(Origin *origin, const TspTensor *tensor, const TspSummary *summary, OpState *op)
{
    const TspOp *reader = tensor->op;
    gboolean is_eager = (reader->flags & TSP_OP_EAGER) != 0;
    const Holding *holding = holdings_find(origin->holdings, tensor);
    if (is_objective(reader) && (is_eager || holding != NULL))
        return see_objective(origin, holding);
    /* Among modules, one that stays unread is judged when the program ends. */
    if (!is_eager && holding != NULL && holding->trial == NULL)
        return 0;
    gboolean is_unknown = !is_eager && holding == NULL && summary->nan == 0 &&
                          lineage_cause(origin->lineage, tensor) == 0 &&
                          trail_recent_fault(origin->trail, reader) == 0;
    if (is_unknown && !is_objective(reader))
        return reader->flags & TSP_OP_LOSS_SCALED ? 0
                                                  : report_unseen_infinity(origin, tensor, summary);

    if (see_faulty_input(origin, tensor, summary, op) < 0)
        return -1;
    holding = holdings_find(origin->holdings, tensor);
    if (holding == NULL || op->inherited != 0)
        return 0;
    return is_objective(reader) ? see_objective(origin, holding)
                                : see_export(origin, tensor, holding);
}
