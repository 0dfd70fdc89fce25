/* Finds the op in which a NaN or an infinity was born, and the ops that only carry it. */
#include "plugins/analysis/origin/state.h"
#include "plugins/common/names.h"
#include "plugins/common/tensor.h"

#include <tenspect/plugin.h>

/* Whether its contents mean nothing, by its flag or by what its op is called. */
static gboolean
is_junk(const TspTensor *tensor)
{
    static const char *const allocators[] = {"empty",    "emptylike",       "emptystrided",
                                             "newempty", "newemptystrided", "malloc",
                                             "alloc",    "allocate",        NULL};
    static const char *const overwriters[] = {"fill",  "zero",    "memset", "recv",
                                              "irecv", "receive", NULL};
    const TspOp *op = tensor->op;
    if (tensor->direction == TSP_INPUT && (op->flags & TSP_OP_RECEIVES))
        return TRUE;
    /* A pipeline's own buffers are never left as they come. */
    return (tensor->flags & TSP_TENSOR_UNINITIALIZED) ||
           (op->launch == NULL && tensor->slot == 0 &&
            names_is_one_of(op->type ?: op->name,
                            tensor->direction == TSP_INPUT ? overwriters : allocators));
}

static int
see_junk(Origin *origin, const TspTensor *tensor, const TspSummary *summary)
{
    origin->host->skip(origin->host, tensor);
    if (tensor->memory_id == 0 && !(tensor->flags & TSP_TENSOR_UNINITIALIZED))
        origin->host->notice(origin->host, "by its name, %s holds memory that nothing has written",
                             tensor->op->name);
    /* A buffer that is about to be overwritten may hold an earlier, real result. */
    if (tensor->memory_id == 0 ||
        (tensor->direction == TSP_INPUT && !(tensor->flags & TSP_TENSOR_UNINITIALIZED)))
        return 0;
    if (holdings_overwrite(origin->holdings, tensor) < 0)
        return -1;
    lineage_mark(origin->lineage, tensor, 0);
    g_autoptr(Account) account = account_new(origin->host, tensor, summary, ROLE_ALLOCATED, NULL);
    holdings_add(origin->holdings, tensor, account);
    return 0;
}

static int
see_tensor(Origin *origin, const TspTensor *tensor)
{
    const TspHost *host = origin->host;
    OpState *op = lineage_op(origin->lineage, tensor->op);
    origin->trail = trail_of(origin->trails, tensor->op->rank);
    const TspSummary *summary = NULL;
    if (tensor_matches(tensor, origin->ignore))
        host->skip(host, tensor);
    else
        summary = host->summary(host, tensor, TSP_SUMMARY_NONFINITE);
    if (summary != NULL && !is_finite(summary) && is_junk(tensor))
        return see_junk(origin, tensor, summary);
    if (summary != NULL && origin->target != NULL && !is_junk(tensor) &&
        target_see(origin->target, tensor, op->inputs) < 0)
        return -1;

    if (tensor->direction == TSP_OUTPUT)
        return see_output(origin, tensor, summary, op);
    if (summary != NULL)
        return see_input(origin, tensor, summary, op);
    intake_of(op)->has_unseen |= !tensor_matches(tensor, origin->ignore);
    Holding *holding = holdings_find(origin->holdings, tensor);
    if (holding != NULL)
        holding->was_read = TRUE;
    return 0;
}

/* Finite results are no all-clear where a cast or a clamp has only hidden the damage. */
static int
mention_swallowing(Origin *origin, const OpState *op)
{
    if (op->inherited == 0 || op->explained || !op->has_outputs)
        return 0;
    for (guint i = 0; i < op->inputs->len; i++) {
        const TspTensor *input = op->inputs->pdata[i];
        if (input->summary != NULL && !is_finite(input->summary))
            return report_note(&origin->reporter, input, input->summary, ROLE_SWALLOWER,
                               op->inherited);
    }
    return 0;
}

static int
see_fate_of_trials(OpState *op, const TspOp *ended)
{
    const Intake *intake = op->detail;
    gboolean absorbs = !op->explained && op->has_outputs && op->inputs->len > 0;
    if (absorbs && trial_see_absorber(intake->trial, ended, op->inputs) < 0)
        return -1;
    uint64_t cause = trial_cause(intake->trial);
    for (guint i = 0; intake->lesser != NULL && i < intake->lesser->len; i++) {
        if (absorbs && trial_see_absorber(intake->lesser->pdata[i], ended, op->inputs) < 0)
            return -1;
        if (op->explained && cause == 0 && op->inherited == 0)
            trial_join(intake->lesser->pdata[i], intake->trial, ended);
    }
    if (absorbs)
        op->inherited = op->inherited ?: cause;
    return 0;
}

static int
end_op(Origin *origin, const TspOp *ended)
{
    OpState *op = lineage_op(origin->lineage, ended);
    if (op->detail != NULL && ((Intake *)op->detail)->trial != NULL &&
        see_fate_of_trials(op, ended) < 0)
        return -1;
    uint64_t fault = op->passed_on ?: op->detail != NULL ? ((Intake *)op->detail)->inner_fault : 0;
    OpState *parent = fault != 0 ? lineage_parent(origin->lineage, ended) : NULL;
    if (parent != NULL && intake_of(parent)->inner_fault == 0)
        intake_of(parent)->inner_fault = fault;
    /* With no result to clear it, a doubtful input is what it seems. */
    if (ended->group != NULL && !op->has_outputs && op->inherited == 0) {
        Account *doubt = meeting_of(origin->trails, ended)->doubt;
        if (doubt != NULL && account_op(doubt) == ended &&
            report_error(&origin->reporter, doubt, NULL) == 0)
            return -1;
    }
    return mention_swallowing(origin, op);
}

/* A gap with a reason of its own leaves the program running to its end. */
static gboolean
ends_program(const TspFinding *finding)
{
    return g_str_equal(finding->kind, "crash") || g_str_equal(finding->kind, "timeout") ||
           (g_str_equal(finding->kind, "incomplete") &&
            g_str_equal(tsp_value_get(&finding->details, "reason")->text ?: "exit", "exit"));
}

static int
origin_event(G_GNUC_UNUSED const TspHost *host, void *state, const TspEvent *event)
{
    Origin *origin = state;
    int status = 0;
    if (event->type == TSP_EVENT_TENSOR)
        status = see_tensor(origin, event->tensor);
    if (event->type == TSP_EVENT_OP_BEGIN)
        status = trials_decide(origin->trials, event->op);
    if (event->type == TSP_EVENT_OP_END)
        status = end_op(origin, event->op);
    if (event->type == TSP_EVENT_MEMORY && event->memory->action == TSP_MEMORY_RELEASE)
        status = holdings_release(origin->holdings, event->memory->memory_id);
    if (event->type == TSP_EVENT_FINDING)
        origin->cut_short |= ends_program(event->finding);
    lineage_observe(origin->lineage, event);
    return status;
}

static gboolean
is_last(void *context, const Holding *holding)
{
    const Trail *trail = trail_of(((Origin *)context)->trails, holding->rank);
    return trail->last_was_suspect && trail->last_memory == holding->memory_id;
}

static int
origin_finish(G_GNUC_UNUSED const TspHost *host, void *state)
{
    Origin *origin = state;
    if (trials_decide(origin->trials, NULL) < 0)
        return -1;
    return origin->cut_short ? 0 : holdings_conclude(origin->holdings, is_last, origin);
}

static int
origin_open(const TspHost *host, void *state)
{
    Origin *origin = state;
    *origin = (Origin){.host = host,
                       .ignore = host->option(host, "ignore"),
                       .lineage = lineage_new(host),
                       .holdings = holdings_new(),
                       .trails = trails_new(),
                       .unseen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    origin->reporter = (Reporter){host, origin->lineage};
    origin->trials =
        trials_new(&origin->reporter, origin->trails, holdings_have_unread, origin->holdings);
    host->want(host, TSP_WANT_REFERENCE | TSP_WANT_FINDINGS);
    const TspValue *target = host->option(host, "target");
    if (target->type != TSP_VALUE_NONE && (origin->target = target_new(host, target)) == NULL)
        return -1;
    return 0;
}

static void
origin_close(G_GNUC_UNUSED const TspHost *host, void *state)
{
    Origin *origin = state;
    lineage_free(origin->lineage);
    holdings_free(origin->holdings);
    trials_free(origin->trials);
    trails_free(origin->trails);
    g_hash_table_unref(origin->unseen);
    g_clear_pointer(&origin->target, target_free);
}

static const TspOption options[] = {
    {"ignore", .flags = TSP_OPTION_LIST, .help = "globs for ops or tensors that are not looked at"},
    {"target", TSP_OPTION_DTYPE, .help = "warn of what would overflow or vanish in this type"},
    {0},
};

TSP_ANALYSIS(.name = "origin", .summary = "finds where a NaN or an infinity was born",
             .options = options, .state_size = sizeof(Origin), .open = origin_open,
             .close = origin_close, .event = origin_event, .finish = origin_finish);
