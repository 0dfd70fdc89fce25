#include "plugins/analysis/origin/holdings.h"

struct Holdings {
    GHashTable *by_memory;
    GHashTable *habits; /* The id of the first op of each name that made an infinity. */
    GHashTable *warned; /* Names of ops, which may well make a mask in every step. */
};

static void
holding_free(Holding *holding)
{
    g_clear_pointer(&holding->account, account_unref);
    trial_unref(holding->trial);
    g_free(holding);
}

Holdings *
holdings_new(void)
{
    Holdings *holdings = g_new(Holdings, 1);
    holdings->by_memory =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)holding_free);
    holdings->habits = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    holdings->warned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return holdings;
}

void
holdings_free(Holdings *holdings)
{
    g_hash_table_unref(holdings->by_memory);
    g_hash_table_unref(holdings->habits);
    g_hash_table_unref(holdings->warned);
    g_free(holdings);
}

Holding *
holdings_at(const Holdings *holdings, uint64_t memory_id)
{
    return g_hash_table_size(holdings->by_memory) > 0
               ? g_hash_table_lookup(holdings->by_memory, &memory_id)
               : NULL;
}

Holding *
holdings_find(const Holdings *holdings, const TspTensor *tensor)
{
    Holding *holding = tensor->memory_id != 0 ? holdings_at(holdings, tensor->memory_id) : NULL;
    return holding != NULL && holding->version == tensor->version ? holding : NULL;
}

Holding *
holdings_add(Holdings *holdings, const TspTensor *tensor, Account *account)
{
    const TspOp *op = account != NULL ? account_op(account) : NULL;
    if (op != NULL && (op->flags & TSP_OP_AMONG_UNSEEN) &&
        !g_hash_table_contains(holdings->habits, op->name))
        g_hash_table_insert(holdings->habits, g_strdup(op->name), GSIZE_TO_POINTER(op->id));
    Holding *holding = g_new(Holding, 1);
    *holding = (Holding){tensor->memory_id,
                         tensor->version,
                         account_ref(account),
                         .is_eager = (tensor->op->flags & TSP_OP_EAGER) != 0,
                         .is_loose = tensor_is_loose(tensor),
                         .rank = tensor->op->rank};
    g_hash_table_replace(holdings->by_memory, &holding->memory_id, holding);
    return holding;
}

Holding *
holdings_add_trial(Holdings *holdings, const TspTensor *tensor, Trial *trial)
{
    trial_ref(trial);
    Holding *holding = holdings_add(holdings, tensor, NULL);
    holding->trial = trial;
    return holding;
}

void
holdings_patch(Holdings *holdings, const TspTensor *tensor)
{
    Holding *holding = holdings_at(holdings, tensor->memory_id);
    if (holding != NULL) {
        holding->version = tensor->version;
        holding->was_patched = TRUE;
        holding->was_read |= holding->trial != NULL && trial_is_placeholder(holding->trial);
        if (holding->account != NULL)
            account_note_patch(holding->account);
    }
}

gboolean
holdings_have_unread(void *holdings, const Trial *trial)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, ((Holdings *)holdings)->by_memory);
    for (Holding *holding; g_hash_table_iter_next(&all, NULL, (void **)&holding);) {
        if (holding->trial == trial && !holding->was_read)
            return TRUE;
    }
    return FALSE;
}

/* Masks and filtered logits go unread all the time. A loss that is infinite is another matter. */
static int
settle_eager(Holdings *holdings, const Holding *holding)
{
    Account *account = holding->account;
    gboolean is_fill = account_is_fill(account);
    gboolean is_negated = holding->has_positive && !account_has_positive(account);
    TspSeverity severity = TSP_WARNING;
    if (account_role(account) == ROLE_UNWRITTEN)
        return 0;
    if (account_overflowed_unmasked(account) || account_divided_by_zero(account) ||
        (is_negated && (holding->is_total || !is_fill)) ||
        (holding->is_number && holding->stake == STAKE_FAULT && !holding->was_compared))
        severity = TSP_ERROR;
    else if (is_fill || !holding->is_total ||
             !g_hash_table_add(holdings->warned, g_strdup(account_op(account)->name)))
        return 0;
    const char *remark = is_negated ? "it ends up as +Inf in a result" : "it ends up in a result";
    return account_report(account, severity, 0, remark) != 0 ? 0 : -1;
}

gboolean
holdings_is_first(const Holdings *holdings, const Account *account)
{
    uint64_t first =
        GPOINTER_TO_SIZE(g_hash_table_lookup(holdings->habits, account_op(account)->name));
    return first == 0 || first == account_op(account)->id;
}

/* As when a loop ends with the op that filters its logits. */
static gboolean
is_habit(const Holdings *holdings, const Account *account)
{
    return !holdings_is_first(holdings, account) && !account_is_total(account) &&
           !account_overflowed(account);
}

static int
settle(Holdings *holdings, const Holding *holding, gboolean is_last)
{
    Account *account = holding->account;
    if (holding->trial != NULL && !holding->was_read)
        return trial_see_leftover(holding->trial);
    if (account == NULL || holding->was_read || account_role(account) == ROLE_ALLOCATED)
        return 0;
    if (holding->is_eager)
        return settle_eager(holdings, holding);
    TspSeverity severity = TSP_WARNING;
    const char *remark = "it ends up in a result; if that is meant, ignore this op";
    if (account_role(account) == ROLE_UNWRITTEN)
        remark = "nothing was seen to read it";
    else if (holding->is_loose && (!is_last || is_habit(holdings, account)))
        remark = "an attention mask looks like this, and so does an overflow";
    else if (account_has_positive(account) ||
             !(holding->is_expected || account_role(account) == ROLE_INPUT))
        severity = TSP_ERROR;
    if (severity == TSP_ERROR && holding->is_loose)
        remark = "no later tensor absorbs it; if it is a mask, ignore it";

    if (severity == TSP_WARNING && holding->is_loose &&
        !g_hash_table_add(holdings->warned, g_strdup(account_op(account)->name)))
        return 0;
    return account_report(account, severity, 0, remark) != 0 ? 0 : -1;
}

static int
let_go(Holdings *holdings, uint64_t memory_id)
{
    const Holding *holding = holdings_at(holdings, memory_id);
    if (holding == NULL)
        return 0;
    /* A buffer may be filled in several goes. */
    gboolean is_unwritten =
        holding->account != NULL && account_role(holding->account) == ROLE_UNWRITTEN;
    int status = is_unwritten ? 0 : settle(holdings, holding, FALSE);
    g_hash_table_remove(holdings->by_memory, &memory_id);
    return status;
}

int
holdings_overwrite(Holdings *holdings, const TspTensor *tensor)
{
    Holding *holding = holdings_at(holdings, tensor->memory_id);
    /* One part after another may be filled with what is on trial. */
    if (holding != NULL && holding->is_eager && (tensor->flags & TSP_TENSOR_PARTIAL))
        holding->was_read = TRUE;
    if (holding != NULL && holding->trial != NULL && trial_is_placeholder(holding->trial))
        holding->was_read = TRUE;
    return let_go(holdings, tensor->memory_id);
}

int
holdings_release(Holdings *holdings, uint64_t memory_id)
{
    const Holding *holding = holdings_at(holdings, memory_id);
    return holding != NULL && (holding->is_eager || holding->trial != NULL)
               ? let_go(holdings, memory_id)
               : 0;
}

int
holdings_conclude(Holdings *holdings, gboolean (*is_last)(void *, const Holding *), void *context)
{
    /* Errors first, since an account is reported once. */
    for (int wanted = TRUE; wanted >= FALSE; wanted--) {
        GHashTableIter all;
        g_hash_table_iter_init(&all, holdings->by_memory);
        for (void *holding; g_hash_table_iter_next(&all, NULL, &holding);) {
            if (is_last(context, holding) == wanted && settle(holdings, holding, wanted) < 0)
                return -1;
        }
    }
    return 0;
}
