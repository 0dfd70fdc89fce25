#include "core/config/node.h"

#include "core/error.h"
#include "lib/base/names.h"

enum {
    MOST_QUOTED = 60
};

NodeOrigin
origin_new(const char *label, const char *folder)
{
    char *resolved = realpath(folder, NULL);
    g_autofree char *absolute = resolved != NULL ? resolved : g_canonicalize_filename(folder, NULL);
    return (NodeOrigin){label != NULL ? g_ref_string_new(label) : NULL, g_ref_string_new(absolute)};
}

void
origin_clear(NodeOrigin *origin)
{
    g_clear_pointer(&origin->label, g_ref_string_release);
    g_clear_pointer(&origin->folder, g_ref_string_release);
}

Node *
node_new(NodeKind kind, const NodeOrigin *origin)
{
    Node *node = g_atomic_rc_box_new0(Node);
    node->kind = kind;
    node->origin.label = origin->label != NULL ? g_ref_string_acquire(origin->label) : NULL;
    node->origin.folder = g_ref_string_acquire(origin->folder);
    node->weight = 1;
    if (kind != NODE_SCALAR)
        node->items = g_ptr_array_new_with_free_func((GDestroyNotify)node_unref);
    if (kind == NODE_MAP)
        node->keys = g_ptr_array_new_with_free_func((GDestroyNotify)node_unref);
    return node;
}

Node *
node_new_text(const char *text, const NodeOrigin *origin)
{
    Node *node = node_new(NODE_SCALAR, origin);
    node->text = g_strdup(text);
    node->quoted = TRUE;
    node->weight += strlen(text) / sizeof(Node);
    return node;
}

Node *
node_ref(const Node *node)
{
    return g_atomic_rc_box_acquire((Node *)node);
}

static void
node_clear(void *data)
{
    Node *node = data;
    origin_clear(&node->origin);
    g_free(node->text);
    g_clear_pointer(&node->keys, g_ptr_array_unref);
    g_clear_pointer(&node->items, g_ptr_array_unref);
}

void
node_unref(Node *node)
{
    g_atomic_rc_box_release_full(node, node_clear);
}

void
node_append(Node *container, Node *key, Node *item)
{
    if (key != NULL)
        g_ptr_array_add(container->keys, key);
    g_ptr_array_add(container->items, item);
    container->weight += item->weight + (key != NULL ? key->weight : 0);
    container->depth = MAX(container->depth, item->depth + 1);
}

gboolean
node_is_null(const Node *node)
{
    static const char *const spellings[] = {"", "~", "null", "Null", "NULL", NULL};
    return node->kind == NODE_SCALAR && !node->quoted && g_strv_contains(spellings, node->text);
}

guint
node_count(const Node *container)
{
    return container != NULL && container->items != NULL ? container->items->len : 0;
}

const Node *
node_item(const Node *container, guint i)
{
    return container->items->pdata[i];
}

const Node *
node_key(const Node *map, guint i)
{
    return map->keys->pdata[i];
}

const Node *
node_get(const Node *map, const char *key)
{
    for (guint i = 0; i < node_count(map) && map->kind == NODE_MAP; i++) {
        if (g_str_equal(node_key(map, i)->text, key))
            return node_is_null(node_item(map, i)) ? NULL : node_item(map, i);
    }
    return NULL;
}

const Node *
node_head(const Node *node, const char *key)
{
    return node->kind == NODE_MAP ? node_get(node, key) : node;
}

/* "file:line:column: ", or "" where there is no such place. */
static char *
node_place(const Node *node)
{
    if (node == NULL || node->origin.label == NULL)
        return g_strdup("");
    if (node->line == 0)
        return g_strdup_printf("%s: ", node->origin.label);
    return g_strdup_printf("%s:%u:%u: ", node->origin.label, node->line, node->column);
}

gboolean
node_blame(const Node *node, GError **error)
{
    if (error == NULL || *error == NULL || (*error)->code == ERROR_LOCATED)
        return FALSE;
    g_autofree char *place = node_place(node);
    g_prefix_error(error, "%s", place);
    if ((*error)->code != ERROR_UNAVAILABLE)
        (*error)->code = ERROR_LOCATED;
    return FALSE;
}

gboolean
node_fail(const Node *node, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(CORE_ERROR, ERROR_FAILED, format, arguments));
    va_end(arguments);
    return node_blame(node, error);
}

gboolean
node_expect(const Node *node, NodeKind kind, const char *what, GError **error)
{
    static const char *const names[] = {"a single value", "a list", "a map"};
    if (node_is_null(node))
        return node_fail(node, error, "%s must be %s, but is empty", what, names[kind]);
    if (node->kind == kind)
        return TRUE;
    if (node->kind == NODE_SCALAR) {
        /* A file that is no YAML at all reads as one long text. */
        gboolean is_long =
            g_utf8_validate(node->text, -1, NULL) && g_utf8_strlen(node->text, -1) > MOST_QUOTED;
        g_autofree char *start = is_long ? g_utf8_substring(node->text, 0, MOST_QUOTED) : NULL;
        return node_fail(node, error, "%s must be %s, not '%s%s'", what, names[kind],
                         start ?: node->text, is_long ? "..." : "");
    }
    return node_fail(node, error, "%s must be %s, not %s", what, names[kind], names[node->kind]);
}

gboolean
node_check_keys(const Node *map, const GPtrArray *known, const char *what, GError **error)
{
    for (guint i = 0; i < node_count(map); i++) {
        const Node *key = node_key(map, i);
        if (g_ptr_array_find_with_equal_func((GPtrArray *)known, key->text, g_str_equal, NULL))
            continue;
        g_autofree char *hint = names_suggest(key->text, known);
        return node_fail(key, error, "unknown key '%s' in %s%s", key->text, what, hint);
    }
    return TRUE;
}

gboolean
node_allow_keys(const Node *map, const char *known, const char *what, GError **error)
{
    g_autoptr(GPtrArray) names = names_split(known);
    return node_expect(map, NODE_MAP, what, error) && node_check_keys(map, names, what, error);
}

const Node *
node_require(const Node *map, const char *key, const char *what, GError **error)
{
    const Node *item = node_get(map, key);
    if (item == NULL)
        node_fail(map, error, "%s needs '%s'", what, key);
    return item;
}
