#include "core/config/override.h"

#include "core/config/document.h"
#include "lib/base/names.h"

typedef struct {
    char **parts;
    const Node *value;
} Override;

/* `backend: opencl` is short for `backend: {plugin: opencl}`, so a key can be set below it. */
static const char *
shorthand_key(char **parts, guint depth)
{
    const char *last = depth > 0 ? parts[depth - 1] : "";
    if (depth == 2 && g_str_equal(parts[0], "analyses"))
        return "plugin";
    if (depth == 2 && (g_str_equal(last, "backend") || g_str_equal(last, "reference")))
        return "plugin";
    if (g_str_equal(last, "source") || g_str_equal(last, "reference") || g_str_equal(last, "store"))
        return "path";
    return NULL;
}

static gboolean
find_in_list(const Node *list, const char *part, const Node *blamed, guint *found, GError **error)
{
    guint64 number = 0;
    if (g_ascii_string_to_unsigned(part, 10, 0, G_MAXUINT64, &number, NULL)) {
        *found = (guint)number;
        return number <= node_count(list) ||
               node_fail(blamed, error, "there is no item %s: the list has %u, counted from 0",
                         part, node_count(list));
    }

    g_autoptr(GPtrArray) names = g_ptr_array_new();
    guint matches = 0;
    for (guint i = 0; i < node_count(list); i++) {
        const Node *name = node_head(node_item(list, i), "name");
        name = name != NULL ? name : node_head(node_item(list, i), "plugin");
        if (name == NULL || name->kind != NODE_SCALAR)
            continue;
        g_ptr_array_add(names, name->text);
        if (g_str_equal(name->text, part) && matches++ == 0)
            *found = i;
    }
    if (matches > 1)
        return node_fail(blamed, error, "%u items are named '%s'; give a number", matches, part);
    g_autofree char *hint = names_suggest(part, names);
    return matches == 1 || node_fail(blamed, error, "no item is named '%s'%s", part, hint);
}

/* The container that the part at `depth` looks into: `node` itself, or a new one in its place. */
static Node *
as_container(const Node *node, const Override *override, guint depth, GError **error)
{
    const NodeOrigin *origin = &override->value->origin;
    if (node == NULL || node_is_null(node))
        return node_new(g_str_equal(override->parts[depth], "0") ? NODE_LIST : NODE_MAP, origin);
    if (node->kind != NODE_SCALAR)
        return node_ref(node);

    const char *key = shorthand_key(override->parts, depth);
    if (key == NULL) {
        node_fail(override->value, error, "cannot set '%s' inside the single value '%s'",
                  override->parts[depth], node->text);
        return NULL;
    }
    Node *map = node_new(NODE_MAP, origin);
    node_append(map, node_new_text(key, origin), node_ref(node));
    return map;
}

/* Copies the nodes along the path, so that what an alias shares with them stays as it was. */
static Node *
apply_below(const Node *node, const Override *override, guint depth, GError **error)
{
    const char *part = override->parts[depth];
    if (part == NULL)
        return node_ref(override->value);
    g_autoptr(Node) old = as_container(node, override, depth, error);
    if (old == NULL)
        return NULL;

    gboolean is_map = old->kind == NODE_MAP;
    guint count = node_count(old), found = 0;
    while (is_map && found < count && !g_str_equal(node_key(old, found)->text, part))
        found++;
    if (!is_map && !find_in_list(old, part, override->value, &found, error))
        return NULL;
    Node *item =
        apply_below(found < count ? node_item(old, found) : NULL, override, depth + 1, error);
    if (item == NULL)
        return NULL;

    Node *copy = node_new(old->kind, &old->origin);
    copy->line = old->line;
    copy->column = old->column;
    for (guint i = 0; i < count; i++)
        node_append(copy, is_map ? node_ref(node_key(old, i)) : NULL,
                    i == found ? item : node_ref(node_item(old, i)));
    if (found == count)
        node_append(copy, is_map ? node_new_text(part, &override->value->origin) : NULL, item);
    return copy;
}

Node *
override_apply(const Node *root, const char *key, const Node *value, GError **error)
{
    /* `\.` is a dot within a key, as in a tensor named "fc.weight". */
    g_autoptr(GString) separated = g_string_new(key);
    g_string_replace(separated, ".", "\n", 0);
    g_string_replace(separated, "\\\n", ".", 0);
    g_auto(GStrv) parts = g_strsplit(separated->str, "\n", -1);

    if (parts[0] == NULL || g_strv_contains((const char *const *)parts, "") ||
        g_strv_length(parts) > DOCUMENT_MAX_DEPTH) {
        node_fail(value, error, "'%s' is not a key such as program.launches.0.name", key);
        return NULL;
    }
    return apply_below(root, &(Override){parts, value}, 0, error);
}
