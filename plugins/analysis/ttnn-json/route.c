#include "plugins/analysis/ttnn-json/route.h"

#include "lib/base/names.h"

#include <inttypes.h>

#define ID_PART "/ID"
#define PAGE_FILTERS "operation_id|address|buffer_type|device_id"

typedef struct {
    const char *path;
    void (*serialize)(JsonStream *stream, const Route *route);
    const char *filters;
} RouteSpec;

static const RouteSpec known_routes[] = {
    {"operations", serialize_operations, ""},
    {"operations" ID_PART, serialize_operation, "device_id"},
    {"inputs-outputs", serialize_inputs_outputs, ""},
    {"tensors", serialize_tensors, "device_id|buffer_type"},
    {"tensors" ID_PART, serialize_tensor, ""},
    {"devices", serialize_devices, ""},
    {"operation-buffers", serialize_operations_buffers, "buffer_type|device_id"},
    {"operation-buffers" ID_PART, serialize_operation_buffers, "buffer_type|device_id"},
    {"buffer", serialize_next_buffer, "address|operation_id"},
    {"buffer-pages", serialize_buffer_pages, PAGE_FILTERS},
    {"buffer-chunks", serialize_buffer_chunks, PAGE_FILTERS},
};

static gboolean
parse_integer(const char *text, int64_t *number)
{
    return g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, number, NULL);
}

static const RouteSpec *
find_route(const TspHost *host, const TspValue *option, const char *path, int64_t *id)
{
    path += strspn(path, "/");
    path += g_str_has_prefix(path, "api/") ? strlen("api/") : 0;
    const char *slash = strchr(path, '/');
    g_autofree char *general =
        g_strdup_printf("%.*s%s", (int)strcspn(path, "/"), path, slash != NULL ? ID_PART : "");
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(known_routes); i++) {
        g_ptr_array_add(paths, (char *)known_routes[i].path);
        if (!g_str_equal(general, known_routes[i].path))
            continue;
        if (slash == NULL || parse_integer(slash + 1, id))
            return &known_routes[i];
        host->fail_at(host, option, "the id '%s' is not a whole number", slash + 1);
        return NULL;
    }
    g_autofree char *hint = names_suggest(general, paths);
    host->fail_at(host, option, "unknown route '%s'%s", path, hint);
    return NULL;
}

/* Some reports store a type's name in place of its number. */
static void
filter_by_type(const TspHost *host, GString *filter, const char *value)
{
    int64_t type = 0;
    if (!parse_integer(value, &type)) {
        host->notice(host, "as in the visualizer, a buffer_type that is no number is ignored; "
                           "DRAM is 0 and L1 is 1");
        return;
    }
    g_autofree char *name = g_ascii_strup(ttnn_buffer_kind((int)CLAMP(type, -1, G_MAXINT)), -1);
    g_string_append_printf(filter, " AND buffer_type IN (%" PRId64 ", '%s')", type, name);
}

/* Only known names and parsed numbers reach the SQL. */
static int
add_filter(const TspHost *host, const TspValue *option, const RouteSpec *known, const char *key,
           const char *value, GString *filter)
{
    g_autoptr(GPtrArray) allowed = names_split(known->filters);
    if (!g_ptr_array_find_with_equal_func(allowed, key, g_str_equal, NULL)) {
        g_autofree char *hint = names_suggest(key, allowed);
        return host->fail_at(host, option, "'%s' has no filter '%s'%s", known->path, key, hint);
    }
    if (g_str_equal(key, "buffer_type")) {
        filter_by_type(host, filter, value);
        return 0;
    }
    gboolean is_bound = known->serialize == serialize_next_buffer && !g_str_equal(key, "address");
    g_auto(GStrv) items = g_strsplit(*value != '\0' ? value : " ", ",", is_bound ? 1 : -1);
    g_string_append_printf(filter, " AND %s %s (", key, is_bound ? ">" : "IN");
    for (char **item = items; *item != NULL; item++) {
        int64_t number = 0;
        if (!parse_integer(g_strstrip(*item), &number))
            return host->fail_at(host, option, "%s takes whole numbers, not '%s'", key, value);
        g_string_append_printf(filter, "%" PRId64 "%c", number, item[1] != NULL ? ',' : ')');
    }
    return 0;
}

int
route_parse(const TspHost *host, const TspValue *option, Route *route)
{
    const char *query = option->text + strcspn(option->text, "?");
    g_autofree char *path = g_strndup(option->text, (gsize)(query - option->text));
    const RouteSpec *known = find_route(host, option, path, &route->id);
    if (known == NULL)
        return -1;
    g_autoptr(GError) error = NULL;
    g_autoptr(GHashTable) given =
        g_uri_parse_params(query + (*query == '?'), -1, "&", G_URI_PARAMS_WWW_FORM, &error);
    if (given == NULL)
        return host->fail_at(host, option, "'%s' is no query: %s", query, error->message);
    /* An address that was copied from the browser has one of these. */
    g_hash_table_remove(given, "tabId");
    g_hash_table_remove(given, "instanceId");

    g_autoptr(GString) filter = g_string_new("1");
    GHashTableIter each;
    g_hash_table_iter_init(&each, given);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        if (add_filter(host, option, known, key, value, filter) < 0)
            return -1;
    }
    if (known->serialize == serialize_next_buffer && g_hash_table_size(given) < 2)
        return host->fail_at(host, option, "'buffer' needs both address and operation_id");
    route->serialize = known->serialize;
    route->filter = g_strdup(filter->str);
    return 0;
}

void
route_clear(Route *route)
{
    g_clear_pointer(&route->filter, g_free);
}

/* For one key, SQLite's own scan is quicker than an index of all. */
static Rows *
rows_with_id(Report *report, TableId table, int64_t id, const char *filter)
{
    const char *columns = ttnn_tables[table].columns;
    g_autofree char *both = g_strdup_printf("%.*s = %" PRId64 " AND %s", (int)strcspn(columns, " "),
                                            columns, id, filter);
    return rows_new(report, table, both);
}

Rows *
route_subject(JsonStream *stream, const Route *route, TableId table, const char *noun)
{
    report_require(stream->report, table);
    Rows *rows = rows_with_id(stream->report, table, route->id, "1");
    if (!rows_next(rows) && !stream->report->failed)
        report_fail(stream->report, "it has no %s %" PRId64, noun, route->id);
    return rows;
}

Rows *
route_rows(JsonStream *stream, const Route *route, TableId table)
{
    return rows_with_id(stream->report, table, route->id, route->filter);
}
