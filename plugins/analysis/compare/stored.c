#include "plugins/analysis/compare/stored.h"

#include "plugins/analysis/compare/tolerance.h"
#include "plugins/analysis/compare/verdict.h"
#include "plugins/common/format.h"
#include "plugins/common/tensor.h"

#include <inttypes.h>

struct Stored {
    const TspHost *host;
    const char *path;
    GPtrArray *references; /* In their own order. */
    GHashTable *waiting;   /* Those with no partner yet, by key. */
    GPtrArray *unpaired;   /* Of the source. */
    uint64_t seen, compared, failed;
    double worst;
};

static char *
key_of(const TspTensor *tensor)
{
    const TspOp *op = tensor->op;
    return g_strdup_printf("%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %d %d %zu %s%s",
                           op->rank, op->graph, op->step, op->call, tensor->direction, tensor->slot,
                           strlen(op->name), op->name, tensor->name);
}

static int
index_reference(const TspHost *host, void *state, const TspEvent *event)
{
    Stored *stored = state;
    if (event->type != TSP_EVENT_TENSOR ||
        tensor_matches(event->tensor, host->option(host, "ignore")))
        return 0;
    const TspTensor *kept = host->keep(host, event->tensor, TRUE);
    if (kept == NULL)
        return host->fail(host, "%s: too much of the reference would have to stay in memory",
                          stored->path);
    g_ptr_array_add(stored->references, (void *)kept);
    g_hash_table_insert(stored->waiting, key_of(kept), (void *)kept);
    return 0;
}

Stored *
stored_new(const TspHost *host, const TspValue *reference)
{
    Stored *stored = g_new(Stored, 1);
    *stored = (Stored){.host = host,
                       .path = tsp_value_get(reference, "path")->text,
                       .references = g_ptr_array_new_with_free_func((GDestroyNotify)host->release),
                       .waiting = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       .unpaired = g_ptr_array_new_with_free_func((GDestroyNotify)host->release)};
    host->want(host, TSP_WANT_UNTYPED);
    TspCursor *cursor = host->cursor_open(host, reference);
    int status = cursor != NULL ? 1 : -1;
    while (status > 0)
        status = host->cursor_next(cursor, index_reference, stored);
    host->cursor_close(cursor);
    if (status < 0)
        g_clear_pointer(&stored, stored_free);
    return stored;
}

void
stored_free(Stored *stored)
{
    g_hash_table_unref(stored->waiting);
    g_ptr_array_unref(stored->references);
    g_ptr_array_unref(stored->unpaired);
    g_free(stored);
}

/* Dimensions of 1 do not count: a batch of one is the same tensor. */
static gboolean
shapes_agree(const TspView *a, const TspView *b)
{
    for (int32_t i = 0, j = 0;; i++, j++) {
        while (i < a->ndim && a->shape[i] == 1)
            i++;
        while (j < b->ndim && b->shape[j] == 1)
            j++;
        if (i == a->ndim || j == b->ndim)
            return i == a->ndim && j == b->ndim;
        if (a->shape[i] != b->shape[j])
            return FALSE;
    }
}

/* Agreement is what was asked about, but agreeing on NaN should not pass in silence. */
static int
mention_shared_nan(const Pair *pair)
{
    g_autofree char *name = tensor_element_name(pair->actual, -1);
    g_autofree char *message =
        g_strdup_printf("%s and its reference are both NaN in %s", name,
                        format_count(pair->comparison.both_nan, "element").text);
    TspFinding finding = {.kind = "nonfinite", .severity = TSP_WARNING, .message = message};
    return tensor_report(pair->host, pair->actual, -1, finding) != 0 ? 0 : -1;
}

static int
judge_values(Stored *stored, const TspTensor *reference, const TspTensor *actual)
{
    const TspHost *host = stored->host;
    Pair pair = {.host = host, .reference = reference, .actual = actual};
    /* A source has reported that one already, and its real type is unknown. */
    gboolean is_damaged = g_strcmp0(reference->dtype_name, "unreadable") == 0 ||
                          g_strcmp0(actual->dtype_name, "unreadable") == 0;
    if (!is_damaged &&
        (reference->view.dtype == TSP_OPAQUE) != (actual->view.dtype == TSP_OPAQUE)) {
        stored->compared++;
        stored->failed++;
        return verdict_types_differ(&pair) != 0 ? 0 : -1;
    }
    if (!tensor_has_values(reference) || !tensor_has_values(actual)) {
        host->notice(host, "%s was not compared: a side has no numbers for it", actual->name);
        host->skip(host, actual);
        return 0;
    }
    tolerance_choose(&pair);
    gboolean comparable = shapes_agree(&reference->view, &actual->view);
    if (comparable && host->compare(host, reference, actual, &pair.tolerance, &pair.comparison) < 0)
        return 0;
    stored->compared++;
    if (comparable && verdict_measure(&pair, "stored") < 0)
        return -1;

    const TspComparison *found = &pair.comparison;
    if (comparable && found->outside == 0 && !tolerance_finds_bias(&pair)) {
        stored->worst = found->relative_l2 > stored->worst ? found->relative_l2 : stored->worst;
        return found->both_nan > 0 ? mention_shared_nan(&pair) : 0;
    }
    stored->failed++;
    int64_t position = found->outside > 0 ? found->first_outside : found->max_abs.position;
    uint64_t id =
        comparable ? verdict_mismatch(&pair, "stored", position, 0) : verdict_shapes_differ(&pair);
    return id != 0 ? 0 : -1;
}

/* Lends a raw file what it lacks. Leaves `*lent` NULL, and reports why, where that does not fit. */
static int
lend_layout(const TspHost *host, const TspTensor *raw, const TspTensor *partner,
            const TspTensor *actual, const TspTensor **lent)
{
    gboolean is_typed = raw->view.dtype != TSP_OPAQUE;
    const TspDtypeInfo *type = host->dtype(is_typed ? raw->view.dtype : partner->view.dtype);
    uint64_t bytes = tsp_view_count(&raw->view) * (is_typed ? type->size : 1);
    uint64_t count = tsp_view_count(&partner->view);
    if (type->size > 0 && bytes % type->size == 0 && bytes / type->size == count) {
        host->notice(host, "raw files are read with the %s of their partners",
                     is_typed ? "shape" : "dtype and shape");
        TspView layout = {NULL, type->dtype, partner->view.ndim, partner->view.shape};
        *lent = host->reinterpret(host, raw, &layout, 0);
        return *lent != NULL ? 0 : -1;
    }

    g_autofree char *name = tensor_element_name(raw, -1);
    g_autofree char *shape = format_index(partner->view.shape, partner->view.ndim);
    g_autofree char *message =
        type->size == 0
            ? g_strdup_printf("%s is raw bytes, and its partner has no dtype to lend; give --dtype",
                              name)
            : g_strdup_printf("%s has %s, but %s in its partner's shape %s needs %" PRIu64
                              "; if it has another type, give --dtype",
                              name, format_count(bytes, "raw byte").text, type->name, shape,
                              count * type->size);
    host->skip(host, actual);
    TspFinding finding = {.kind = "unreadable", .severity = TSP_WARNING, .message = message};
    return tensor_report(host, actual, -1, finding) != 0 ? 0 : -1;
}

static int
judge(Stored *stored, const TspTensor *reference, const TspTensor *actual)
{
    const TspHost *host = stored->host;
    gboolean actual_is_raw = (actual->flags & TSP_TENSOR_SHAPELESS) != 0;
    gboolean reference_is_raw = (reference->flags & TSP_TENSOR_SHAPELESS) != 0;
    if (actual_is_raw == reference_is_raw &&
        (!actual_is_raw || (tensor_has_values(actual) && tensor_has_values(reference))))
        return judge_values(stored, reference, actual);

    gboolean actual_borrows = actual_is_raw && !(reference_is_raw && tensor_has_values(actual));
    const TspTensor *lent = NULL;
    int status = lend_layout(host, actual_borrows ? actual : reference,
                             actual_borrows ? reference : actual, actual, &lent);
    if (lent != NULL)
        status =
            judge_values(stored, actual_borrows ? reference : lent, actual_borrows ? lent : actual);
    host->release(lent);
    return status;
}

int
stored_see(Stored *stored, const TspTensor *tensor)
{
    const TspHost *host = stored->host;
    if (tensor_matches(tensor, host->option(host, "ignore"))) {
        host->skip(host, tensor);
        return 0;
    }
    stored->seen++;
    g_autofree char *key = key_of(tensor);
    const TspTensor *reference = g_hash_table_lookup(stored->waiting, key);
    if (reference != NULL) {
        g_hash_table_remove(stored->waiting, key);
        return judge(stored, reference, tensor);
    }
    /* Only the first can turn out to be alone in its file, and need its values later. */
    const TspTensor *kept = stored->seen == 1 ? host->keep(host, tensor, TRUE) : NULL;
    g_ptr_array_add(stored->unpaired,
                    (void *)(kept != NULL ? kept : host->keep(host, tensor, FALSE)));
    return 0;
}

static int
report_unpaired(const Stored *stored, const TspTensor *tensor, gboolean is_reference)
{
    const TspHost *host = stored->host;
    host->skip(host, tensor);
    g_autofree char *name = tensor_element_name(tensor, -1);
    g_autofree char *message = g_strdup_printf("%s is %s the reference, so it was not compared",
                                               name, is_reference ? "only in" : "not in");
    const TspValue side = TSP_TEXT("side", is_reference ? "reference" : "source");
    TspFinding finding = {.kind = "unpaired",
                          .severity = host->option(host, "require_paired")->integer ? TSP_ERROR
                                                                                    : TSP_WARNING,
                          .message = message,
                          .details = TSP_MAP(NULL, &side, 1)};
    return tensor_report(host, tensor, -1, finding) != 0 ? 0 : -1;
}

static gboolean
is_alone_in_file(const GPtrArray *tensors)
{
    return tensors->len == 1 &&
           !(((const TspTensor *)tensors->pdata[0])->op->flags & TSP_OP_UNORDERED);
}

static int
settle_unpaired(Stored *stored)
{
    if (stored->seen == 1 && is_alone_in_file(stored->unpaired) &&
        is_alone_in_file(stored->references))
        return judge(stored, stored->references->pdata[0], stored->unpaired->pdata[0]);

    for (guint i = 0; i < stored->unpaired->len; i++) {
        if (report_unpaired(stored, stored->unpaired->pdata[i], FALSE) < 0)
            return -1;
    }
    for (guint i = 0; i < stored->references->len; i++) {
        g_autofree char *key = key_of(stored->references->pdata[i]);
        if (g_hash_table_contains(stored->waiting, key) &&
            report_unpaired(stored, stored->references->pdata[i], TRUE) < 0)
            return -1;
    }
    return 0;
}

int
stored_finish(Stored *stored)
{
    const TspHost *host = stored->host;
    if (settle_unpaired(stored) < 0)
        return -1;
    if (stored->compared == 0)
        return host->fail(host, "nothing was compared: no tensor has a readable partner in %s",
                          stored->path);
    if (stored->failed == 0)
        host->print(host, "compared %s with the reference; the largest relative L2 error is %s\n",
                    format_count(stored->compared, "tensor").text,
                    format_digits(stored->worst, 2).text);
    return 0;
}
