#include "plugins/analysis/html/ledger.h"

#include <math.h>

enum {
    TENSORS_AN_OP = 3, /* What an ordinary op has. */
    FEWEST_STEPS = 4,  /* With fewer, single ops are left out instead of whole steps. */
    MOST_PRODUCERS = 1 << 20,
    MOST_TOTALS = 1 << 18
};

typedef struct {
    uint64_t memory_id, version, view_id, op, count;
    int32_t slot;
    double min, max;
} Producer;

static void
total_free(TimeTotal *total)
{
    g_ref_string_release(total->name);
    g_free(total);
}

Ledger *
ledger_new(guint most_ops, gboolean is_verbatim)
{
    Ledger ledger = {.ops = g_ptr_array_new(),
                     .totals = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)total_free),
                     .producers = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
                     .most_ops = most_ops,
                     .is_verbatim = is_verbatim,
                     .size_limit = most_ops * (1 + TENSORS_AN_OP)};
    return g_memdup2(&ledger, sizeof ledger);
}

void
ledger_free(Ledger *ledger)
{
    for (guint i = 0; i < ledger->ops->len; i++)
        op_entry_free(ledger->ops->pdata[i]);
    g_ptr_array_unref(ledger->ops);
    g_hash_table_unref(ledger->totals);
    g_hash_table_unref(ledger->producers);
    g_free(ledger);
}

/* The place of the first op whose id is not less. */
static guint
place_of(const Ledger *ledger, uint64_t id)
{
    OpEntry **ops = (OpEntry **)ledger->ops->pdata;
    guint low = 0, high = ledger->ops->len;
    if (high > 0 && ops[high - 1]->id == id)
        return high - 1;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (ops[middle]->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static OpEntry *
find_id(const Ledger *ledger, uint64_t id)
{
    guint place = place_of(ledger, id);
    OpEntry *entry = place < ledger->ops->len ? ledger->ops->pdata[place] : NULL;
    return entry != NULL && entry->id == id ? entry : NULL;
}

OpEntry *
ledger_find(const Ledger *ledger, const TspOp *op)
{
    OpEntry *entry = op != NULL ? find_id(ledger, op->id) : NULL;
    /* A reference numbers its ops too. A very long name is known by its start. */
    return entry != NULL && entry->step == op->step && entry->call == op->call &&
                   strncmp(entry->name, op->name, 4096) == 0
               ? entry
               : NULL;
}

void
ledger_begin(Ledger *ledger, const TspOp *op)
{
    g_ptr_array_add(ledger->ops, op_entry_new(op, ledger->is_verbatim));
    ledger->op_count++;
    ledger->size += 1 + TENSORS_AN_OP;
}

static TimeTotal *
find_total(Ledger *ledger, char *name)
{
    TimeTotal *total = g_hash_table_lookup(ledger->totals, name);
    g_autoptr(GRefString) others = NULL;
    /* Names with a step in them would otherwise grow this without end. */
    if (total == NULL && g_hash_table_size(ledger->totals) >= MOST_TOTALS) {
        name = others = g_ref_string_new_intern("(other names)");
        total = g_hash_table_lookup(ledger->totals, name);
    }
    if (total == NULL) {
        total = g_new0(TimeTotal, 1);
        total->name = g_ref_string_acquire(name);
        g_hash_table_insert(ledger->totals, name, total);
    }
    return total;
}

void
ledger_end(Ledger *ledger, const TspOp *op)
{
    OpEntry *entry = find_id(ledger, op->id);
    if (entry == NULL)
        return;
    op_entry_complete(entry, op);
    if (entry->duration < 0)
        return;
    OpEntry *parent = op->parent != 0 ? find_id(ledger, op->parent) : NULL;
    if (parent != NULL)
        parent->inner_duration += MIN(entry->duration, INT64_MAX - parent->inner_duration);

    TimeTotal *total = find_total(ledger, entry->name);
    double own = (double)MAX(entry->duration - entry->inner_duration, 0);
    total->calls++;
    total->total += own;
    total->longest = MAX(total->longest, own);
}

static gboolean
has_range_of(const Producer *producer, const TensorEntry *entry)
{
    return isnan(producer->min) || isnan(entry->min) ||
           (producer->min == entry->min && producer->max == entry->max);
}

static void
note_producer(Ledger *ledger, const OpEntry *op, const TspTensor *tensor, const TensorEntry *entry)
{
    Producer *known = g_hash_table_lookup(ledger->producers, &tensor->memory_id);
    /* An op that only hands on what an op within it made is not the producer. */
    if (known != NULL && known->op > op->id && known->version == tensor->version &&
        has_range_of(known, entry))
        return;
    if (known == NULL && g_hash_table_size(ledger->producers) >= MOST_PRODUCERS)
        g_hash_table_remove_all(ledger->producers);
    Producer *producer = known ?: g_new(Producer, 1);
    *producer = (Producer){
        tensor->memory_id, tensor->version, tensor->view_id, op->id, tsp_view_count(&tensor->view),
        tensor->slot,      entry->min,      entry->max};
    if (known == NULL)
        g_hash_table_insert(ledger->producers, &producer->memory_id, producer);
}

static const TensorEntry *
link_input(const Ledger *ledger, const TspTensor *tensor, TensorEntry *entry)
{
    const Producer *producer = g_hash_table_lookup(ledger->producers, &tensor->memory_id);
    if (producer == NULL || producer->version != tensor->version)
        return NULL;
    /* Without versions, only the values tell that the memory was written or reused since. */
    gboolean is_whole =
        producer->view_id == tensor->view_id && producer->count == tsp_view_count(&tensor->view);
    if (is_whole && !has_range_of(producer, entry))
        return NULL;
    entry->producer = producer->op;
    entry->producer_slot = producer->slot;

    const OpEntry *op = is_whole && entry->has_values ? find_id(ledger, producer->op) : NULL;
    const TensorEntry *output = op != NULL ? op_entry_output(op, producer->slot) : NULL;
    return output != NULL && tensor->version != 0 && output->shape == entry->shape ? output : NULL;
}

TensorEntry *
ledger_add_tensor(Ledger *ledger, const TspHost *host, OpEntry *op, const TspTensor *tensor,
                  const TensorEntry **same)
{
    TensorEntry *entry = op_entry_add_tensor(op, host, tensor);
    ledger->size += op->tensors->len > TENSORS_AN_OP;
    *same = NULL;
    if (tensor->memory_id != 0 && tensor->direction == TSP_OUTPUT)
        note_producer(ledger, op, tensor, entry);
    else if (tensor->memory_id != 0)
        *same = link_input(ledger, tensor, entry);
    return entry;
}

OpEntry *
ledger_restore(Ledger *ledger, const TspOp *op)
{
    guint place = place_of(ledger, op->id);
    OpEntry *before = place > 0 ? ledger->ops->pdata[place - 1] : NULL;
    if (before == NULL || before->omitted == 0 || find_id(ledger, op->id) != NULL)
        return NULL;
    OpEntry *entry = op_entry_new(op, ledger->is_verbatim);
    op_entry_complete(entry, op);
    g_ptr_array_insert(ledger->ops, (int)place, entry);
    before->omitted--;
    ledger->omitted--;
    return entry;
}

void
ledger_flag(Ledger *ledger, OpEntry *op, gboolean is_error)
{
    guint share = MAX(ledger->most_ops / 16, 1);
    if (is_error && ledger->kept[TRUE] == 0) {
        guint place = place_of(ledger, op->id);
        for (guint i = place - MIN(place, share); i < place; i++)
            ((OpEntry *)ledger->ops->pdata[i])->is_kept = TRUE;
    }
    op->has_findings = TRUE;
    op->has_errors |= is_error;
    if (!op->is_kept && ledger->kept[is_error] < 2 * share) {
        op->is_kept = TRUE;
        ledger->kept[is_error]++;
    }
}

gboolean
ledger_is_full(const Ledger *ledger)
{
    return ledger->size >= ledger->size_limit;
}

static int
compare_steps(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

static gboolean
can_omit(const OpEntry *op)
{
    return !op->is_kept && !op->is_open;
}

/* The steps of the ops before `end` that can be left out, in order and each once. */
static GArray *
list_steps(const Ledger *ledger, guint end)
{
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 1; i < end; i++) {
        OpEntry *op = ledger->ops->pdata[i];
        if (can_omit(op) && g_hash_table_add(seen, &op->step))
            g_array_append_val(steps, op->step);
    }
    g_array_sort(steps, compare_steps);
    return steps;
}

/* Leaves out every second step, or else every second op. The latest ops stay. */
static void
halve(Ledger *ledger, gboolean by_step)
{
    OpEntry **ops = (OpEntry **)ledger->ops->pdata;
    guint count = ledger->ops->len, recent = count - count / 8, length = 0, candidates = 0;
    g_autoptr(GArray) steps = by_step ? list_steps(ledger, recent) : NULL;
    ledger->size = 0;
    for (guint i = 0; i < count; i++) {
        gboolean is_candidate = i > 0 && i < recent && can_omit(ops[i]);
        guint turn = candidates += is_candidate;
        if (is_candidate && steps != NULL && steps->len >= FEWEST_STEPS)
            g_array_binary_search(steps, &ops[i]->step, compare_steps, &turn);
        if (is_candidate && turn % 2 == 1) {
            op_entry_absorb(ops[length - 1], ops[i]);
            op_entry_free(ops[i]);
            ledger->omitted++;
        } else {
            ledger->size += 1 + MAX(ops[i]->tensors->len, TENSORS_AN_OP);
            ops[length++] = ops[i];
        }
    }
    g_ptr_array_set_size(ledger->ops, (int)length);
}

void
ledger_thin(Ledger *ledger)
{
    guint limit = ledger->most_ops * (1 + TENSORS_AN_OP);
    halve(ledger, TRUE);
    /* One step may be much longer than the others. */
    if (ledger->size > limit - limit / 8)
        halve(ledger, FALSE);
    ledger->size_limit = MAX(limit, ledger->size + ledger->size / 8);
}
