/* Finds out where the NaNs and infinities that an op reads came from. */
#include "plugins/analysis/origin/state.h"

static void
take_holding(Holding *holding, const TspSummary *summary, Intake *intake)
{
    Role role = holding->account != NULL ? account_role(holding->account) : ROLE_INPUT;
    holding->was_read = TRUE;
    if (holding->trial != NULL) {
        take_trial(intake, holding->trial);
    } else if (holding->account == NULL) {
        intake->ignored = TRUE;
    } else if (role == ROLE_ALLOCATED || role == ROLE_UNWRITTEN) {
        replace(&intake->unwritten, holding->account);
    } else {
        if (intake->suspect == NULL || summary->pos_inf > 0)
            replace(&intake->suspect, holding->account);
        intake->negative += summary->neg_inf;
        intake->positive += summary->pos_inf;
    }
}

/* For infinities that no op is known to have written, and for numbers given as arguments. */
static void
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

static int
see_faulty_input(Origin *origin, const TspTensor *tensor, const TspSummary *summary, OpState *op)
{
    Holding *holding = holdings_find(origin->holdings, tensor);
    uint64_t cause = lineage_cause(origin->lineage, tensor);
    gboolean is_eager = (tensor->op->flags & TSP_OP_EAGER) != 0;
    if (cause == 0 && holding == NULL && (tensor_is_loose(tensor) || is_eager) &&
        summary->nan + summary->pos_inf > 0)
        cause = trail_recent_fault(origin->trail, tensor->op);
    if (cause == 0 && holding == NULL)
        holding = try_given(origin, tensor, summary);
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
        take_holding(holding, summary, intake_of(op));
    } else if (cause == 0 && (summary->nan == 0 || (is_eager && tensor->memory_id == 0))) {
        take_given_infinity(origin, tensor, summary, op);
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
        return see_faulty_input(origin, tensor, summary, op);
    Holding *holding = holdings_find(origin->holdings, tensor);
    if (holding != NULL && holding->trial != NULL && holding->was_patched && !holding->was_read) {
        holding->was_read = TRUE;
        trial_see_overwriter(holding->trial, tensor->op);
    }
    return 0;
}
