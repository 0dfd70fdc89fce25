#include "plugins/analysis/origin/trials.h"

#include "plugins/common/format.h"
#include "plugins/common/names.h"

enum {
    PATIENCE = 32 /* Ops, within which a choice has to drop the values. */
};

struct Trial {
    Trials *trials;
    Account *account;
    char *remark;
    gboolean is_scaled;
    GPtrArray *carriers;
    GPtrArray *joined; /* Later trials, whose values have been mixed with its own. */
    uint64_t number;
    uint64_t cause;
    uint64_t deadline;    /* An op's id; 0 while it waits for nothing. */
    char *acquittal;      /* What has undone it. */
    TspSeverity severity; /* Of the finding that says so. */
};

struct Trials {
    Reporter *reporter;
    Trails *trails;
    gboolean (*is_at_large)(void *context, const Trial *trial);
    void *context;
    uint64_t count;
    GQueue waiting;
    GHashTable *scaled;    /* The latest such trial of each rank. */
    GHashTable *acquitted; /* Names of ops, which may well do the same in every step. */
};

Trial *
trial_ref(Trial *trial)
{
    return trial != NULL ? g_rc_box_acquire(trial) : NULL;
}

static void
trial_clear(void *data)
{
    Trial *trial = data;
    account_unref(trial->account);
    g_ptr_array_unref(trial->carriers);
    g_ptr_array_unref(trial->joined);
    g_free(trial->remark);
    g_free(trial->acquittal);
}

void
trial_unref(Trial *trial)
{
    if (trial != NULL)
        g_rc_box_release_full(trial, trial_clear);
}

Trials *
trials_new(Reporter *reporter, Trails *trails, gboolean (*is_at_large)(void *, const Trial *),
           void *context)
{
    Trials *trials = g_new(Trials, 1);
    *trials = (Trials){reporter,
                       trails,
                       is_at_large,
                       context,
                       .scaled = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
                                                       (GDestroyNotify)trial_unref),
                       .acquitted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return trials;
}

void
trials_free(Trials *trials)
{
    g_queue_clear_full(&trials->waiting, (GDestroyNotify)trial_unref);
    g_hash_table_unref(trials->scaled);
    g_hash_table_unref(trials->acquitted);
    g_free(trials);
}

static void
start_waiting(Trial *trial, const TspOp *op)
{
    trial->deadline = op->id + PATIENCE;
    g_queue_push_tail(&trial->trials->waiting, trial_ref(trial));
}

static Trial *
trial_new(Trials *trials, Account *account, const char *remark, gboolean is_scaled)
{
    Trial *trial = g_rc_box_new(Trial);
    *trial = (Trial){trials,
                     account_ref(account),
                     g_strdup(remark),
                     is_scaled,
                     g_ptr_array_new_with_free_func((GDestroyNotify)account_unref),
                     g_ptr_array_new_with_free_func((GDestroyNotify)trial_unref),
                     trials->count++,
                     .severity = TSP_NOTE};
    return trial;
}

static int
convict(Trial *trial, const char *remark)
{
    if (trial->cause != 0)
        return 0;
    Reporter *reporter = trial->trials->reporter;
    trial->cause = report_error(reporter, trial->account, remark ?: trial->remark);
    for (guint i = 0; trial->cause != 0 && i < trial->carriers->len; i++) {
        if (lineage_admit_note(reporter->lineage) &&
            account_report(trial->carriers->pdata[i], TSP_NOTE, trial->cause, NULL) == 0)
            return -1;
    }
    g_ptr_array_set_size(trial->carriers, 0);
    for (guint i = 0; i < trial->joined->len; i++) {
        if (convict(trial->joined->pdata[i], NULL) < 0)
            return -1;
    }
    const TspOp *op = account_op(trial->account);
    Trail *trail = trail_of(trial->trials->trails, op->rank);
    trail->fault = trial->cause;
    trail->fault_step = MAX(trail->fault_step, op->step);
    return trial->cause != 0 ? 0 : -1;
}

static int
convict_unchecked(Trial *trial)
{
    return trial != NULL && trial->acquittal == NULL
               ? convict(trial, "the loss was scaled, but no scaler was seen to find this")
               : 0;
}

static gboolean
is_scalers_check(const TspOp *op)
{
    return names_is_one_of(
        op->name, (const char *const[]){"ampforeachnonfinitecheckandunsc", "unscale", NULL});
}

/* The overflows of one step on one rank share a trial. */
static Trial *
admit_scaled(Trials *trials, const TspOp *op, Account *account, const char *remark)
{
    Trial *trial = g_hash_table_lookup(trials->scaled, &op->rank);
    if (trial != NULL && account_op(trial->account)->step == op->step)
        return trial;
    convict_unchecked(trial);
    trial = trial_new(trials, account, remark, TRUE);
    g_hash_table_insert(trials->scaled, g_memdup2(&op->rank, sizeof op->rank), trial);
    return trial;
}

Trial *
trials_admit(Trials *trials, const TspTensor *tensor, Account *account, const char *remark)
{
    const TspOp *op = tensor->op;
    /* What comes from another rank or from unseen ops cannot be told from an overflow. */
    gboolean may_be_overflow = op->group != NULL || tensor->direction == TSP_INPUT ||
                               (op->flags & TSP_OP_OPAQUE) || account_may_have_overflowed(account);
    if (may_be_overflow && ((op->flags & TSP_OP_LOSS_SCALED) || is_scalers_check(op)))
        return admit_scaled(trials, op, account, remark);
    if (!(op->flags & TSP_OP_EAGER) || op->group != NULL || tensor->memory_id == 0 ||
        (tensor->flags & TSP_TENSOR_PARAMETER))
        return NULL;

    /* By the time that it is an error, the op's values will be gone. */
    const TspHost *host = trials->reporter->host;
    if (!g_hash_table_contains(trials->acquitted, op->name))
        host->emit(host, &(TspEvent){TSP_EVENT_KEEP, op});
    Trial *trial = trial_new(trials, account, remark, FALSE);
    start_waiting(trial, op);
    trial_unref(trial);
    return trial;
}

gboolean
trial_is_placeholder(const Trial *trial)
{
    return trial->carriers->len == 0 &&
           names_is_one_of(account_op(trial->account)->name,
                           (const char *const[]){"full", "fulllike", "newfull", NULL});
}

Trial *
trial_graver(Trial *first, Trial *second)
{
    if (first == NULL || first->is_scaled != second->is_scaled)
        return first == NULL || first->is_scaled ? second : first;
    return second->number < first->number ? second : first;
}

uint64_t
trial_cause(const Trial *trial)
{
    return trial != NULL ? trial->cause : 0;
}

int
trial_see_input(Trial *trial, const TspTensor *input)
{
    if (!trial->is_scaled)
        return input->op->group != NULL ? convict(trial, NULL) : 0;
    /* Unseen ops may have added this step's overflow to memory that held an earlier one. */
    if (trial->acquittal != NULL)
        trial = g_hash_table_lookup(trial->trials->scaled, &input->op->rank) ?: trial;
    if (trial->cause != 0 || trial->acquittal != NULL || !is_scalers_check(input->op))
        return 0;
    trial->acquittal = g_strdup("the loss scaler found it and skips this step, as it is meant to");
    return account_report(trial->account, TSP_NOTE, 0, trial->acquittal) != 0 ? 0 : -1;
}

int
trial_see_carrier(Trial *trial, const TspTensor *output, const TspSummary *summary)
{
    gboolean is_parameter = (output->flags & TSP_TENSOR_PARAMETER) != 0;
    if (trial->is_scaled)
        return is_parameter ? convict(trial, "the step was not skipped") : 0;
    if (is_parameter || output->memory_id == 0 || !(output->op->flags & TSP_OP_EAGER))
        return convict(trial, NULL);
    if (trial->deadline == 0)
        start_waiting(trial, output->op);
    const TspHost *host = trial->trials->reporter->host;
    g_ptr_array_add(trial->carriers, account_new(host, output, summary, ROLE_CARRIER, NULL));
    return 0;
}

static void
acquit(Trial *trial, const TspOp *op, const char *deed)
{
    g_autofree char *name = format_op(op);
    g_free(trial->acquittal);
    trial->acquittal = g_strdup_printf("%s %s", name, deed);
}

void
trial_join(Trial *lesser, Trial *graver, const TspOp *op)
{
    if (lesser->is_scaled || lesser->number <= graver->number || lesser->cause != 0)
        return;
    if (!g_ptr_array_find(graver->joined, lesser, NULL))
        g_ptr_array_add(graver->joined, trial_ref(lesser));
    acquit(lesser, op, "mixes it with an earlier one, whose fate it shares");
}

static gboolean
has_condition(const GPtrArray *inputs)
{
    for (guint i = 0; i < inputs->len; i++) {
        if (((const TspTensor *)inputs->pdata[i])->view.dtype == TSP_BOOL)
            return TRUE;
    }
    return FALSE;
}

int
trial_see_absorber(Trial *trial, const TspOp *op, const GPtrArray *inputs)
{
    static const char *const choosers[] = {"triu", "tril", "nansum",          "nanmedian",
                                           "fmax", "fmin", "ctclossbackward", NULL};
    if (trial->is_scaled || trial->cause != 0 || op_only_tests(op))
        return 0;
    if (names_is_one_of(op->name, (const char *const[]){"nantonum", NULL})) {
        acquit(trial, op, "puts numbers in its place");
        trial->severity = TSP_WARNING;
    } else if ((op->flags & TSP_OP_EAGER) &&
               (has_condition(inputs) || names_is_one_of(op->name, choosers))) {
        acquit(trial, op, "drops it, as when both sides of a choice are computed");
    } else {
        return convict(trial, NULL);
    }
    return 0;
}

void
trial_see_overwriter(Trial *trial, const TspOp *op)
{
    if (!trial->is_scaled)
        acquit(trial, op, "finds it overwritten");
}

int
trial_see_export(Trial *trial, gboolean was_patched, const char *remark)
{
    /* NumPy may be about to fill a placeholder. */
    return trial->is_scaled || (trial_is_placeholder(trial) && !was_patched)
               ? 0
               : convict(trial, remark);
}

int
trial_see_leftover(Trial *trial)
{
    if (trial->is_scaled)
        return 0;
    if (!account_is_untouched(trial->account))
        return convict(trial, NULL);
    trial->severity = TSP_WARNING;
    g_free(trial->acquittal);
    trial->acquittal = g_strconcat(trial->remark, ", and nothing is seen to use the result", NULL);
    return 0;
}

static int
decide(Trials *trials, Trial *trial)
{
    trial->deadline = 0;
    if (trial->cause != 0 || trial_is_placeholder(trial))
        return 0;
    if (trial->acquittal == NULL || trials->is_at_large(trials->context, trial))
        return convict(trial, NULL);
    g_ptr_array_set_size(trial->carriers, 0);
    g_ptr_array_set_size(trial->joined, 0);
    g_autofree char *acquittal = g_steal_pointer(&trial->acquittal);
    const char *name = account_op(trial->account)->name;
    /* The framework's own formulas for gradients do this, and are none of the user's business. */
    if (!g_hash_table_add(trials->acquitted, g_strdup(name)) ||
        (trial->severity == TSP_NOTE && strstr(name, "backward/") != NULL))
        return 0;
    return account_report(trial->account, trial->severity, 0, acquittal) != 0 ? 0 : -1;
}

int
trials_decide(Trials *trials, const TspOp *op)
{
    int status = 0;
    for (Trial *trial; status == 0 && (trial = g_queue_peek_head(&trials->waiting)) != NULL &&
                       (op == NULL || op->id > trial->deadline);) {
        status = decide(trials, trial);
        trial_unref(g_queue_pop_head(&trials->waiting));
    }
    if (op != NULL)
        return status;
    GHashTableIter all;
    g_hash_table_iter_init(&all, trials->scaled);
    for (void *trial; status == 0 && g_hash_table_iter_next(&all, NULL, &trial);)
        status = convict_unchecked(trial);
    return status;
}
