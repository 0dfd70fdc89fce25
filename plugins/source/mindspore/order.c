#include "plugins/source/mindspore/order.h"

#include "lib/base/csv.h"
#include "lib/base/names.h"

#include <inttypes.h>

#define ORDER_PREFIX "ms_execution_order_graph_"

enum {
    ANY_GRAPH = -1
};

typedef struct {
    const char *name;
    int64_t position;
} OrderNode;

/* A leaf that several nodes share. */
static const OrderNode ambiguous;

typedef struct {
    GPtrArray *nodes;
    /* Keys are flattened names. `by_whole` also has each without the number after "-op". */
    GHashTable *by_whole, *by_leaf;
} ExecutionOrder;

struct Orders {
    const TspHost *host;
    GHashTable *orders, *histories; /* By graph and rank's folder. */
    GStringChunk *strings;
    GString *key;
};

static void
order_free(ExecutionOrder *order)
{
    g_ptr_array_unref(order->nodes);
    g_hash_table_unref(order->by_whole);
    g_hash_table_unref(order->by_leaf);
    g_free(order);
}

static void
history_free(GArray *history)
{
    if (history != NULL)
        g_array_unref(history);
}

Orders *
orders_new(const TspHost *host)
{
    Orders orders = {
        host, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)order_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)history_free),
        g_string_chunk_new(1 << 16), g_string_new(NULL)};
    return g_memdup2(&orders, sizeof orders);
}

void
orders_free(Orders *orders)
{
    g_hash_table_unref(orders->orders);
    g_hash_table_unref(orders->histories);
    g_string_chunk_free(orders->strings);
    g_string_free(orders->key, TRUE);
    g_free(orders);
}

static Csv *
open_file(const Orders *orders, const DumpFolder *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder->rank_path, "execution_order", name, NULL);
    g_autoptr(GError) error = NULL;
    Csv *csv = csv_open(path, &error);
    if (error != NULL)
        orders->host->notice(orders->host, "%s; going on without it", error->message);
    return csv;
}

/* The length of a name without the number after "-op". */
static size_t
unnumbered_length(const char *name)
{
    const char *mark = g_strrstr(name, "-op");
    return mark != NULL && number_after("-op", mark) >= 0 ? (size_t)(mark - name) + strlen("-op")
                                                          : strlen(name);
}

static void
add_nodes(Orders *orders, const DumpFolder *folder, const char *file, ExecutionOrder *order)
{
    g_autoptr(Csv) csv = open_file(orders, folder, file);
    for (const GPtrArray *row; csv != NULL && (row = csv_next(csv)) != NULL;) {
        const char *name = row->pdata[0];
        char *whole = node_flatten(g_string_chunk_insert(orders->strings, name));
        if (g_hash_table_contains(order->by_whole, whole))
            continue;
        OrderNode *node = g_new(OrderNode, 1);
        *node = (OrderNode){g_string_chunk_insert(orders->strings, name), order->nodes->len};
        g_ptr_array_add(order->nodes, node);
        g_hash_table_insert(order->by_whole, whole, node);
        g_hash_table_insert(
            order->by_whole,
            g_string_chunk_insert_len(orders->strings, whole, (gssize)unnumbered_length(whole)),
            node);
        char *leaf = whole + (node_leaf(name) - name);
        g_hash_table_insert(order->by_leaf, leaf,
                            g_hash_table_contains(order->by_leaf, leaf) ? (OrderNode *)&ambiguous
                                                                        : node);
    }
}

static int
compare_names(const void *a, const void *b)
{
    return names_compare_natural(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *
list_order_files(const DumpFolder *folder, int64_t graph)
{
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    if (graph != ANY_GRAPH) {
        g_ptr_array_add(files, g_strdup_printf(ORDER_PREFIX "%" PRId64 ".csv", graph));
        return files;
    }
    g_autofree char *path = g_build_filename(folder->rank_path, "execution_order", NULL);
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        if (g_str_has_prefix(name, ORDER_PREFIX))
            g_ptr_array_add(files, g_strdup(name));
    }
    g_ptr_array_sort(files, compare_names);
    return files;
}

static const ExecutionOrder *
find_order(Orders *orders, const DumpFolder *folder, int64_t graph)
{
    g_string_printf(orders->key, "%" PRId64 " %s", graph, folder->rank_path);
    ExecutionOrder *order = g_hash_table_lookup(orders->orders, orders->key->str);
    if (order == NULL) {
        order = g_new(ExecutionOrder, 1);
        *order = (ExecutionOrder){g_ptr_array_new_with_free_func(g_free),
                                  g_hash_table_new(g_str_hash, g_str_equal),
                                  g_hash_table_new(g_str_hash, g_str_equal)};
        g_hash_table_insert(orders->orders, g_strdup(orders->key->str), order);
        g_autoptr(GPtrArray) files = list_order_files(folder, graph);
        for (guint i = 0; i < files->len; i++)
            add_nodes(orders, folder, files->pdata[i], order);
    }
    return order;
}

static const OrderNode *
find_node(const ExecutionOrder *order, const char *flat)
{
    return g_hash_table_lookup(order->by_whole, flat) ?: g_hash_table_lookup(order->by_leaf, flat);
}

void
orders_place(Orders *orders, const DumpFolder *folder, DumpEntry *entry)
{
    entry->name = entry->node;
    entry->position = -1;
    if (folder->rank_path == NULL || entry_is_parameter(entry))
        return;
    g_autofree char *flat = node_flatten(g_strdup(entry->node));
    /* The folders of 2021 name no graph, and a root graph's may hold the ops of others. */
    int64_t graph = folder->net != NULL ? folder->graph : ANY_GRAPH;
    const OrderNode *own = find_node(find_order(orders, folder, graph), flat);
    const OrderNode *node =
        own != NULL ? own : find_node(find_order(orders, folder, ANY_GRAPH), flat);
    if (node != NULL && node != &ambiguous) {
        entry->name = node->name;
        entry->position = node == own ? node->position : -1;
        return;
    }

    /* MindSpore may renumber an op after dumping it. The scope stays the same. */
    size_t length = unnumbered_length(flat);
    flat[length] = '\0';
    node = g_hash_table_lookup(find_order(orders, folder, graph)->by_whole, flat);
    if (node != NULL) {
        g_autofree char *name =
            g_strdup_printf("%.*s%s", (int)length, node->name, entry->node + length);
        entry->name = g_string_chunk_insert_const(orders->strings, name);
    }
}

static const GArray *
find_history(Orders *orders, const DumpFolder *folder)
{
    GArray *history = NULL;
    g_string_printf(orders->key, "%" PRId64 " %s", folder->graph, folder->rank_path ?: "");
    if (folder->rank_path == NULL ||
        g_hash_table_lookup_extended(orders->histories, orders->key->str, NULL, (void **)&history))
        return history;

    g_autofree char *file =
        g_strdup_printf("ms_global_execution_order_graph_%" PRId64 ".csv", folder->graph);
    g_autoptr(Csv) csv = open_file(orders, folder, file);
    history = csv != NULL ? g_array_new(FALSE, FALSE, sizeof(int64_t)) : NULL;
    for (const GPtrArray *row; csv != NULL && (row = csv_next(csv)) != NULL;) {
        int64_t step = number_after("", row->pdata[0]);
        if (step >= 0)
            g_array_append_val(history, step);
    }
    g_hash_table_insert(orders->histories, g_strdup(orders->key->str), history);
    return history;
}

gboolean
orders_has_history(Orders *orders, const DumpFolder *folder)
{
    return find_history(orders, folder) != NULL;
}

int64_t
orders_previous(Orders *orders, const DumpFolder *folder, int64_t step)
{
    const GArray *history = find_history(orders, folder);
    if (history == NULL)
        return MAX(step - 1, -1);
    for (guint i = 0; i < history->len; i++) {
        if (g_array_index(history, int64_t, i) == step)
            return i > 0 ? g_array_index(history, int64_t, i - 1) : -1;
    }
    return -1;
}
