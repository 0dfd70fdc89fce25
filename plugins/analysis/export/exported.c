#include "plugins/analysis/export/exported.h"

#include "lib/analysis/tensor.h"
#include "lib/base/format.h"

#include <inttypes.h>

void
exported_clear(Exported *exported)
{
    g_clear_pointer(&exported->names, g_hash_table_unref);
}

static char *
full_name(const TspTensor *tensor)
{
    const TspOp *op = tensor->op;
    gboolean is_own_op =
        g_str_equal(op->name, tensor->name) && tensor->direction == TSP_OUTPUT && tensor->slot == 0;
    GString *name = g_string_new(NULL);
    if (op->rank != 0)
        g_string_append_printf(name, "rank%" PRId64 "/", op->rank);
    if (op->graph != 0)
        g_string_append_printf(name, "graph%" PRId64 "/", op->graph);
    if (op->step != 0 || !is_own_op)
        g_string_append_printf(name, "step%" PRId64 "/", op->step);
    g_string_append(name, op->name);
    if (op->call != 0)
        g_string_append_printf(name, "#%" PRId64, op->call);
    if (!is_own_op)
        g_string_append_printf(name, "/%s%d", tensor_direction_name(tensor), tensor->slot);
    if (!g_str_equal(op->name, tensor->name))
        g_string_append_printf(name, ".%s", tensor->name);
    return g_string_free(name, FALSE);
}

char *
exported_name(Exported *exported, const TspTensor *tensor, char *(*escape)(const char *))
{
    exported->names =
        exported->names ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *full = full_name(tensor);
    char *base = escape != NULL ? escape(full) : g_strdup(full), *name = g_strdup(base);
    guint uses = GPOINTER_TO_UINT(g_hash_table_lookup(exported->names, base));
    for (uses = MAX(uses, 1); g_hash_table_contains(exported->names, name);) {
        g_free(name);
        name = g_strdup_printf("%s~%u", base, ++uses);
    }
    g_hash_table_insert(exported->names, g_strdup(name), GUINT_TO_POINTER(1));
    g_hash_table_insert(exported->names, base, GUINT_TO_POINTER(uses));
    return name;
}

gboolean
exported_admit(Exported *exported, const TspHost *host, const TspTensor *tensor)
{
    double first = 0;
    if (!tensor_has_values(tensor)) {
        exported->without_values++;
        return FALSE;
    }
    /* A source that has checksums tests them at the first read. */
    return tsp_view_count(&tensor->view) == 0 ||
           host->read(host, tensor, 0, 1, TSP_F64, &first) == 0;
}

int
exported_finish(const TspHost *host, void *state)
{
    const Exported *exported = state;
    if (exported->written == 0)
        return host->fail(host, "no tensor has readable values%s",
                          exported->without_values > 0 ? "; record with --keep all, or export the "
                                                         "summaries as csv or jsonl"
                                                       : "");
    if (exported->without_values > 0)
        host->notice(host, "left out %s with no values",
                     format_count(exported->without_values, "tensor").text);
    return 0;
}
