/* Finds the op in which a NaN or an infinity was born, and the ops that only carry it. */
#include "plugins/analysis/origin/holdings.h"
#include "plugins/analysis/origin/target.h"
#include "plugins/common/communication.h"
#include "plugins/common/format.h"
#include "plugins/common/lineage.h"
#include "plugins/common/names.h"
#include "plugins/common/tensor.h"

#include <tenspect/plugin.h>

enum {
    MOST_ERRORS = 10000,
    MOST_MEETINGS = 1 << 16
};

/* What lately happened on a rank. It stands in for the data flow where we do not see all of that.
 */
typedef struct {
    int64_t rank;
    uint64_t fault; /* Behind the latest faulty tensor. */
    int64_t fault_step;
    gboolean last_was_faulty, last_was_suspect, last_was_ignored; /* The latest output. */
    uint64_t last_memory, last_count, suspect_memory;
    Account *suspect;
} Trail;

/* What the ranks bring to one communication. */
typedef struct {
    uint64_t cause;
    Account *doubt; /* An input of unknown origin, which may be a buffer to receive into. */
} Meeting;

/* What an op has read that is not finite and not yet a finding. */
typedef struct {
    Account *suspect;
    uint64_t negative, positive; /* The infinities that it read with that. */
    Account *unwritten;
    gboolean ignored;
    uint64_t inner_fault; /* From an op within it. */
} Intake;

typedef struct {
    const TspHost *host;
    const TspValue *ignore;
    Lineage *lineage;
    Holdings *holdings;
    Target *target;
    GHashTable *trails, *meetings;
    Trail *trail; /* Of the current event. */
    uint64_t errors, last_error;
    gboolean cut_short; /* So what is left unread was not meant to be a result. */
} Origin;

static void
trail_free(Trail *trail)
{
    account_unref(trail->suspect);
    g_free(trail);
}

static void
meeting_free(Meeting *meeting)
{
    account_unref(meeting->doubt);
    g_free(meeting);
}

static void
intake_free(void *intake)
{
    account_unref(((Intake *)intake)->suspect);
    account_unref(((Intake *)intake)->unwritten);
    g_free(intake);
}

static Intake *
intake_of(OpState *op)
{
    op->free_detail = intake_free;
    return op->detail = op->detail ?: g_new0(Intake, 1);
}

static void
replace(Account **slot, Account *account)
{
    account_ref(account);
    account_unref(*slot);
    *slot = account;
}

static Trail *
trail_of(Origin *origin, int64_t rank)
{
    if (origin->trail != NULL && origin->trail->rank == rank)
        return origin->trail;
    Trail *trail = g_hash_table_lookup(origin->trails, &rank);
    if (trail == NULL) {
        trail = g_memdup2(&(Trail){rank}, sizeof *trail);
        g_hash_table_insert(origin->trails, &trail->rank, trail);
    }
    return trail;
}

static Meeting *
meeting_of(Origin *origin, const TspOp *op)
{
    g_autofree char *key = communication_key(op);
    Meeting *meeting = g_hash_table_lookup(origin->meetings, key);
    if (meeting == NULL && g_hash_table_size(origin->meetings) >= MOST_MEETINGS)
        g_hash_table_remove_all(origin->meetings);
    if (meeting == NULL)
        g_hash_table_insert(origin->meetings, g_steal_pointer(&key), meeting = g_new0(Meeting, 1));
    return meeting;
}

static gboolean
is_finite(const TspSummary *summary)
{
    return summary->nan + summary->pos_inf + summary->neg_inf == 0;
}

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

/* Returns the finding's id, or 0. */
static uint64_t
report_error(Origin *origin, Account *account, const char *remark)
{
    if (account_id(account) == 0 && origin->errors++ >= MOST_ERRORS) {
        origin->host->notice(origin->host, "only the first %d origins are listed", MOST_ERRORS);
        return origin->last_error;
    }
    return origin->last_error = account_report(account, TSP_ERROR, 0, remark);
}

static int
report_note(Origin *origin, const TspTensor *tensor, const TspSummary *summary, Role role,
            uint64_t cause)
{
    if (!lineage_admit_note(origin->lineage))
        return 0;
    g_autoptr(Account) account = account_new(origin->host, tensor, summary, role, NULL);
    return account_report(account, TSP_NOTE, cause, NULL) != 0 ? 0 : -1;
}

static uint64_t
recent_fault(const Origin *origin, const TspOp *op)
{
    return op->step - 1 <= origin->trail->fault_step ? origin->trail->fault : 0;
}

static void
take_holding(Holding *holding, const TspSummary *summary, Intake *intake)
{
    Role role = holding->account != NULL ? account_role(holding->account) : ROLE_INPUT;
    holding->was_read = TRUE;
    if (holding->account == NULL) {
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

/* For infinities that no op is known to have written. */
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

static int
see_faulty_input(Origin *origin, const TspTensor *tensor, const TspSummary *summary, OpState *op)
{
    Holding *holding = holdings_find(origin->holdings, tensor);
    uint64_t cause = lineage_cause(origin->lineage, tensor);
    if (cause == 0 && holding == NULL && tensor_is_loose(tensor) &&
        summary->nan + summary->pos_inf > 0)
        cause = recent_fault(origin, tensor->op);
    Meeting *meeting = tensor->op->group != NULL ? meeting_of(origin, tensor->op) : NULL;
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
    } else if (cause == 0 && summary->nan == 0) {
        take_given_infinity(origin, tensor, summary, op);
    } else if (cause == 0) {
        g_autoptr(Account) account = account_new(origin->host, tensor, summary, ROLE_INPUT, NULL);
        if (meeting != NULL && !(tensor->op->flags & TSP_OP_SENDS))
            replace(&meeting->doubt, meeting->doubt ?: account);
        else if ((cause = report_error(origin, account, NULL)) == 0)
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

static int
see_input(Origin *origin, const TspTensor *tensor, const TspSummary *summary, OpState *op)
{
    const TspHost *host = origin->host;
    /* A running program's values are not copied; the run that it stores has them. */
    gboolean wants_values = tensor->view.data == NULL || tensor->op->launch != NULL;
    const TspTensor *kept = wants_values ? host->keep(host, tensor, TSP_KEEP_VALUES) : NULL;
    g_ptr_array_add(op->inputs, (void *)(kept ?: host->keep(host, tensor, TSP_KEEP_SUMMARY)));
    return is_finite(summary) ? 0 : see_faulty_input(origin, tensor, summary, op);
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

/* An output that is not finite, on its way to a verdict. */
typedef struct {
    const TspTensor *tensor;
    const TspSummary *summary;
    OpState *op;
    const Intake *intake;
    Account *unwritten; /* What its memory held before, if nothing had written that. */
    uint64_t cause;
} Output;

/* Whether a NaN is rather the fault of the op that made the infinity behind it. */
static gboolean
blames_suspect(const Output *output)
{
    const Intake *intake = output->intake;
    if (intake->suspect == NULL || output->summary->nan == 0)
        return FALSE;
    /* A mask makes NaN only where it is, as in a fully masked row. An overflow spreads. */
    return account_overflowed(intake->suspect) ||
           (output->summary->nan + output->summary->pos_inf + output->summary->neg_inf >
                intake->negative + intake->positive &&
            !account_is_fill(intake->suspect));
}

/* Leaves `cause` 0 if the op has no earlier fault to point to. */
static int
find_cause(Origin *origin, Output *output)
{
    const TspOp *op = output->tensor->op;
    const Intake *intake = output->intake;
    gboolean is_mask = output->summary->nan + output->summary->pos_inf == 0;
    const Meeting *meeting = op->group != NULL ? meeting_of(origin, op) : &(Meeting){0};
    output->cause = output->op->inherited ?: intake->inner_fault ?: meeting->cause;
    if (output->cause == 0 && (op->flags & TSP_OP_AMONG_UNSEEN) && output->op->inputs->len == 0 &&
        op->group == NULL && origin->trail->last_was_faulty && !is_mask)
        output->cause = recent_fault(origin, op);
    /* A dump lists a parameter as an op of its own, but it was an earlier op that wrote it. */
    if (output->cause == 0 && (output->tensor->flags & TSP_TENSOR_PARAMETER) &&
        output->tensor->memory_id == 0 && !(op->flags & TSP_OP_UNORDERED) &&
        output->op->inputs->len == 0 && !is_mask)
        output->cause = recent_fault(origin, op);
    if (output->cause != 0)
        return 0;

    g_autofree char *name = format_op(op), *remark = NULL;
    Account *culprit = meeting->doubt;
    if (intake->unwritten != NULL) {
        culprit = intake->unwritten;
        remark = g_strdup_printf("%s reads it", name);
    } else if (blames_suspect(output)) {
        culprit = intake->suspect;
        remark = g_strdup_printf("it turns into NaN in %s", name);
    }
    output->cause = culprit != NULL ? report_error(origin, culprit, remark) : 0;
    return culprit != NULL && output->cause == 0 ? -1 : 0;
}

/* The suspect in the op's inputs that could account for the output's infinities. */
static Account *
inherited_suspect(const Output *output)
{
    const Intake *intake = output->intake;
    const TspSummary *summary = output->summary;
    /* A mask does not account for an overflow, but it may have been negated. */
    return summary->pos_inf == 0 || intake->positive > 0 ||
                   (summary->pos_inf == intake->negative && summary->neg_inf == 0)
               ? intake->suspect
               : NULL;
}

static void
hold_suspect(Origin *origin, const Output *output, Account *suspect, gboolean is_expected)
{
    holdings_add(origin->holdings, output->tensor, suspect)->is_expected = is_expected;
    replace(&origin->trail->suspect, suspect);
    origin->trail->suspect_memory = output->tensor->memory_id;
    origin->trail->last_was_suspect = TRUE;
    OpState *parent = lineage_parent(origin->lineage, output->tensor->op);
    if (parent != NULL) {
        replace(&intake_of(parent)->suspect, suspect);
        intake_of(parent)->negative += output->summary->neg_inf;
        intake_of(parent)->positive += output->summary->pos_inf;
    }
}

static int
judge_output(Origin *origin, Output *output)
{
    const TspHost *host = origin->host;
    const TspTensor *tensor = output->tensor;
    const TspSummary *summary = output->summary;
    OpState *op = output->op;
    if (op->inherited == 0 && output->unwritten != NULL &&
        account_covers(output->unwritten, summary)) {
        g_autoptr(Account) rest = account_new(host, tensor, summary, ROLE_UNWRITTEN, NULL);
        gboolean is_untouched = account_equals(output->unwritten, summary);
        holdings_add(origin->holdings, tensor, is_untouched ? output->unwritten : rest);
        return 0;
    }
    if (find_cause(origin, output) < 0)
        return -1;
    if (output->cause != 0) {
        op->explained = TRUE;
        return report_note(origin, tensor, summary, ROLE_CARRIER, output->cause);
    }

    Agreement agreement = ask_reference(host, tensor, summary);
    Account *suspect = inherited_suspect(output);
    if (suspect != NULL && summary->nan == 0 && agreement != REFERENCE_DIFFERS) {
        hold_suspect(origin, output, suspect, agreement == REFERENCE_AGREES);
        return 0;
    }
    g_autoptr(Account) account = account_new(host, tensor, summary, ROLE_ORIGIN, op->inputs);
    if (summary->nan == 0 && agreement != REFERENCE_DIFFERS &&
        (summary->pos_inf == 0 || account_is_fill(account))) {
        hold_suspect(origin, output, account, agreement == REFERENCE_AGREES);
        return 0;
    }
    const Account *source = summary->nan > 0 ? output->intake->suspect : NULL;
    g_autofree char *maker = source != NULL && account_role(source) == ROLE_ORIGIN
                                 ? format_op(account_op(source))
                                 : NULL;
    g_autofree char *remark =
        maker != NULL ? g_strdup_printf("the infinity in its input was made by %s", maker) : NULL;
    output->cause = report_error(
        origin, account,
        tensor->op->group != NULL ? "or it came from a rank that is not seen here" : remark);
    return output->cause != 0 ? 0 : -1;
}

static Account *
unwritten_before(const Origin *origin, const TspTensor *tensor)
{
    const Holding *old =
        tensor->memory_id != 0 ? holdings_at(origin->holdings, tensor->memory_id) : NULL;
    return old != NULL && old->account != NULL &&
                   (account_role(old->account) == ROLE_ALLOCATED ||
                    account_role(old->account) == ROLE_UNWRITTEN)
               ? account_ref(old->account)
               : NULL;
}

/* A mask ends in probabilities. An overflow that ends in other finite numbers was clamped or cast.
 */
static int
catch_absorbed_overflow(Origin *origin, Output *output)
{
    const TspSummary *summary = output->summary;
    Account *suspect = output->intake->suspect;
    gboolean is_float =
        origin->host->dtype(output->tensor->view.dtype)->type_class == TSP_CLASS_FLOAT;
    if (suspect == NULL || output->op->inherited != 0 || !account_overflowed(suspect) ||
        account_had_mask(suspect) || output->tensor->view.dtype == TSP_BOOL ||
        (is_float && summary->min >= 0 && summary->max <= 1))
        return 0;
    output->op->inherited = report_error(origin, suspect, NULL);
    return output->op->inherited != 0 ? 0 : -1;
}

/* `summary` is NULL for one that is not looked at. */
static int
see_output(Origin *origin, const TspTensor *tensor, const TspSummary *summary, OpState *op)
{
    static const Intake nothing;
    g_autoptr(Account) unwritten = unwritten_before(origin, tensor);
    Output output = {tensor, summary, op, op->detail ?: &nothing, unwritten};
    if (summary != NULL && !is_finite(summary) && output.intake->ignored && op->inherited == 0) {
        origin->host->skip(origin->host, tensor);
        summary = NULL;
    }
    /* An op that hands on the result of one within it has overwritten nothing. */
    Holding *same =
        tensor->op->flags & TSP_OP_AMONG_UNSEEN ? holdings_find(origin->holdings, tensor) : NULL;
    if (same != NULL && same->account != NULL && same->account == output.intake->suspect)
        same->was_read = TRUE;
    if (holdings_overwrite(origin->holdings, tensor->memory_id) < 0)
        return -1;

    Trail *trail = origin->trail;
    const TspSummary *known = summary ?: tensor->summary;
    OpState *parent = summary == NULL ? lineage_parent(origin->lineage, tensor->op) : NULL;
    trail->last_was_ignored = summary == NULL && known != NULL && !is_finite(known);
    if (parent != NULL && trail->last_was_ignored)
        intake_of(parent)->ignored = TRUE;
    trail->last_was_suspect = FALSE;
    trail->last_memory = tensor->memory_id;
    trail->last_count = tsp_view_count(&tensor->view);
    if (summary == NULL && tensor->memory_id != 0)
        holdings_add(origin->holdings, tensor, NULL);
    if (summary != NULL &&
        (is_finite(summary) ? catch_absorbed_overflow : judge_output)(origin, &output) < 0)
        return -1;
    lineage_mark(origin->lineage, tensor, output.cause);
    op->has_outputs |= summary != NULL;
    trail->last_was_faulty = output.cause != 0;
    if (output.cause == 0)
        return 0;
    trail->fault = output.cause;
    trail->fault_step = tensor->op->step;
    op->passed_on = op->passed_on ?: output.cause;
    return 0;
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
    if (holdings_overwrite(origin->holdings, tensor->memory_id) < 0)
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
    origin->trail = trail_of(origin, tensor->op->rank);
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
            return report_note(origin, input, input->summary, ROLE_SWALLOWER, op->inherited);
    }
    return 0;
}

static int
end_op(Origin *origin, const TspOp *ended)
{
    const OpState *op = lineage_op(origin->lineage, ended);
    uint64_t fault = op->passed_on ?: op->detail != NULL ? ((Intake *)op->detail)->inner_fault : 0;
    OpState *parent = fault != 0 ? lineage_parent(origin->lineage, ended) : NULL;
    if (parent != NULL && intake_of(parent)->inner_fault == 0)
        intake_of(parent)->inner_fault = fault;
    /* With no result to clear it, a doubtful input is what it seems. */
    if (ended->group != NULL && !op->has_outputs && op->inherited == 0) {
        Account *doubt = meeting_of(origin, ended)->doubt;
        if (doubt != NULL && account_op(doubt) == ended && report_error(origin, doubt, NULL) == 0)
            return -1;
    }
    return mention_swallowing(origin, op);
}

static int
origin_event(G_GNUC_UNUSED const TspHost *host, void *state, const TspEvent *event)
{
    Origin *origin = state;
    int status = 0;
    if (event->type == TSP_EVENT_TENSOR)
        status = see_tensor(origin, event->tensor);
    if (event->type == TSP_EVENT_OP_END)
        status = end_op(origin, event->op);
    if (event->type == TSP_EVENT_FINDING)
        origin->cut_short |= g_str_equal(event->finding->kind, "crash") ||
                             g_str_equal(event->finding->kind, "timeout") ||
                             g_str_equal(event->finding->kind, "incomplete");
    lineage_observe(origin->lineage, event);
    return status;
}

static gboolean
is_last(void *context, const Holding *holding)
{
    const Trail *trail = trail_of(context, holding->rank);
    return trail->last_was_suspect && trail->last_memory == holding->memory_id;
}

static int
origin_finish(G_GNUC_UNUSED const TspHost *host, void *state)
{
    Origin *origin = state;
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
                       .trails = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL,
                                                       (GDestroyNotify)trail_free),
                       .meetings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                         (GDestroyNotify)meeting_free)};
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
    g_hash_table_unref(origin->trails);
    g_hash_table_unref(origin->meetings);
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
