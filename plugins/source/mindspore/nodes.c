#include "plugins/source/mindspore/nodes.h"

/*
 * A key is a flattened name after a mark: `=` is what a file name may hold, and `/` a leaf that was
 * asked for with no scope.
 */
static char *
key_of(char mark, const char *name)
{
    char *key = node_flatten(g_strconcat(" ", name, NULL));
    *key = mark;
    return key;
}

static void
add_once(GPtrArray *names, const char *name)
{
    if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        g_ptr_array_add(names, (char *)name);
}

static void
add_key(GHashTable *index, char mark, const char *spelling, const char *name)
{
    g_autofree char *key = key_of(mark, spelling);
    GPtrArray *names = g_hash_table_lookup(index, key);
    if (names == NULL)
        g_hash_table_insert(index, g_steal_pointer(&key), names = g_ptr_array_new());
    g_ptr_array_add(names, (char *)name);
}

GHashTable *
nodes_index(const TspValue *names)
{
    GHashTable *index =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i].text, *leaf = node_leaf(name);
        add_key(index, '=', name, name);
        add_key(index, leaf == name ? '/' : '=', leaf, name);
        if (g_str_has_prefix(name, "kernel_graph_") && leaf != name)
            add_key(index, '=', strchr(name, '/') + 1, name);
    }
    return index;
}

static void
add_found(GHashTable *index, char mark, const char *spelling, GPtrArray *found)
{
    g_autofree char *key = key_of(mark, spelling);
    const GPtrArray *names = g_hash_table_lookup(index, key);
    for (guint i = 0; names != NULL && i < names->len; i++)
        add_once(found, names->pdata[i]);
}

GPtrArray *
nodes_find(GHashTable *index, const DumpEntry *entry)
{
    GPtrArray *found = g_ptr_array_new();
    add_found(index, '=', entry->node, found);
    /* Where nothing has restored the slashes, the leaf is what starts with the op's type. */
    const char *leaf = node_leaf(entry->name);
    if (leaf == entry->name && !entry_is_parameter(entry))
        leaf = g_strrstr(leaf, entry->type) ?: leaf;
    add_found(index, '/', leaf, found);
    return found;
}
