/* Decides whether an op made the NaNs and infinities in its results, or only carries them. */
#include "plugins/analysis/origin/state.h"
#include "plugins/common/format.h"
#include "plugins/common/names.h"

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
    Trial *trial; /* Instead, while it is open whether there is an error. */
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

static int
accuse(Origin *origin, Output *output, Account *account, const char *remark)
{
    if (!account_is_error(account))
        output->trial = trials_admit(origin->trials, output->tensor, account, remark);
    if (output->trial != NULL)
        return 0;
    output->cause = report_error(&origin->reporter, account, remark);
    return output->cause != 0 ? 0 : -1;
}

/* Leaves `cause` 0 if the op has no earlier fault to point to. */
static int
find_cause(Origin *origin, Output *output)
{
    const TspOp *op = output->tensor->op;
    const Intake *intake = output->intake;
    gboolean is_mask = output->summary->nan + output->summary->pos_inf == 0;
    const Meeting *meeting = op->group != NULL ? meeting_of(origin->trails, op) : &(Meeting){0};
    output->cause = output->op->inherited ?: intake->inner_fault ?: meeting->cause;
    if (output->cause == 0 && intake->trial != NULL) {
        if (trial_cause(intake->trial) == 0 &&
            trial_see_carrier(intake->trial, output->tensor, output->summary) < 0)
            return -1;
        output->cause = trial_cause(intake->trial);
        output->trial = output->cause == 0 ? intake->trial : NULL;
        return 0;
    }
    if (output->cause == 0 && tensor_is_loose(output->tensor) &&
        (op->flags & TSP_OP_AMONG_UNSEEN) && output->op->inputs->len == 0 && op->group == NULL &&
        origin->trail->last_was_faulty && !is_mask)
        output->cause = trail_recent_fault(origin->trail, op);
    /* A dump lists a parameter as an op of its own, but it was an earlier op that wrote it. */
    if (output->cause == 0 && (output->tensor->flags & TSP_TENSOR_PARAMETER) &&
        output->tensor->memory_id == 0 && !(op->flags & TSP_OP_UNORDERED) &&
        output->op->inputs->len == 0 && !is_mask)
        output->cause = trail_recent_fault(origin->trail, op);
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
    if (culprit == NULL)
        return 0;
    if (accuse(origin, output, culprit, remark) < 0)
        return -1;
    return output->trial != NULL ? trial_see_carrier(output->trial, output->tensor, output->summary)
                                 : 0;
}

/* The suspect in the op's inputs, on any rank, that could account for the output's infinities. */
static Account *
inherited_suspect(Origin *origin, const Output *output)
{
    const Intake *intake = output->intake;
    const TspSummary *summary = output->summary;
    const TspOp *op = output->tensor->op;
    if (intake->suspect == NULL && op->group != NULL && summary->pos_inf == 0)
        return meeting_of(origin->trails, op)->suspect;
    /* A mask does not account for an overflow, but it may have been negated. */
    return summary->pos_inf == 0 || intake->positive > 0 ||
                   (summary->pos_inf == intake->negative && summary->neg_inf == 0)
               ? intake->suspect
               : NULL;
}

/* The least of some scores, or the last of a beam, may be -Inf in a healthy program. No sum is. */
static Stake
stake_of(const Output *output, const Account *suspect)
{
    static const char *const rankers[] = {"min",    "amin",      "aminmax",  "topk", "sort",
                                          "median", "nanmedian", "kthvalue", NULL};
    static const char *const sums[] = {"sum", "nansum", "mean", "dot", NULL};
    const char *name = output->tensor->op->name;
    if (!account_is_computed(suspect))
        return STAKE_MASK;
    gboolean was_ranked =
        suspect == output->intake->suspect && output->intake->stake == STAKE_RANKED;
    return names_is_one_of(name, rankers) || (was_ranked && !names_is_one_of(name, sums))
               ? STAKE_RANKED
               : STAKE_FAULT;
}

/* The result of item(), which is in no tensor's memory. */
static gboolean
is_taken_out(const Output *output)
{
    return (output->tensor->op->flags & TSP_OP_EAGER) && output->tensor->memory_id == 0 &&
           output->summary->count == 1;
}

static void
hold_suspect(Origin *origin, const Output *output, Account *suspect, gboolean is_expected)
{
    Holding *holding = holdings_add(origin->holdings, output->tensor, suspect);
    holding->stake = stake_of(output, suspect);
    holding->is_number = output->summary->count == 1;
    holding->is_expected = is_expected;
    holding->has_positive = output->summary->pos_inf > 0;
    holding->is_total =
        output->summary->pos_inf + output->summary->neg_inf == output->summary->count;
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
    /* A framework's operator writes all of a result that it does not also read. */
    gboolean may_leave_some = !(tensor->op->flags & TSP_OP_EAGER) ||
                              (output->intake->unwritten != NULL && output->intake->trial == NULL);
    if (op->inherited == 0 && output->unwritten != NULL && may_leave_some &&
        account_covers(output->unwritten, summary)) {
        g_autoptr(Account) rest = account_new(host, tensor, summary, ROLE_UNWRITTEN, NULL);
        gboolean is_untouched = account_equals(output->unwritten, summary);
        holdings_add(origin->holdings, tensor, is_untouched ? output->unwritten : rest);
        return 0;
    }
    if (find_cause(origin, output) < 0)
        return -1;
    if (output->trial != NULL)
        return 0;
    if (output->cause != 0) {
        op->explained = TRUE;
        return report_note(&origin->reporter, tensor, summary, ROLE_CARRIER, output->cause);
    }

    Agreement agreement = ask_reference(host, tensor, summary);
    Account *suspect = inherited_suspect(origin, output);
    /* A gradient holds no mask. */
    gboolean is_gradient = (tensor->flags & TSP_TENSOR_GRADIENT) && tensor->memory_id != 0;
    if (suspect != NULL && summary->nan == 0 && agreement != REFERENCE_DIFFERS) {
        if (is_gradient)
            return accuse(origin, output, suspect, "it ends up in a gradient");
        if (is_taken_out(output) && stake_of(output, suspect) == STAKE_FAULT)
            return accuse(origin, output, suspect,
                          summary->pos_inf > 0
                              ? "it ends up as +Inf in a number that the program reads"
                              : "it ends up in a number that the program reads");
        hold_suspect(origin, output, suspect, agreement == REFERENCE_AGREES);
        return 0;
    }
    g_autoptr(Account) account = account_new(host, tensor, summary, ROLE_ORIGIN, op->inputs);
    if (summary->nan == 0 && agreement != REFERENCE_DIFFERS && !is_gradient &&
        !(tensor->op->flags & TSP_OP_LOSS_SCALED) &&
        (summary->pos_inf == 0 || account_is_fill(account))) {
        if (names_is_one_of(tensor->op->name, (const char *const[]){"log", NULL}) &&
            trail_are_conditions(origin->trail, op->inputs))
            account_note_condition(account);
        hold_suspect(origin, output, account, agreement == REFERENCE_AGREES);
        /* By the time that it is an error, the op's values will be gone. A mask comes every step.
         */
        if (account_overflowed_unmasked(account) ||
            (account_is_computed(account) && holdings_is_first(origin->holdings, account)))
            host->emit(host, &(TspEvent){TSP_EVENT_KEEP, tensor->op});
        return 0;
    }
    const Account *source =
        summary->nan > 0 || account_is_total(account) ? output->intake->suspect : NULL;
    g_autofree char *maker = source != NULL && account_role(source) == ROLE_ORIGIN
                                 ? format_op(account_op(source))
                                 : NULL;
    g_autofree char *remark =
        maker != NULL ? g_strdup_printf("the infinity in its input was made by %s", maker) : NULL;
    return accuse(origin, output, account,
                  tensor->op->group != NULL    ? "or it came from a rank that is not seen here"
                  : output->intake->has_unseen ? "or it came from an input that has no values here"
                                               : remark);
}

static Account *
unwritten_before(const Origin *origin, const TspTensor *tensor)
{
    const Holding *old =
        tensor->memory_id != 0 ? holdings_at(origin->holdings, tensor->memory_id) : NULL;
    return old != NULL && old->account != NULL && account_is_junk(old->account)
               ? account_ref(old->account)
               : NULL;
}

/* Whether -Inf gives there what any number beyond the type's range would: a probability of 0. */
static gboolean
gives_probabilities(const Origin *origin, const Output *output)
{
    const TspSummary *summary = output->summary;
    return origin->host->dtype(output->tensor->view.dtype)->type_class == TSP_CLASS_FLOAT &&
           summary->min >= 0 && summary->max <= 1 && summary->max > 0 &&
           !names_is_one_of(output->tensor->op->name, (const char *const[]){"div", NULL});
}

/* An overflow that ends in finite numbers was clamped or cast, unless it is the sum of two masks.
 */
static int
catch_absorbed_overflow(Origin *origin, Output *output)
{
    Account *suspect = output->intake->suspect;
    if (suspect == NULL || output->op->inherited != 0 || !account_overflowed_unmasked(suspect) ||
        output->tensor->view.dtype == TSP_BOOL)
        return 0;
    if (gives_probabilities(origin, output) && !op_sums_products(account_op(suspect))) {
        const char *remark = "it ends up as a probability of 0, as a mask would";
        return !holdings_is_first(origin->holdings, suspect) ||
                       account_report(suspect, TSP_WARNING, 0, remark) != 0
                   ? 0
                   : -1;
    }
    output->op->inherited = report_error(&origin->reporter, suspect, NULL);
    return output->op->inherited != 0 ? 0 : -1;
}

int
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
    /* The rest of its memory holds what it did. */
    gboolean is_patch =
        (tensor->flags & TSP_TENSOR_PARTIAL) && summary != NULL && is_finite(summary);
    if (is_patch) {
        holdings_patch(origin->holdings, tensor);
        lineage_keep_mark(origin->lineage, tensor);
    } else if (holdings_overwrite(origin->holdings, tensor) < 0) {
        return -1;
    }

    Trail *trail = origin->trail;
    const TspSummary *known = summary ?: tensor->summary;
    OpState *parent = summary == NULL ? lineage_parent(origin->lineage, tensor->op) : NULL;
    trail->last_was_ignored = summary == NULL && known != NULL && !is_finite(known);
    if (parent != NULL && trail->last_was_ignored)
        intake_of(parent)->ignored = TRUE;
    if ((tensor->op->flags & TSP_OP_EAGER) && trail_are_conditions(trail, op->inputs) &&
        names_is_one_of(tensor->op->name, (const char *const[]){"tocopy", "mul", NULL}))
        trail_add_condition(trail, tensor);
    trail->last_was_suspect = FALSE;
    trail->last_memory = tensor->memory_id;
    trail->last_count = tsp_view_count(&tensor->view);
    if (summary == NULL && tensor->memory_id != 0)
        holdings_add(origin->holdings, tensor, NULL);
    if (summary != NULL &&
        (is_finite(summary) ? catch_absorbed_overflow : judge_output)(origin, &output) < 0)
        return -1;
    if (output.trial != NULL) {
        holdings_add_trial(origin->holdings, tensor, output.trial);
        op->explained = TRUE;
        OpState *around = lineage_parent(origin->lineage, tensor->op);
        if (around != NULL)
            take_trial(intake_of(around), output.trial);
    }
    if (!is_patch)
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
