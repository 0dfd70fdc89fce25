/* Finds out where the NaNs and infinities that an op reads came from. */
#include "plugins/analysis/origin/state.h"
#include "plugins/common/format.h"
#include "plugins/common/names.h"

/* As in `if not loss.isfinite(): continue`, which begins with an `abs`. */
static gboolean
is_tested_number(const Holding *holding, const TspTensor *tensor)
{
    return (tensor->op->flags & TSP_OP_EAGER) && tsp_view_count(&tensor->view) == 1 &&
           holding->account != NULL && !account_is_fill(holding->account) &&
           !names_is_one_of(tensor->op->name, (const char *const[]){"ne", NULL}) &&
           (op_only_tests(tensor->op) ||
            names_is_one_of(tensor->op->name, (const char *const[]){"abs", NULL}));
}

/* A mask may be added to a matrix product, but is never one of its factors, nor a gradient. */
static gboolean
holds_no_mask(const TspTensor *tensor)
{
    const char *name = tensor->op->name;
    if (tensor->memory_id == 0)
        return FALSE;
    if (!op_sums_products(tensor->op))
        return (tensor->flags & TSP_TENSOR_GRADIENT) != 0;
    if (names_is_one_of(name, (const char *const[]){"addmm", "baddbmm", NULL}))
        return tensor->slot > 0;
    return tensor->slot < 2 || !names_is_one_of(name, (const char *const[]){"linear", NULL});
}

static void
take_holding(Holding *holding, const TspSummary *summary, Intake *intake)
{
    holding->was_read = TRUE;
    if (holding->trial != NULL) {
        take_trial(intake, holding->trial);
    } else if (holding->account == NULL) {
        intake->ignored = TRUE;
    } else if (account_is_junk(holding->account)) {
        replace(&intake->unwritten, holding->account);
    } else {
        /* A mask must not cover for a fault that is added to it. */
        if (intake->suspect == NULL || summary->pos_inf > 0 ||
            (intake->positive == 0 && holding->stake > intake->stake)) {
            replace(&intake->suspect, holding->account);
            intake->stake = holding->stake;
        }
        intake->negative += summary->neg_inf;
        intake->positive += summary->pos_inf;
    }
}

/* For infinities that no op is known to have written, and for numbers given as arguments. */
static int
take_given_infinity(Origin *origin, const TspTensor *tensor, const TspSummary *summary, OpState *op)
{
    const Trail *trail = origin->trail;
    g_autoptr(Account) account = NULL;
    if (tensor_is_loose(tensor) && trail->suspect != NULL &&
        account_op(trail->suspect)->step == tensor->op->step &&
        account_has_positive(trail->suspect) == (summary->pos_inf > 0)) {
        account = account_ref(trail->suspect);
    } else {
        account = account_new(origin->host, tensor, summary, ROLE_INPUT, NULL);
    }
    take_holding(tensor->memory_id != 0 ? holdings_add(origin->holdings, tensor, account)
                                        : &(Holding){.account = account},
                 summary, intake_of(op));
    if (!(tensor->flags & TSP_TENSOR_PARAMETER) || tensor->memory_id == 0)
        return 0;
    const char *remark = "it is in a parameter; if that is a mask, ignore it";
    return account_report(account, TSP_WARNING, 0, remark) != 0 ? 0 : -1;
}

/* Makes an infinity that looked like a mask a fault. Afterwards, it is on trial or has a cause. */
static int
accuse_infinity(Origin *origin, const TspTensor *tensor, const TspSummary *summary)
{
    const Holding *holding = holdings_find(origin->holdings, tensor);
    if (holding != NULL && (holding->account == NULL || account_is_junk(holding->account)))
        return 0;
    g_autoptr(Account) account = holding != NULL
                                     ? account_ref(holding->account)
                                     : account_new(origin->host, tensor, summary, ROLE_INPUT, NULL);
    g_autofree char *name = format_op(tensor->op);
    g_autofree char *remark = g_strdup_printf("it is no mask, since %s computes with it", name);
    Trial *trial =
        account_is_error(account) ? NULL : trials_admit(origin->trials, tensor, account, remark);
    if (trial != NULL) {
        holdings_add_trial(origin->holdings, tensor, trial);
        return 0;
    }
    uint64_t cause = report_error(&origin->reporter, account, remark);
    lineage_mark(origin->lineage, tensor, cause);
    return cause != 0 ? 0 : -1;
}

/* For values that no op is known to have written, and that a framework may yet undo. */
static Holding *
try_given(Origin *origin, const TspTensor *tensor, const TspSummary *summary)
{
    uint32_t flags = tensor->op->flags;
    gboolean is_gradient = (flags & TSP_OP_LOSS_SCALED) || (tensor->flags & TSP_TENSOR_GRADIENT);
    if (tensor->memory_id == 0 || !(is_gradient || (summary->nan > 0 && (flags & TSP_OP_EAGER))))
        return NULL;
    g_autoptr(Account) account = account_new(origin->host, tensor, summary, ROLE_INPUT, NULL);
    Trial *trial = trials_admit(origin->trials, tensor, account, NULL);
    return trial != NULL ? holdings_add_trial(origin->holdings, tensor, trial) : NULL;
}

int
see_faulty_input(Origin *origin, const TspTensor *tensor, const TspSummary *summary, OpState *op)
{
    static const char *const orderings[] = {"lt", "le", "gt", "ge", NULL};
    Holding *holding = holdings_find(origin->holdings, tensor);
    uint64_t cause = lineage_cause(origin->lineage, tensor);
    gboolean is_eager = (tensor->op->flags & TSP_OP_EAGER) != 0;
    if (cause == 0 && holding == NULL && (tensor_is_loose(tensor) || is_eager) &&
        summary->nan + summary->pos_inf > 0)
        cause = trail_recent_fault(origin->trail, tensor->op);
    if (cause == 0 && holding == NULL)
        holding = try_given(origin, tensor, summary);
    if (cause == 0 && summary->nan == 0 && holds_no_mask(tensor)) {
        if (accuse_infinity(origin, tensor, summary) < 0)
            return -1;
        holding = holdings_find(origin->holdings, tensor);
        cause = lineage_cause(origin->lineage, tensor);
    }
    if (holding != NULL && holding->trial != NULL) {
        if (trial_see_input(holding->trial, tensor) < 0)
            return -1;
        cause = trial_cause(holding->trial);
    }
    Meeting *meeting = tensor->op->group != NULL ? meeting_of(origin->trails, tensor->op) : NULL;
    /* It may be a copy of the latest suspect, made where we do not see. */
    Holding *latest = tensor_is_loose(tensor)
                          ? holdings_at(origin->holdings, origin->trail->suspect_memory)
                          : NULL;
    if (latest != NULL && latest->account == origin->trail->suspect &&
        summary->pos_inf + summary->neg_inf > 0)
        latest->was_read = TRUE;

    if (cause == 0 && holding == NULL && tensor_is_loose(tensor) &&
        origin->trail->last_was_ignored && origin->trail->last_count == summary->count) {
        intake_of(op)->ignored = TRUE;
    } else if (holding != NULL) {
        gboolean stays_unread = !holding->was_read && is_tested_number(holding, tensor);
        take_holding(holding, summary, intake_of(op));
        holding->was_read = !stays_unread;
        holding->was_compared |= stays_unread && names_is_one_of(tensor->op->name, orderings);
        if (meeting != NULL && meeting->suspect == NULL && holding->stake == STAKE_FAULT)
            replace(&meeting->suspect, holding->account);
    } else if (cause == 0 && (summary->nan == 0 || (is_eager && tensor->memory_id == 0))) {
        if (take_given_infinity(origin, tensor, summary, op) < 0)
            return -1;
    } else if (cause == 0) {
        g_autoptr(Account) account = account_new(origin->host, tensor, summary, ROLE_INPUT, NULL);
        if (meeting != NULL && !(tensor->op->flags & TSP_OP_SENDS))
            replace(&meeting->doubt, meeting->doubt ?: account);
        else if ((cause = report_error(&origin->reporter, account, NULL)) == 0)
            return -1;
        lineage_mark(origin->lineage, tensor, cause);
    }
    op->inherited = op->inherited ?: cause;
    if (meeting != NULL)
        meeting->cause =
            meeting->cause == 0 || (cause != 0 && cause < meeting->cause) ? cause : meeting->cause;
    if (cause != 0) {
        origin->trail->fault = cause;
        origin->trail->fault_step = tensor->op->step;
    }
    return 0;
}

int
see_input(Origin *origin, const TspTensor *tensor, const TspSummary *summary, OpState *op)
{
    const TspHost *host = origin->host;
    /* A running program's values are not copied; the run that it stores has them. */
    gboolean wants_values =
        tensor->view.data == NULL ||
        (tensor->op->launch != NULL && !(tensor->op->flags & TSP_OP_AMONG_UNSEEN));
    const TspTensor *kept = wants_values ? host->keep(host, tensor, TSP_KEEP_VALUES) : NULL;
    g_ptr_array_add(op->inputs, (void *)(kept ?: host->keep(host, tensor, TSP_KEEP_SUMMARY)));
    if (!is_finite(summary))
        return (is_result(tensor) ? see_result : see_faulty_input)(origin, tensor, summary, op);
    Holding *holding = holdings_find(origin->holdings, tensor);
    if (holding != NULL && holding->trial != NULL && holding->was_patched && !holding->was_read) {
        holding->was_read = TRUE;
        trial_see_overwriter(holding->trial, tensor->op);
    }
    return 0;
}
