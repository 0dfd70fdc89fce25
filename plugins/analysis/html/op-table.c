#include "plugins/analysis/html/op-table.h"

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

OpTable *
op_table_new(guint most_ops, gboolean is_verbatim)
{
    OpTable op_table = {
        .ops = g_ptr_array_new(),
        .totals = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)total_free),
        .producers = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .most_ops = most_ops,
        .is_verbatim = is_verbatim,
        .size_limit = most_ops * (1 + TENSORS_AN_OP)};
    return g_memdup2(&op_table, sizeof op_table);
}

void
op_table_free(OpTable *op_table)
{
    for (guint i = 0; i < op_table->ops->len; i++)
        op_entry_free(op_table->ops->pdata[i]);
    g_ptr_array_unref(op_table->ops);
    g_hash_table_unref(op_table->totals);
    g_hash_table_unref(op_table->producers);
    g_free(op_table);
}

/* The place of the first op whose id is not less. */
static guint
place_of(const OpTable *op_table, uint64_t id)
{
    OpEntry **ops = (OpEntry **)op_table->ops->pdata;
    guint low = 0, high = op_table->ops->len;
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
find_id(const OpTable *op_table, uint64_t id)
{
    guint place = place_of(op_table, id);
    OpEntry *entry = place < op_table->ops->len ? op_table->ops->pdata[place] : NULL;
    return entry != NULL && entry->id == id ? entry : NULL;
}

OpEntry *
op_table_find(const OpTable *op_table, const TspOp *op)
{
    OpEntry *entry = op != NULL ? find_id(op_table, op->id) : NULL;
    /* A reference numbers its ops too. A very long name is known by its start. */
    return entry != NULL && entry->step == op->step && entry->call == op->call &&
                   strncmp(entry->name, op->name, 4096) == 0
               ? entry
               : NULL;
}

void
op_table_begin(OpTable *op_table, const TspOp *op)
{
    g_ptr_array_add(op_table->ops, op_entry_new(op, op_table->is_verbatim));
    op_table->op_count++;
    op_table->size += 1 + TENSORS_AN_OP;
}

static TimeTotal *
find_total(OpTable *op_table, char *name)
{
    TimeTotal *total = g_hash_table_lookup(op_table->totals, name);
    g_autoptr(GRefString) others = NULL;
    /* Names with a step in them would otherwise grow this without end. */
    if (total == NULL && g_hash_table_size(op_table->totals) >= MOST_TOTALS) {
        name = others = g_ref_string_new_intern("(other names)");
        total = g_hash_table_lookup(op_table->totals, name);
    }
    if (total == NULL) {
        total = g_new0(TimeTotal, 1);
        total->name = g_ref_string_acquire(name);
        g_hash_table_insert(op_table->totals, name, total);
    }
    return total;
}

void
op_table_end(OpTable *op_table, const TspOp *op)
{
    OpEntry *entry = find_id(op_table, op->id);
    if (entry == NULL)
        return;
    op_entry_complete(entry, op);
    if (entry->duration < 0)
        return;
    OpEntry *parent = op->parent != 0 ? find_id(op_table, op->parent) : NULL;
    if (parent != NULL)
        parent->inner_duration += MIN(entry->duration, INT64_MAX - parent->inner_duration);

    TimeTotal *total = find_total(op_table, entry->name);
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
note_producer(OpTable *op_table, const OpEntry *op, const TspTensor *tensor,
              const TensorEntry *entry)
{
    Producer *known = g_hash_table_lookup(op_table->producers, &tensor->memory_id);
    /* An op that only hands on what an op within it made is not the producer. */
    if (known != NULL && known->op > op->id && known->version == tensor->version &&
        has_range_of(known, entry))
        return;
    if (known == NULL && g_hash_table_size(op_table->producers) >= MOST_PRODUCERS)
        g_hash_table_remove_all(op_table->producers);
    Producer *producer = known ?: g_new(Producer, 1);
    *producer = (Producer){
        tensor->memory_id, tensor->version, tensor->view_id, op->id, tsp_view_count(&tensor->view),
        tensor->slot,      entry->min,      entry->max};
    if (known == NULL)
        g_hash_table_insert(op_table->producers, &producer->memory_id, producer);
}

static const TensorEntry *
link_input(const OpTable *op_table, const TspTensor *tensor, TensorEntry *entry)
{
    const Producer *producer = g_hash_table_lookup(op_table->producers, &tensor->memory_id);
    if (producer == NULL || producer->version != tensor->version)
        return NULL;
    /* Without versions, only the values tell that the memory was written or reused since. */
    gboolean is_whole =
        producer->view_id == tensor->view_id && producer->count == tsp_view_count(&tensor->view);
    if (is_whole && !has_range_of(producer, entry))
        return NULL;
    entry->producer = producer->op;
    entry->producer_slot = producer->slot;

    const OpEntry *op = is_whole && entry->has_values ? find_id(op_table, producer->op) : NULL;
    const TensorEntry *output = op != NULL ? op_entry_output(op, producer->slot) : NULL;
    return output != NULL && tensor->version != 0 && output->shape == entry->shape ? output : NULL;
}

TensorEntry *
op_table_add_tensor(OpTable *op_table, const TspHost *host, OpEntry *op, const TspTensor *tensor,
                    const TensorEntry **same)
{
    TensorEntry *entry = op_entry_add_tensor(op, host, tensor);
    op_table->size += op->tensors->len > TENSORS_AN_OP;
    *same = NULL;
    if (tensor->memory_id != 0 && tensor->direction == TSP_OUTPUT)
        note_producer(op_table, op, tensor, entry);
    else if (tensor->memory_id != 0)
        *same = link_input(op_table, tensor, entry);
    return entry;
}

OpEntry *
op_table_restore(OpTable *op_table, const TspOp *op)
{
    guint place = place_of(op_table, op->id);
    OpEntry *before = place > 0 ? op_table->ops->pdata[place - 1] : NULL;
    if (before == NULL || before->omitted == 0 || find_id(op_table, op->id) != NULL)
        return NULL;
    OpEntry *entry = op_entry_new(op, op_table->is_verbatim);
    op_entry_complete(entry, op);
    g_ptr_array_insert(op_table->ops, (int)place, entry);
    before->omitted--;
    op_table->omitted--;
    return entry;
}

void
op_table_flag(OpTable *op_table, OpEntry *op, gboolean is_error)
{
    guint share = MAX(op_table->most_ops / 16, 1);
    if (is_error && op_table->kept[TRUE] == 0) {
        guint place = place_of(op_table, op->id);
        for (guint i = place - MIN(place, share); i < place; i++)
            ((OpEntry *)op_table->ops->pdata[i])->is_kept = TRUE;
    }
    op->has_findings = TRUE;
    op->has_errors |= is_error;
    if (!op->is_kept && op_table->kept[is_error] < 2 * share) {
        op->is_kept = TRUE;
        op_table->kept[is_error]++;
    }
}

gboolean
op_table_is_full(const OpTable *op_table)
{
    return op_table->size >= op_table->size_limit;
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
list_steps(const OpTable *op_table, guint end)
{
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 1; i < end; i++) {
        OpEntry *op = op_table->ops->pdata[i];
        if (can_omit(op) && g_hash_table_add(seen, &op->step))
            g_array_append_val(steps, op->step);
    }
    g_array_sort(steps, compare_steps);
    return steps;
}

/* Leaves out every second step, or else every second op. The latest ops stay. */
static void
halve(OpTable *op_table, gboolean by_step)
{
    OpEntry **ops = (OpEntry **)op_table->ops->pdata;
    guint count = op_table->ops->len, recent = count - count / 8, length = 0, candidates = 0;
    g_autoptr(GArray) steps = by_step ? list_steps(op_table, recent) : NULL;
    op_table->size = 0;
    for (guint i = 0; i < count; i++) {
        gboolean is_candidate = i > 0 && i < recent && can_omit(ops[i]);
        guint turn = candidates += is_candidate;
        if (is_candidate && steps != NULL && steps->len >= FEWEST_STEPS)
            g_array_binary_search(steps, &ops[i]->step, compare_steps, &turn);
        if (is_candidate && turn % 2 == 1) {
            op_entry_absorb(ops[length - 1], ops[i]);
            op_entry_free(ops[i]);
            op_table->omitted++;
        } else {
            op_table->size += 1 + MAX(ops[i]->tensors->len, TENSORS_AN_OP);
            ops[length++] = ops[i];
        }
    }
    g_ptr_array_set_size(op_table->ops, (int)length);
}

void
op_table_thin(OpTable *op_table)
{
    guint limit = op_table->most_ops * (1 + TENSORS_AN_OP);
    halve(op_table, TRUE);
    /* One step may be much longer than the others. */
    if (op_table->size > limit - limit / 8)
        halve(op_table, FALSE);
    op_table->size_limit = MAX(limit, op_table->size + op_table->size / 8);
}
