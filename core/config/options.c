#include "core/config/options.h"

#include "core/config/document.h"
#include "core/config/scalar.h"
#include "core/value.h"
#include "lib/base/names.h"

void
options_add_names(const TspOption *table, const Node *node, GPtrArray *names)
{
    for (const TspOption *option = table; option != NULL && option->name != NULL; option++) {
        gboolean is_wanted = !(option->flags & TSP_OPTION_HIDDEN);
        for (guint i = 0; node != NULL && node->kind == NODE_MAP && i < node_count(node); i++)
            is_wanted |= g_str_equal(node_key(node, i)->text, option->name);
        if (is_wanted)
            g_ptr_array_add(names, g_strdup(option->name));
    }
}

static gboolean
read_text(const TspOption *option, const Node *node, TspValue *value, GError **error)
{
    const char *text = NULL;
    if (!scalar_text(node, option->name, &text, error))
        return FALSE;
    *value = (TspValue)TSP_TEXT(NULL, g_strdup(text));
    if (option->choices == NULL)
        return TRUE;

    g_autoptr(GPtrArray) choices = names_split(option->choices);
    if (g_ptr_array_find_with_equal_func(choices, text, g_str_equal, NULL))
        return TRUE;
    g_autofree char *hint = names_suggest(text, choices);
    return node_fail(node, error, "unknown %s '%s'%s", option->name, text, hint);
}

static gboolean
read_path(const Node *node, const char *what, TspValue *value, GError **error)
{
    char *path = NULL;
    if (!scalar_path(node, what, &path, error))
        return FALSE;
    *value = (TspValue)TSP_TEXT(NULL, path);
    return TRUE;
}

/* The rest of a source is checked when it is opened. */
static gboolean
read_source(const Node *node, const char *what, TspValue *value, GError **error)
{
    static const TspOption selection[] = {
        {.name = "steps", .type = TSP_OPTION_RANGE},
        {.name = "rank", .type = TSP_OPTION_INT, .flags = TSP_OPTION_NONNEGATIVE},
        {0},
    };
    const Node *path = node->kind == NODE_MAP ? node_require(node, "path", what, error) : node;
    TspValue item = {0};
    if (path == NULL || !read_path(path, what, &item, error))
        return FALSE;
    value->type = TSP_VALUE_MAP;
    value_adopt(value, "path", item);
    return node->kind != NODE_MAP || options_read(selection, node, what, value, error);
}

static gboolean
read_one(const TspOption *option, const Node *node, TspValue *value, GError **error)
{
    const char *name = option->name;
    gboolean nonnegative = (option->flags & TSP_OPTION_NONNEGATIVE) != 0;
    gboolean flag = FALSE, read = FALSE;
    TspDtype dtype = TSP_OPAQUE;
    gint64 first = 0, end = 0;

    switch (option->type) {
    case TSP_OPTION_TEXT:
        return read_text(option, node, value, error);
    case TSP_OPTION_PATH:
        return read_path(node, name, value, error);
    case TSP_OPTION_BOOL:
        read = scalar_flag(node, name, &flag, error);
        *value = (TspValue)TSP_FLAG(NULL, flag);
        return read;
    case TSP_OPTION_INT:
        value->type = TSP_VALUE_INT;
        return scalar_int(node, name, nonnegative ? 0 : G_MININT64, G_MAXINT64, &value->integer,
                          error);
    case TSP_OPTION_REAL:
        value->type = TSP_VALUE_REAL;
        return scalar_real(node, name, &value->real, error) &&
               (!nonnegative || value->real >= 0 ||
                node_fail(node, error, "%s must be at least 0, not %s", name, node->text));
    case TSP_OPTION_DTYPE:
        read = scalar_dtype(node, name, (option->flags & TSP_OPTION_BLOCKS) != 0, &dtype, error);
        *value = (TspValue)TSP_INT(NULL, dtype);
        return read;
    case TSP_OPTION_RANGE:
        read = scalar_range(node, name, &first, &end, error);
        value->type = TSP_VALUE_LIST;
        value_add(value, (TspValue)TSP_INT(NULL, first));
        value_add(value, (TspValue)TSP_INT(NULL, end));
        return read;
    case TSP_OPTION_SIZE:
        value->type = TSP_VALUE_INT;
        return scalar_size(node, name, &value->integer, error);
    case TSP_OPTION_MAP:
        return node_expect(node, NODE_MAP, name, error) &&
               options_read_strict(option->members, node, "", name, value, error);
    case TSP_OPTION_SOURCE:
        return read_source(node, name, value, error);
    }
    return node_fail(node, error, "the plugin declares '%s' with an unknown type", name);
}

static Node *
as_list_of_maps(const TspOption *members, const Node *keyed)
{
    Node *list = node_new(NODE_LIST, &keyed->origin);
    for (guint i = 0; i < node_count(keyed); i++) {
        const Node *key = node_key(keyed, i), *rest = node_item(keyed, i);
        Node *map = node_new(NODE_MAP, &key->origin);
        map->line = key->line;
        map->column = key->column;
        node_append(map, node_new_text(members[0].name, &key->origin), node_ref(key));
        if (rest->kind != NODE_MAP)
            node_append(map, node_new_text(members[1].name, &key->origin), node_ref(rest));
        for (guint j = 0; rest->kind == NODE_MAP && j < node_count(rest); j++)
            node_append(map, node_ref(node_key(rest, j)), node_ref(node_item(rest, j)));
        node_append(list, NULL, map);
    }
    return list;
}

static gboolean
read_option(const TspOption *option, const Node *node, TspValue *value, GError **error)
{
    if (!(option->flags & TSP_OPTION_LIST))
        return read_one(option, node, value, error);

    const TspOption *members = option->members;
    gboolean is_keyed = (option->flags & TSP_OPTION_KEYED) != 0;
    if (is_keyed && (members == NULL || members[0].name == NULL || members[1].name == NULL))
        return node_fail(node, error, "the plugin declares '%s' as keyed, without two members",
                         option->name);
    g_autoptr(Node) unkeyed =
        is_keyed && node->kind == NODE_MAP ? as_list_of_maps(members, node) : NULL;
    node = unkeyed ?: node;
    gboolean is_list = node->kind == NODE_LIST;
    value->type = TSP_VALUE_LIST;
    for (guint i = 0; i < (is_list ? node_count(node) : 1); i++) {
        TspValue item = {0};
        gboolean read = read_one(option, is_list ? node_item(node, i) : node, &item, error);
        value_adopt(value, NULL, item);
        if (!read)
            return FALSE;
    }
    return TRUE;
}

static gboolean
read_fallback(const TspOption *option, const Node *owner, const char *what, TspValue *value,
              GError **error)
{
    g_autofree char *label = g_strdup_printf("the default of '%s' in %s", option->name, what);
    g_auto(NodeOrigin) origin = origin_new(label, owner != NULL ? owner->origin.folder : ".");
    g_autoptr(Node) node =
        document_read_text(option->fallback, strlen(option->fallback), &origin, FALSE, error);
    return node != NULL && (node_is_null(node) || read_option(option, node, value, error));
}

gboolean
options_read(const TspOption *table, const Node *node, const char *what, TspValue *values,
             GError **error)
{
    values->type = TSP_VALUE_MAP;
    for (const TspOption *option = table; option != NULL && option->name != NULL; option++) {
        const Node *given = node_get(node, option->name);
        TspValue value = {0};
        gboolean read = TRUE;
        if (given != NULL)
            read = read_option(option, given, &value, error);
        else if (option->flags & TSP_OPTION_REQUIRED)
            read = node_fail(node, error, "%s needs '%s'", what, option->name);
        else if (option->fallback != NULL)
            read = read_fallback(option, node, what, &value, error);
        value_adopt(values, option->name, value);
        if (!read)
            return FALSE;
    }
    return TRUE;
}

gboolean
options_read_defaults(const TspOption *table, const char *what, TspValue *values, GError **error)
{
    values->type = TSP_VALUE_MAP;
    gboolean read = TRUE;
    for (const TspOption *option = table; read && option != NULL && option->name != NULL;
         option++) {
        TspValue value = {0};
        read = option->fallback == NULL || read_fallback(option, NULL, what, &value, error);
        value_adopt(values, option->name, value);
    }
    return read;
}

gboolean
options_read_strict(const TspOption *table, const Node *node, const char *other_keys,
                    const char *what, TspValue *values, GError **error)
{
    g_autoptr(GPtrArray) known = names_split(other_keys);
    options_add_names(table, node, known);
    if (node != NULL && node->kind == NODE_MAP && !node_check_keys(node, known, what, error))
        return FALSE;
    return options_read(table, node, what, values, error);
}

const Node *
options_locate(const TspValue *values, const Node *node, const TspValue *wanted)
{
    if (values == wanted || node == NULL)
        return node;
    for (size_t i = 0; i < values->count; i++) {
        const Node *below = NULL;
        if (values->type == TSP_VALUE_MAP)
            below = node_get(node, values->items[i].key);
        else if (node->kind == NODE_LIST && i < node_count(node))
            below = node_item(node, i);
        const Node *found = options_locate(&values->items[i], below != NULL ? below : node, wanted);
        if (found != NULL)
            return found;
    }
    return NULL;
}

const char *
options_type_name(TspOptionType type)
{
    static const char *const type_names[] = {"text",  "path",  "bool", "integer", "number",
                                             "dtype", "range", "map",  "source",  "size"};
    return type < G_N_ELEMENTS(type_names) ? type_names[type] : "unknown";
}

static TspValue
describe_choices(const char *joined)
{
    TspValue list = {.type = joined != NULL ? TSP_VALUE_LIST : TSP_VALUE_NONE};
    g_autoptr(GPtrArray) choices = names_split(joined ?: "");
    for (guint i = 0; i < choices->len; i++)
        value_add(&list, (TspValue)TSP_TEXT(NULL, choices->pdata[i]));
    return list;
}

TspValue
options_describe(const TspOption *table)
{
    TspValue list = {.type = TSP_VALUE_LIST};
    for (const TspOption *option = table; option != NULL && option->name != NULL; option++) {
        if (option->flags & TSP_OPTION_HIDDEN)
            continue;
        const TspValue members[] = {
            TSP_TEXT("name", option->name),
            TSP_TEXT("type", options_type_name(option->type)),
            TSP_FLAG("list", option->flags & TSP_OPTION_LIST),
            TSP_FLAG("required", option->flags & TSP_OPTION_REQUIRED),
            TSP_TEXT("default", option->fallback),
            TSP_TEXT("help", option->help),
        };
        TspValue row = value_copy(&(TspValue)TSP_MAP(NULL, members, G_N_ELEMENTS(members)));
        value_adopt(&row, "choices", describe_choices(option->choices));
        value_adopt(&row, "members",
                    option->members != NULL ? options_describe(option->members) : (TspValue){0});
        value_adopt(&list, NULL, row);
    }
    return list;
}
