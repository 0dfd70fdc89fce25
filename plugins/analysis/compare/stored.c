#include "plugins/analysis/compare/stored.h"

#include "plugins/analysis/compare/alignment.h"
#include "plugins/analysis/compare/blame.h"
#include "plugins/common/format.h"
#include "plugins/common/table.h"
#include "plugins/common/tensor.h"

#include <inttypes.h>
#include <math.h>

enum {
    MOST_PAIRS_SHOWN = 12,
    MOST_UNPAIRED_LISTED = 10000
};

static const char *const method_names[] = {"name", "map", "stem", "value", "position"};
static const char *const confidences[] = {"high", "high", "high", "medium", "low"};

typedef struct {
    GPtrArray *tensors;  /* Kept, in the order of their source. */
    int64_t exit_status; /* Of a process that failed, or 0. */
} Loaded;

struct Stored {
    const TspHost *host;
    const char *path;
    Loaded references, actuals, trusted;
    GHashTable *baselines; /* An Entry of `baseline_pairing`, by reference. */
    Pairing *baseline_pairing;
    GHashTable *waiting; /* For a running program: references, by key. */
    GHashTable *taken;
    Blame *blame;
    uint64_t guessed, unpaired;
    Table *guesses;
};

static gboolean
is_incidental(const TspTensor *tensor)
{
    return (tensor->op->flags & TSP_OP_INCIDENTAL) || (tensor->flags & TSP_TENSOR_INCIDENTAL);
}

static gboolean
is_left_out(const TspHost *host, const TspTensor *tensor)
{
    return is_incidental(tensor) || tensor_matches(tensor, host->option(host, "ignore"));
}

static void
note_exit(Loaded *loaded, const TspEvent *event)
{
    if (event->type == TSP_EVENT_MEASUREMENT && g_str_equal(event->measurement->name, "exit"))
        loaded->exit_status =
            loaded->exit_status ?: tsp_value_get(&event->measurement->values, "status")->integer;
}

static int
collect(const TspHost *host, void *context, const TspEvent *event)
{
    Loaded *loaded = context;
    note_exit(loaded, event);
    if (event->type != TSP_EVENT_TENSOR || is_left_out(host, event->tensor))
        return 0;
    const TspTensor *kept = host->keep(host, event->tensor, TSP_KEEP_VALUES);
    if (kept == NULL)
        return host->fail(host, "too much of the reference would have to stay in memory");
    g_ptr_array_add(loaded->tensors, (void *)kept);
    return 0;
}

static int
load(const TspHost *host, const TspValue *source, Loaded *loaded)
{
    TspCursor *cursor = host->cursor_open(host, source);
    int status = cursor != NULL ? 1 : -1;
    while (status > 0)
        status = host->cursor_next(cursor, collect, loaded);
    host->cursor_close(cursor);
    return status;
}

static int
load_baseline(Stored *stored, const TspValue *source)
{
    const TspHost *host = stored->host;
    if (load(host, source, &stored->trusted) < 0 ||
        (stored->baseline_pairing =
             pairing_new(host, stored->references.tensors, stored->trusted.tensors)) == NULL)
        return -1;
    const Side *side = &stored->baseline_pairing->reference;
    for (guint i = 0; i < side->count; i++) {
        const Entry *entry = &side->entries[i];
        if (entry->partner != NULL && entry->method != PAIRED_BY_POSITION)
            g_hash_table_insert(stored->baselines, (void *)entry->tensor, entry->partner);
    }
    if (g_hash_table_size(stored->baselines) == 0)
        return host->fail(host, "no tensor of the baseline %s has a partner in the reference",
                          tsp_value_get(source, "path")->text);
    return 0;
}

Stored *
stored_new(const TspHost *host, const TspValue *reference)
{
    Stored *stored = g_new(Stored, 1);
    *stored = (Stored){
        .host = host,
        .path = tsp_value_get(reference, "path")->text,
        .references.tensors = g_ptr_array_new_with_free_func((GDestroyNotify)host->release),
        .actuals.tensors = g_ptr_array_new_with_free_func((GDestroyNotify)host->release),
        .trusted.tensors = g_ptr_array_new_with_free_func((GDestroyNotify)host->release),
        .baselines = g_hash_table_new(NULL, NULL),
        .taken = g_hash_table_new(NULL, NULL),
        .blame = blame_new(host),
        .guesses = table_new("llll")};
    host->want(host, TSP_WANT_UNTYPED);
    const TspValue *baseline = host->option(host, "baseline");
    if (load(host, reference, &stored->references) < 0 ||
        (baseline->type != TSP_VALUE_NONE && load_baseline(stored, baseline) < 0))
        g_clear_pointer(&stored, stored_free);
    return stored;
}

void
stored_free(Stored *stored)
{
    blame_free(stored->blame);
    table_free(stored->guesses);
    g_clear_pointer(&stored->waiting, g_hash_table_unref);
    g_clear_pointer(&stored->baseline_pairing, pairing_free);
    g_hash_table_unref(stored->taken);
    g_hash_table_unref(stored->baselines);
    g_ptr_array_unref(stored->references.tensors);
    g_ptr_array_unref(stored->actuals.tensors);
    g_ptr_array_unref(stored->trusted.tensors);
    g_free(stored);
}

static void
list_pair(Stored *stored, const Match *match, double error)
{
    g_autofree char *label = pairing_label(match->actual),
                    *partner = pairing_label(match->reference);
    const TspValue items[] = {
        TSP_TEXT("op", match->actual->op->name),
        TSP_TEXT("tensor", match->actual->name),
        TSP_INT("call", match->actual->op->call),
        TSP_INT("step", match->actual->op->step),
        TSP_INT("rank", match->actual->op->rank),
        TSP_TEXT("reference_op", match->reference->op->name),
        TSP_TEXT("reference", match->reference->name),
        TSP_TEXT("by", method_names[match->method]),
        TSP_TEXT("confidence", confidences[match->method]),
        isnan(error) ? (TspValue)TSP_NONE("relative_l2") : (TspValue)TSP_REAL("relative_l2", error),
    };
    stored->host->row(stored->host, "pairs", &(TspValue)TSP_MAP(NULL, items, G_N_ELEMENTS(items)));
    if (match->method <= PAIRED_BY_MAP || stored->guessed++ >= MOST_PAIRS_SHOWN)
        return;
    g_autofree char *how = g_strdup_printf("by %s, %s confidence", method_names[match->method],
                                           confidences[match->method]);
    const char *const cells[] = {label, "with", partner, how};
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
        table_add(stored->guesses, cells[i]);
}

/* NULL where it has none in the layout of `aligned`. */
static const TspTensor *
baseline_for(const Stored *stored, const TspTensor *reference, const TspValue *rule,
             const TspTensor *aligned, GPtrArray *views)
{
    const TspHost *host = stored->host;
    const Entry *entry = g_hash_table_lookup(stored->baselines, reference);
    if (entry == NULL)
        return NULL;
    const TspTensor *baseline = entry->tensor;
    /* It has the reference's layout, or else that of the run which the rule is for. */
    const TspValue as_reference[] = {{"permute", .items = tsp_value_get(rule, "ref_permute")->items,
                                      tsp_value_get(rule, "ref_permute")->count},
                                     TSP_TEXT("slice", tsp_value_get(rule, "ref_slice")->text)};
    gboolean is_like_reference =
        shapes_agree(&baseline->view, &reference->view) &&
        (entry->rule == NULL || g_str_equal(baseline->op->name, reference->op->name));
    int status = alignment_apply(
        host, is_like_reference ? &(TspValue)TSP_MAP(NULL, as_reference, 2) : entry->rule,
        &reference, &baseline, views);
    return status > 0 && baseline->view.dtype != TSP_OPAQUE &&
                   shapes_agree(&baseline->view, &aligned->view)
               ? baseline
               : NULL;
}

static int
judge(Stored *stored, Match match, const TspValue *rule)
{
    const TspHost *host = stored->host;
    const TspTensor *reference = match.reference, *actual = match.actual;
    g_autoptr(GPtrArray) views = g_ptr_array_new_with_free_func((GDestroyNotify)host->release);
    int status = alignment_apply(host, rule, &match.reference, &match.actual, views);
    if (status == 0 && rule != NULL)
        host->skip(host, actual);
    if (status <= 0)
        return status;
    match.baseline = baseline_for(stored, reference, rule, match.reference, views);
    double error = NAN;
    status = blame_see(stored->blame, &match, &error);
    list_pair(stored, &match, error);
    return status;
}

static const TspTensor *
take_namesake(Stored *stored, const TspTensor *tensor)
{
    if (stored->waiting == NULL) {
        stored->waiting = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        for (guint i = stored->references.tensors->len; i-- > 0;)
            g_hash_table_insert(stored->waiting,
                                pairing_exact_key(stored->references.tensors->pdata[i]),
                                stored->references.tensors->pdata[i]);
    }
    g_autofree char *key = pairing_exact_key(tensor);
    void *reference = g_hash_table_lookup(stored->waiting, key);
    return reference != NULL && g_hash_table_add(stored->taken, reference) ? reference : NULL;
}

static int
see_tensor(Stored *stored, const TspTensor *tensor)
{
    const TspHost *host = stored->host;
    if (is_left_out(host, tensor)) {
        if (is_incidental(tensor))
            host->notice(host, "casts, copies, allocations and saved statistics are not compared, "
                               "since runs differ in them; a fault there shows in a later tensor");
        host->skip(host, tensor);
        return 0;
    }
    /* A running program's values are compared while they are there. All else waits for the end. */
    gboolean is_captured = tensor->view.data != NULL && (tensor->op->flags & TSP_OP_AMONG_UNSEEN);
    gboolean is_running = is_captured || (tensor->view.data != NULL && tensor->op->launch != NULL);
    const TspTensor *reference =
        is_running && host->option(host, "map")->count == 0 ? take_namesake(stored, tensor) : NULL;
    if (reference != NULL)
        return judge(stored, (Match){reference, tensor, .op = tensor->op}, NULL);

    const TspTensor *kept = is_captured ? NULL : host->keep(host, tensor, TSP_KEEP_VALUES);
    if (kept == NULL && tensor_has_values(tensor))
        host->summary(host, tensor, TSP_SUMMARY_SKETCH);
    g_ptr_array_add(stored->actuals.tensors,
                    (void *)(kept ?: host->keep(host, tensor, TSP_KEEP_SUMMARY)));
    return 0;
}

int
stored_event(Stored *stored, const TspEvent *event)
{
    note_exit(&stored->actuals, event);
    return event->type == TSP_EVENT_TENSOR ? see_tensor(stored, event->tensor) : 0;
}

/* A status alone may mean anything, but with the other side's tensors missing it broke off. */
static int
report_early_end(const TspHost *host, const Loaded *loaded, const char *whose, const Side *other)
{
    uint64_t missing = 0;
    for (guint i = 0; i < other->count; i++)
        missing += other->entries[i].partner == NULL;
    if (loaded->exit_status == 0 || missing == 0)
        return 0;
    g_autofree char *message =
        g_strdup_printf("%s exited with status %" PRId64 ", and lacks %s that the other side has",
                        whose, loaded->exit_status, format_count(missing, "tensor").text);
    TspFinding finding = {.kind = "incomplete", .severity = TSP_WARNING, .message = message};
    return host->report(host, &finding) != 0 ? 0 : -1;
}

static int
report_unpaired(Stored *stored, const Side *side, gboolean is_reference)
{
    const TspHost *host = stored->host;
    for (guint i = 0; i < side->count; i++) {
        const TspTensor *tensor = side->entries[i].tensor;
        if (side->entries[i].partner != NULL)
            continue;
        host->skip(host, tensor);
        if (stored->unpaired++ >= MOST_UNPAIRED_LISTED) {
            host->notice(host, "only the first %d tensors with no partner are listed",
                         MOST_UNPAIRED_LISTED);
            continue;
        }
        g_autofree char *name = tensor_element_name(tensor, -1);
        g_autofree char *message = g_strdup_printf("%s is %s the reference, so it was not compared",
                                                   name, is_reference ? "only in" : "not in");
        const TspValue where = TSP_TEXT("only_in", is_reference ? "reference" : "new");
        TspFinding finding = {
            .kind = "unpaired",
            .severity = host->option(host, "require_paired")->integer ? TSP_ERROR : TSP_WARNING,
            .message = message,
            .details = TSP_MAP(NULL, &where, 1)};
        if (tensor_report(host, tensor, -1, finding) == 0)
            return -1;
    }
    return 0;
}

static int
judge_all(Stored *stored, const Pairing *pairing)
{
    gboolean reference_leads =
        pairing_order_of(&pairing->reference) > pairing_order_of(&pairing->actual);
    const Side *side = reference_leads ? &pairing->reference : &pairing->actual;
    for (guint i = 0; i < side->count; i++) {
        const Entry *entry = &side->entries[i];
        if (entry->partner == NULL)
            continue;
        Match match = {reference_leads ? entry->tensor : entry->partner->tensor,
                       reference_leads ? entry->partner->tensor : entry->tensor,
                       .op = entry->tensor->op, .method = entry->method,
                       .is_alone = stored->references.tensors->len == 1};
        const TspOp *own = match.actual->op, *other = match.reference->op;
        if (own->step != other->step || own->rank != other->rank)
            stored->host->notice(stored->host,
                                 "step %" PRId64 " of rank %" PRId64
                                 " is compared with the reference's step %" PRId64
                                 " of rank %" PRId64,
                                 own->step, own->rank, other->step, other->rank);
        if (judge(stored, match, entry->rule) < 0)
            return -1;
    }
    return 0;
}

int
stored_finish(Stored *stored)
{
    const TspHost *host = stored->host;
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    for (guint i = 0; i < stored->references.tensors->len; i++) {
        if (!g_hash_table_contains(stored->taken, stored->references.tensors->pdata[i]))
            g_ptr_array_add(left, stored->references.tensors->pdata[i]);
    }
    g_autoptr(Pairing) pairing = pairing_new(host, left, stored->actuals.tensors);
    if (pairing == NULL || judge_all(stored, pairing) < 0 ||
        report_early_end(host, &stored->actuals, "the program", &pairing->reference) < 0 ||
        report_early_end(host, &stored->references, "the reference", &pairing->actual) < 0 ||
        report_unpaired(stored, &pairing->actual, FALSE) < 0 ||
        report_unpaired(stored, &pairing->reference, TRUE) < 0)
        return -1;
    g_autofree char *guesses = table_format(stored->guesses, "  ");
    if (stored->guessed > 0)
        host->print(host, "%s had no namesake, and %s paired:\n%s",
                    format_count(stored->guessed, "tensor").text,
                    stored->guessed > 1 ? "were" : "was", guesses);
    if (stored->guessed > MOST_PAIRS_SHOWN)
        host->print(host, "  and more; --json lists all pairs\n");
    return blame_finish(stored->blame, stored->path);
}
