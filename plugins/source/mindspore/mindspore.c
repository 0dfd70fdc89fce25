/* Reads MindSpore's dumps, one op at a time. */
#include "plugins/source/mindspore/damage.h"
#include "plugins/source/mindspore/markers.h"
#include "plugins/source/mindspore/nodes.h"
#include "plugins/source/mindspore/tensors.h"

#include <inttypes.h>
#include <tenspect/plugin.h>

enum {
    STRAYS_NAMED = 3
};

typedef struct {
    DumpLayout *layout;
    GPtrArray *chosen; /* The layout's folders that were asked for. */
    guint next_folder, next_call;
    Iteration *iteration;
    Orders *orders;
    GHashTable *nodes;   /* NULL where all are wanted. */
    GHashTable *markers; /* Of the current step and rank. */
} Dump;

static TspProbe
mindspore_probe(const TspRequest *request)
{
    if (request->in_folder)
        return TSP_PROBE_NO;
    if (request->is_folder)
        return layout_recognize(request->path) ? TSP_PROBE_YES : TSP_PROBE_NO;

    const char *name = node_leaf(request->path);
    g_autoptr(GStringChunk) strings = g_string_chunk_new(256);
    DumpEntry entry;
    if (g_str_equal(name, "statistic.csv"))
        return TSP_PROBE_YES;
    if (!entry_parse(&entry, name, strings))
        return TSP_PROBE_NO;
    return entry.form == FORM_BIN   ? TSP_PROBE_YES
           : entry.form == FORM_RAW ? TSP_PROBE_MAYBE
                                    : TSP_PROBE_NO;
}

static void
mindspore_close(G_GNUC_UNUSED const TspHost *host, void *state)
{
    Dump *dump = state;
    g_clear_pointer(&dump->iteration, iteration_free);
    g_clear_pointer(&dump->chosen, g_ptr_array_unref);
    g_clear_pointer(&dump->layout, layout_free);
    g_clear_pointer(&dump->orders, orders_free);
    g_clear_pointer(&dump->nodes, g_hash_table_unref);
    g_clear_pointer(&dump->markers, g_hash_table_unref);
}

static gboolean
number_allows(const TspValue *wanted, int64_t number)
{
    return wanted->type == TSP_VALUE_NONE || wanted->integer == number;
}

static gboolean
is_of_net(const TspHost *host, const DumpFolder *folder)
{
    const char *net = host->option(host, "net")->text;
    return net == NULL || folder->net == NULL || g_str_equal(net, folder->net);
}

static gboolean
is_chosen(const TspHost *host, Dump *dump, const TspValue *select, const DumpFolder *folder)
{
    const TspValue *steps = tsp_value_get(select, "steps");
    if (!is_of_net(host, folder) || !number_allows(tsp_value_get(select, "rank"), folder->rank) ||
        !number_allows(tsp_value_get(select, "graph"), folder->graph) ||
        (steps->count == 2 &&
         (folder->step < steps->items[0].integer || folder->step >= steps->items[1].integer)))
        return FALSE;

    const char *iteration = host->option(host, "iteration")->text;
    if (iteration == NULL)
        return TRUE;
    if (folder->constants || folder->step == STEP_INIT)
        return g_str_equal(iteration, folder->constants ? "constants" : "init");
    int64_t step = number_after("", iteration);
    return folder->step == step ||
           (host->option(host, "previous")->integer && folder->step < step &&
            folder->step == orders_previous(dump->orders, folder, step));
}

static void
mention_strays(const TspHost *host, const GPtrArray *strays)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < MIN(strays->len, STRAYS_NAMED); i++)
        g_string_append_printf(list, "%s%s", i > 0 ? ", " : "", (char *)strays->pdata[i]);
    if (strays->len > STRAYS_NAMED)
        g_string_append_printf(list, " and %u more", strays->len - STRAYS_NAMED);
    if (strays->len > 0)
        host->notice(host, "skipped what is no part of the MindSpore dump: %s", list->str);
}

/* Lists what the dump has, when the selection matches none of it. */
static void
mention_contents(const TspHost *host, const GPtrArray *folders)
{
    const DumpFolder *first = folders->pdata[0], *last = folders->pdata[folders->len - 1];
    gboolean has_net = FALSE;
    for (guint i = 0; i < folders->len; i++)
        has_net |= is_of_net(host, folders->pdata[i]);
    if (has_net)
        host->notice(host, "the dump's iterations go from %" PRId64 " to %" PRId64, first->step,
                     last->step);
    else
        host->notice(host, "the dump has no net '%s'; it has '%s'", host->option(host, "net")->text,
                     first->net);
}

static int
begin(const TspHost *host, Dump *dump, const TspRequest *request)
{
    const TspValue *iteration = host->option(host, "iteration"),
                   *nodes = host->option(host, "nodes");
    if (iteration->text != NULL && number_after("", iteration->text) < 0 &&
        !g_strv_contains((const char *[]){"init", "constants", NULL}, iteration->text))
        return host->fail_at(host, iteration, "iteration must be a number, init or constants");
    dump->layout = request->is_folder ? layout_read(request->path) : layout_around(request->path);
    dump->orders = orders_new(host);
    dump->nodes = nodes->count > 0 ? nodes_index(nodes) : NULL;
    dump->markers = markers_new();
    dump->chosen = g_ptr_array_new();

    const DumpLayout *layout = dump->layout;
    for (guint i = 0; i < layout->folders->len; i++) {
        DumpFolder *folder = layout->folders->pdata[i];
        /* The folders of 2021 name no graph, so they match any graph. */
        if (folder->legacy && folder->net == NULL)
            folder->graph = tsp_value_get(request->select, "graph")->integer;
        if (is_chosen(host, dump, request->select, folder))
            g_ptr_array_add(dump->chosen, folder);
    }
    if (dump->chosen->len == 0 && layout->folders->len > 0)
        mention_contents(host, layout->folders);
    mention_strays(host, layout->strays);
    gboolean is_lookup = iteration->text != NULL || dump->nodes != NULL;
    for (guint i = 0; !is_lookup && i < layout->strays->len; i++) {
        const char *stray = layout->strays->pdata[i];
        if (layout_stray_has_tensors(stray) &&
            damage_report(host, NULL, stray,
                          "it holds tensors, but has no place in the dump; give it as the path") <
                0)
            return -1;
    }
    for (guint i = 0; i < layout->unreadable->len; i++) {
        if (damage_report(host, NULL, NULL, "%s", (char *)layout->unreadable->pdata[i]) < 0)
            return -1;
    }
    return 0;
}

static gboolean
is_asked_for(void *nodes, const DumpEntry *entry)
{
    g_autoptr(GPtrArray) names = nodes_find(nodes, entry);
    return names->len > 0;
}

/* The core would hide the op anyway, but only after its files had been opened. */
static gboolean
globs_allow(const TspValue *globs, const char *name)
{
    for (size_t i = 0; i < globs->count; i++) {
        if (g_pattern_match_simple(globs->items[i].text, name))
            return TRUE;
    }
    return globs->count == 0;
}

static int
emit_call(const TspHost *host, Dump *dump, const TspRequest *request, const DumpCall *call)
{
    const DumpFolder *folder = dump->iteration->folder;
    const DumpEntry *entry = call->entries;
    TspValue attributes[6] = {TSP_FLAG("overflow", markers_claim(dump->markers, entry))};
    size_t count = 1;
    if (call->timestamp >= 0)
        attributes[count++] = (TspValue)TSP_INT("timestamp", call->timestamp);
    if (entry->task > 0 || entry->stream > 0) {
        attributes[count++] = (TspValue)TSP_INT("task", entry->task);
        attributes[count++] = (TspValue)TSP_INT("stream", entry->stream);
    }
    if (host->option(host, "previous")->integer && !folder->legacy)
        attributes[count++] =
            (TspValue)TSP_FLAG("history", orders_has_history(dump->orders, folder));
    if (dump->nodes != NULL)
        attributes[count++] = (TspValue)TSP_TEXT("node", entry->name);
    TspOp op = {.name = entry->name,
                .type = entry->type,
                .call = entry->call,
                .step = folder->step,
                .rank = folder->rank,
                .graph = folder->graph,
                .flags = call->ordered ? 0 : TSP_OP_UNORDERED,
                .attributes = TSP_MAP(NULL, attributes, count)};

    if (dump->nodes == NULL) {
        gboolean needs_net = dump->layout->has_many_nets && folder->net != NULL &&
                             host->option(host, "net")->text == NULL;
        g_autofree char *name = needs_net ? g_strjoin("/", folder->net, op.name, NULL) : NULL;
        op.name = name ?: op.name;
        gboolean rename = entry->form == FORM_RAW && strchr(op.name, '/') == NULL;
        return rename || globs_allow(tsp_value_get(request->select, "ops"), op.name)
                   ? tensors_emit(host, folder, call, op, rename)
                   : 0;
    }
    g_autoptr(GPtrArray) names = nodes_find(dump->nodes, entry);
    int status = 0;
    for (guint i = 0; status == 0 && i < names->len; i++) {
        op.name = names->pdata[i];
        status = tensors_emit(host, folder, call, op, FALSE);
    }
    return status;
}

/* An op that was not dumped can still overflow, so its marker is emitted as the op. */
static int
emit_unclaimed_markers(const TspHost *host, const Dump *dump, const DumpFolder *folder)
{
    g_autoptr(GPtrArray) files = markers_unclaimed(dump->markers);
    for (guint i = 0; i < files->len; i++) {
        const TspValue flag = TSP_FLAG("overflow", TRUE);
        TspOp *op = host->op_begin(host, &(TspOp){.name = files->pdata[i],
                                                  .step = folder->step,
                                                  .rank = folder->rank,
                                                  .graph = folder->graph,
                                                  .attributes = TSP_MAP(NULL, &flag, 1)});
        TspTensor tensor = {.name = files->pdata[i], .op = op, .original_dtype = "overflow marker"};
        if (op == NULL ||
            host->emit(host, &(TspEvent){.type = TSP_EVENT_TENSOR, .tensor = &tensor}) < 0 ||
            host->op_end(host, op) < 0)
            return -1;
    }
    return 0;
}

static int
next_folder(const TspHost *host, Dump *dump, const TspRequest *request)
{
    const DumpFolder *done = dump->iteration != NULL ? dump->iteration->folder : NULL;
    const DumpFolder *folder =
        dump->next_folder < dump->chosen->len ? dump->chosen->pdata[dump->next_folder++] : NULL;
    g_clear_pointer(&dump->iteration, iteration_free);
    if (done != NULL &&
        (folder == NULL || folder->step != done->step || folder->rank != done->rank)) {
        gboolean saw_all = request->is_folder && dump->nodes == NULL &&
                           tsp_value_get(request->select, "graph")->type == TSP_VALUE_NONE;
        if (saw_all && emit_unclaimed_markers(host, dump, done) < 0)
            return -1;
        g_hash_table_remove_all(dump->markers);
    }
    if (folder == NULL)
        return 0;

    if (markers_add_beside(host, dump->markers, folder) < 0)
        return -1;
    IterationRequest wish = {request->is_folder ? NULL : node_leaf(request->path),
                             dump->nodes != NULL ? is_asked_for : NULL, dump->nodes, dump->markers};
    dump->iteration = iteration_read(host, folder, dump->orders, &wish);
    dump->next_call = 0;
    return dump->iteration != NULL ? 1 : -1;
}

static int
mindspore_next(const TspHost *host, void *state, const TspRequest *request)
{
    Dump *dump = state;
    if (dump->layout == NULL && begin(host, dump, request) < 0)
        return -1;
    if (dump->iteration == NULL || dump->next_call == dump->iteration->calls->len)
        return next_folder(host, dump, request);
    const DumpCall *call = &g_array_index(dump->iteration->calls, DumpCall, dump->next_call++);
    return emit_call(host, dump, request, call) < 0 ? -1 : 1;
}

static const TspOption options[] = {
    {"net", .help = "only this network, where the folders name one"},
    {"iteration", .help = "only this folder: a number, init or constants"},
    {"previous", TSP_OPTION_BOOL, "false",
     "with iteration, also the one before it in the graph's history"},
    {"nodes", .flags = TSP_OPTION_LIST,
     .help = "only these nodes, however the files spell them, and under these names"},
    {0},
};

TSP_SOURCE(.name = "mindspore", .summary = "reads MindSpore's dumps", .options = options,
           .state_size = sizeof(Dump), .close = mindspore_close, .probe = mindspore_probe,
           .next = mindspore_next);
