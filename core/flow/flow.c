#include "core/flow/flow.h"

#include "core/error.h"
#include "core/flow/delivery.h"
#include "core/flow/op.h"
#include "core/flow/tensor.h"
#include "core/flow/traits.h"
#include "core/value.h"
#include "lib/base/gap.h"

enum {
    MOST_IDLE_COUNTERS = 1 << 16
};

typedef struct {
    int64_t step, next_call;
} CallCounter;

typedef struct RankCalls {
    int64_t rank, step;
    GHashTable *by_name;
} RankCalls;

static void
rank_calls_free(RankCalls *calls)
{
    g_hash_table_unref(calls->by_name);
    g_free(calls);
}

Flow *
flow_new(Run *run, FlowSink sink, void *context)
{
    Flow *flow = g_new0(Flow, 1);
    flow->run = run;
    flow->sink = sink;
    flow->context = context;
    flow->calls =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)rank_calls_free);
    flow->traits = traits_cache_new();
    flow->open_ops = g_ptr_array_new_with_free_func((GDestroyNotify)op_unref);
    return flow;
}

void
flow_free(Flow *flow)
{
    g_hash_table_unref(flow->calls);
    g_hash_table_unref(flow->traits);
    g_ptr_array_unref(flow->open_ops);
    g_free(flow);
}

static gboolean
pass_on(Flow *flow, const TspEvent *event, GError **error)
{
    if (event->op != NULL && ((const Op *)event->op)->hidden)
        return TRUE;
    gboolean taken = flow->sink != NULL ? flow->sink(flow->context, event, error)
                                        : run_deliver(flow->run, 0, event, error);
    flow->sink_failed |= !taken;
    return taken;
}

gboolean
flow_is_named_event(const TspEvent *event)
{
    switch (event->type) {
    case TSP_EVENT_DEVICE:
        return event->device != NULL && event->device->name != NULL &&
               value_is_map(&event->device->properties);
    case TSP_EVENT_ARTIFACT:
        return event->artifact != NULL && event->artifact->name != NULL &&
               event->artifact->kind != NULL;
    case TSP_EVENT_MEASUREMENT:
        return event->measurement != NULL && event->measurement->name != NULL &&
               value_is_map(&event->measurement->values);
    default:
        return FALSE;
    }
}

static gboolean
matches_any(const TspValue *globs, const char *name)
{
    for (size_t i = 0; name != NULL && i < globs->count; i++) {
        if (g_pattern_match_simple(globs->items[i].text, name))
            return TRUE;
    }
    return FALSE;
}

gboolean
flow_selects(const TspValue *select, const TspOp *op)
{
    const TspValue *steps = tsp_value_get(select, "steps"), *globs = tsp_value_get(select, "ops");
    const TspValue *rank = tsp_value_get(select, "rank"), *graph = tsp_value_get(select, "graph");
    if ((steps->count == 2 &&
         (op->step < steps->items[0].integer || op->step >= steps->items[1].integer)) ||
        (rank->type != TSP_VALUE_NONE && op->rank != rank->integer) ||
        (graph->type != TSP_VALUE_NONE && op->graph != graph->integer))
        return FALSE;

    return globs->count == 0 || matches_any(globs, op->name);
}

static void
count_call(Flow *flow, TspOp *op)
{
    RankCalls *calls = flow->latest_calls;
    if (calls == NULL || calls->rank != op->rank)
        calls = g_hash_table_lookup(flow->calls, &op->rank);
    if (calls == NULL) {
        calls = g_new(RankCalls, 1);
        *calls = (RankCalls){op->rank, op->step,
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
        g_hash_table_insert(flow->calls, &calls->rank, calls);
    }
    /* A program that puts the step into its names would otherwise grow this without end. */
    if (calls->step != op->step && g_hash_table_size(calls->by_name) > MOST_IDLE_COUNTERS)
        g_hash_table_remove_all(calls->by_name);
    calls->step = op->step;
    flow->latest_calls = calls;

    CallCounter *counter = g_hash_table_lookup(calls->by_name, op->name);
    if (counter == NULL) {
        counter = g_new0(CallCounter, 1);
        g_hash_table_insert(calls->by_name, g_strdup(op->name), counter);
    }
    if (op->call == 0 && counter->step == op->step)
        op->call = counter->next_call;
    *counter = (CallCounter){op->step, op->call + (op->call < INT64_MAX)};
}

TspOp *
flow_op_begin(Flow *flow, const TspOp *op, GError **error)
{
    if (op->name == NULL || !value_is_map(&op->attributes)) {
        fail(error, "an op needs a name, and its attributes must be " VALUE_A_MAP);
        return NULL;
    }
    Op *own = op_new(op);
    if (!traits_look_up(flow->traits, &own->public, error)) {
        op_unref(&own->public);
        return NULL;
    }
    g_ptr_array_add(flow->open_ops, own);
    own->public.id = ++flow->op_count;
    own->public.flags |= flow->unordered ? TSP_OP_UNORDERED : 0;
    if (!(op->flags & TSP_OP_COUNTED))
        count_call(flow, &own->public);
    own->hidden = flow->select != NULL && !flow_selects(flow->select, &own->public);
    own->foreign = flow->sink != NULL;
    if (!own->foreign)
        flow->run->position = own->public.id;

    TspEvent event = {.type = TSP_EVENT_OP_BEGIN, .op = &own->public};
    return pass_on(flow, &event, error) ? &own->public : NULL;
}

/* From the end, where the innermost ops are. Returns its place, or -1. */
static int
find_open(const Flow *flow, const TspOp *op, GError **error)
{
    int place = (int)flow->open_ops->len - 1;
    while (place >= 0 && flow->open_ops->pdata[place] != op)
        place--;
    if (place < 0)
        fail(error, "an event names an op that op_begin() did not give, or that has ended");
    return place;
}

gboolean
flow_op_end(Flow *flow, TspOp *op, GError **error)
{
    int place = find_open(flow, op, error);
    if (place < 0)
        return FALSE;
    gboolean passed = pass_on(flow, &(TspEvent){.type = TSP_EVENT_OP_END, .op = op}, error);
    g_ptr_array_remove_index(flow->open_ops, place);
    return passed;
}

gboolean
flow_end_open_ops(Flow *flow, GError **error)
{
    while (flow->open_ops->len > 0) {
        if (!flow_op_end(flow, flow->open_ops->pdata[flow->open_ops->len - 1], error))
            return FALSE;
    }
    return TRUE;
}

static gboolean
emit_tensor(Flow *flow, const TspTensor *original, const TspOp *op, GError **error)
{
    Tensor tensor;
    if (!tensor_init(&tensor, flow->run, original, error))
        return FALSE;
    TspOp *own_op = NULL;
    if (op == NULL &&
        (op = own_op = flow_op_begin(flow, &(TspOp){.name = original->name}, error)) == NULL)
        return FALSE;

    tensor.public.op = op;
    if (flow->sink == NULL && !((const Op *)op)->hidden &&
        !(original->flags & TSP_TENSOR_EXPECTED)) {
        tensor.tally = TALLY_CHECKED;
        flow->run->checked++;
    }
    TspEvent event = {.type = TSP_EVENT_TENSOR, .op = op, .tensor = &tensor.public};
    gboolean passed = pass_on(flow, &event, error);
    if (tensor.tally == TALLY_CHECKED && tsp_view_count(&tensor.public.view) == 0)
        flow->run->checked_empty++;
    tensor_clear(&tensor);
    return passed && (own_op == NULL || flow_op_end(flow, own_op, error));
}

gboolean
flow_emit(Flow *flow, const TspEvent *event, GError **error)
{
    gboolean is_tensor = event->type == TSP_EVENT_TENSOR;
    const TspOp *op = is_tensor && event->tensor->op != NULL ? event->tensor->op : event->op;
    if (op != NULL && find_open(flow, op, error) < 0)
        return FALSE;
    return is_tensor ? emit_tensor(flow, event->tensor, op, error) : pass_on(flow, event, error);
}

static gboolean
is_excluded(const Flow *flow, const TspFinding *finding)
{
    const TspValue *ignored = tsp_value_get(flow->select, "ignore");
    const TspOp *op = finding->op;
    return matches_any(ignored, finding->tensor) ||
           (op != NULL && op_is_ours(op) &&
            (((const Op *)op)->hidden || matches_any(ignored, op->name)));
}

/* What ended the program counts wherever it was, since all that follows is missing. */
TspFinding
flow_demote_excluded_gap(const Flow *flow, const TspFinding *finding)
{
    TspFinding adjusted = *finding;
    if (finding->kind != NULL && value_is_map(&finding->details) && tsp_finding_is_gap(finding) &&
        !gap_cuts_short(finding) && !(finding->flags & TSP_FINDING_STOP) &&
        is_excluded(flow, finding))
        adjusted.severity = TSP_NOTE;
    return adjusted;
}

static gboolean
is_not_judged(const Flow *flow, const TspFinding *finding)
{
    return finding->op != NULL && finding->severity == TSP_ERROR &&
           !(finding->flags & TSP_FINDING_STOP) && is_excluded(flow, finding);
}

uint64_t
flow_report(Flow *flow, const char *plugin, const TspFinding *finding, GError **error)
{
    /* What a stage's own cursor finds counts for the run, but that stage must not be re-entered. */
    guint first = flow->sink != NULL ? flow->run->stages->len : 0;
    TspFinding adjusted = flow_demote_excluded_gap(flow, finding);
    if (is_not_judged(flow, finding))
        adjusted.severity = TSP_NOTE;
    uint64_t id = run_report(flow->run, first, plugin, &adjusted, error);
    flow->sink_failed |= id == 0;
    return id;
}
