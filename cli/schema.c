/* Completes kit/schema/outline.yaml from the plugins' tables of options. */
#include "cli/schema.h"

#include "cli/schema-loosen.h"
#include "cli/schema-parts.h"
#include "core/config/document.h"
#include "core/config/options.h"
#include "core/loader.h"
#include "core/paths.h"
#include "core/pipeline.h"
#include "lib/base/format.h"
#include "lib/base/names.h"
#include "lib/numerics/numerics.h"

#include <math.h>

/* What YAML makes of it without quotes. */
static json_object *
from_word(const char *word)
{
    if (g_str_equal(word, "true") || g_str_equal(word, "false"))
        return json_object_new_boolean(*word == 't');
    gint64 whole = 0;
    if (g_ascii_string_to_signed(word, 10, G_MININT64, G_MAXINT64, &whole, NULL))
        return json_object_new_int64(whole);
    char *end = NULL;
    double real = g_ascii_strtod(word, &end);
    return end != word && *end == '\0' && isfinite(real)
               ? json_object_new_double_s(real, format_exactly(real).text)
               : text(word);
}

static json_object *
from_node(const Node *node)
{
    if (node->kind == NODE_SCALAR)
        return node_is_null(node) ? NULL : node->quoted ? text(node->text) : from_word(node->text);
    json_object *container =
        node->kind == NODE_MAP ? json_object_new_object() : json_object_new_array();
    for (guint i = 0; i < node_count(node); i++) {
        if (node->kind == NODE_MAP)
            put(container, node_key(node, i)->text, from_node(node_item(node, i)));
        else
            json_object_array_add(container, from_node(node_item(node, i)));
    }
    return container;
}

/* --- Options --- */

static json_object *describe_option(const TspOption *option);

/* Where several plugins have one key, it takes what any of them does. */
static void
add_options(json_object *schema, const TspOption *table)
{
    json_object *properties = get(schema, "properties");
    for (const TspOption *option = table; option != NULL && option->name != NULL; option++) {
        if (option->flags & TSP_OPTION_HIDDEN) {
            g_autofree char *escaped = g_regex_escape_string(option->name, -1);
            g_autofree char *pattern = g_strconcat("^", escaped, "$", NULL);
            allow_keys(schema, pattern);
            continue;
        }
        json_object *earlier = get(properties, option->name), *own = describe_option(option);
        if (json_object_is_type(earlier, json_type_object) && !json_object_equal(earlier, own))
            own = either(json_object_get(earlier), own);
        put(properties, option->name, own);
    }
}

/* A map with these keys alone. It demands none, since a flag or --set may supply them. */
static json_object *
describe_table(const TspOption *table)
{
    json_object *schema =
        put(map_of("type", text("object")), "properties", json_object_new_object());
    add_options(schema, table);
    return put(schema, "additionalProperties", json_object_new_boolean(FALSE));
}

static json_object *
describe_members(const TspOption *members)
{
    json_object *schema = describe_table(members);
    for (const TspOption *member = members; member != NULL && member->name != NULL; member++) {
        if (member->flags & TSP_OPTION_REQUIRED)
            append(schema, "required", text(member->name));
    }
    return schema;
}

static json_object *
describe_choices(const char *joined)
{
    g_autoptr(GPtrArray) choices = names_split(joined);
    json_object *schema = json_object_new_object();
    for (guint i = 0; i < choices->len; i++) {
        json_object *unquoted = from_word(choices->pdata[i]);
        if (!json_object_is_type(unquoted, json_type_string))
            append(schema, "enum", text(choices->pdata[i]));
        append(schema, "enum", unquoted);
    }
    return schema;
}

static json_object *
describe_one(const TspOption *option)
{
    if (option->type == TSP_OPTION_MAP)
        return describe_members(option->members);
    if (option->type == TSP_OPTION_TEXT && option->choices != NULL)
        return describe_choices(option->choices);
    json_object *schema = defined_as(options_type_name(option->type));
    if (option->flags & TSP_OPTION_BLOCKS)
        return either(schema, defined_as("block-type"));
    if ((option->flags & TSP_OPTION_NONNEGATIVE) &&
        (option->type == TSP_OPTION_INT || option->type == TSP_OPTION_REAL))
        put(extensible(schema), "minimum", json_object_new_int(0));
    return schema;
}

/* See TSP_OPTION_KEYED. */
static json_object *
describe_keyed(const TspOption *members)
{
    json_object *rest = either(describe_option(&members[1]), describe_members(&members[1]));
    return put(map_of("type", text("object")), "additionalProperties", rest);
}

static json_object *
describe_option(const TspOption *option)
{
    json_object *schema = describe_one(option);
    if (option->flags & TSP_OPTION_LIST) {
        json_object *list = put(map_of("type", text("array")), "items", schema);
        schema = either(option->flags & TSP_OPTION_KEYED ? describe_keyed(option->members)
                                                         : describe_one(option),
                        list);
    }
    if (option->help != NULL)
        put(extensible(schema), "description", text(option->help));
    g_auto(NodeOrigin) origin = origin_new(NULL, ".");
    const char *yaml = option->fallback ?: "";
    g_autoptr(Node) fallback = document_read_text(yaml, strlen(yaml), &origin, FALSE, NULL);
    if (fallback != NULL && !node_is_null(fallback))
        put(extensible(schema), "default", from_node(fallback));
    return schema;
}

/* --- Plugins --- */

/* The plugin's own options, and the keys that `shared` has for every plugin of its kind. */
static json_object *
describe_with_shared(const TspOption *table, json_object *shared)
{
    json_object *schema = describe_table(table), *properties = get(schema, "properties");
    for (struct lh_entry *entry = first_entry(get(shared, "properties")); entry != NULL;
         entry = entry->next) {
        if (get(properties, entry->k) == NULL)
            put(properties, entry->k, json_object_new_boolean(TRUE));
    }
    return schema;
}

static json_object *
names_a_plugin(void)
{
    return append(json_object_new_object(), "required", text("plugin"));
}

static void
add_kind(json_object *definitions, TspPluginKind kind, const char *storing)
{
    g_autofree char *names_key = g_strconcat(plugin_kind_name(kind), "-name", NULL);
    g_autofree char *map_key = g_strconcat(plugin_kind_name(kind), "-map", NULL);
    json_object *map = get(definitions, map_key);
    json_object *unnamed = kind == TSP_KIND_SOURCE ? describe_with_shared(NULL, map) : NULL;

    g_autoptr(GPtrArray) names = plugin_names(kind);
    for (guint i = 0; i < names->len; i++) {
        json_object *choice = map_of("const", text(names->pdata[i]));
        append(get(definitions, names_key), "anyOf", choice);
        /* One that lacks a library here may have any options elsewhere. */
        const Plugin *loaded = plugin_load(kind, names->pdata[i], NULL);
        if (loaded == NULL)
            continue;
        const TspPlugin *plugin = &loaded->table;
        put(choice, "description", text(plugin->summary ?: ""));
        json_object *is_named = put(names_a_plugin(), "properties",
                                    map_of("plugin", map_of("const", text(plugin->name))));
        append(map, "allOf",
               put(map_of("if", is_named), "then", describe_with_shared(plugin->options, map)));

        if (kind == TSP_KIND_SOURCE)
            add_options(unnamed, plugin->options);
        else if (kind == TSP_KIND_BACKEND)
            add_options(get(definitions, "launch"), plugin->launch_options);
        else if (g_str_equal(plugin->name, storing))
            put(definitions, "store-map", describe_with_shared(plugin->options, map));
    }
    if (unnamed != NULL)
        append(map, "allOf", put(map_of("if", names_a_plugin()), "else", unnamed));
}

static void
add_dtypes(json_object *definitions)
{
    json_object *argument = get(definitions, "argument");
    g_autoptr(GString) others = g_string_new("^((torch|numpy|np)\\.)?(");
    const DtypeRow *row = NULL;
    for (TspDtype dtype = TSP_BOOL; (row = dtype_row(dtype)) != NULL; dtype++) {
        append(get(definitions, dtype_is_block(dtype) ? "block-type" : "dtype-name"), "enum",
               text(row->info.name));
        if (dtype_is_block(dtype))
            continue;
        put(get(argument, "properties"), row->info.name,
            put(extensible(defined_as("element")), "description", text("a scalar")));
        g_string_append_printf(others, "%s|", row->spellings[SPELLING_PYTHON]);
        for (const char *const *alias = row->aliases; *alias != NULL; alias++)
            g_string_append_printf(others, "%s|", *alias);
    }
    g_string_append(g_string_truncate(others, others->len - 1), ")$");
    put(get(definitions, "dtype-alias"), "pattern", text(others->str));
    put(argument, "patternProperties", map_of(others->str, defined_as("element")));
}

char *
schema_text(GError **error)
{
    g_autofree char *data = g_path_get_dirname(paths_get()->pipelines);
    g_autofree char *path = g_build_filename(data, "kit", "schema", "outline.yaml", NULL);
    g_autoptr(Node) outline = document_read_file(path, path, error);
    g_autoptr(Node) store = outline != NULL ? pipeline_read_shipped("defaults/store", error) : NULL;
    const Node *storing = store != NULL ? node_require(store, "plugin", "store", error) : NULL;
    if (storing == NULL || node_require(outline, "definitions", "the outline", error) == NULL)
        return NULL;

    json_object *schema = from_node(outline), *definitions = get(schema, "definitions");
    add_dtypes(definitions);
    for (TspPluginKind kind = TSP_KIND_BACKEND; kind <= TSP_KIND_ANALYSIS; kind++)
        add_kind(definitions, kind, storing->text);
    schema_loosen(schema);

    int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    char *written = g_strdup(json_object_to_json_string_ext(schema, style));
    json_object_put(schema);
    return written;
}
