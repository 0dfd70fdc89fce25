/* SQLite checks that a graph is JSON. It is then copied, with each node's `counter` as its `id`. */
#include "plugins/analysis/ttnn-json/graph.h"

#include <inttypes.h>

#define COUNTER_KEY "\"counter\""
#define ID_KEY "\"id\""

static const char *
skip_space(const char *at)
{
    while (g_ascii_isspace(*at))
        at++;
    return at;
}

/* The comma or closing bracket after a value or a member, or else the end of the text. */
static const char *
find_end(const char *at)
{
    for (int depth = 0; *at != '\0'; at++) {
        if (*at == '"') {
            for (at++; *at != '"'; at++)
                at += *at == '\\';
        } else if (*at == '[' || *at == '{') {
            depth++;
        } else if (*at == ']' || *at == '}' ? depth-- == 0 : *at == ',' && depth == 0) {
            break;
        }
    }
    return at;
}

static const char *
put_until(GString *text, const char *at, const char *end)
{
    put_bytes(text, at, (size_t)(end - at));
    put(text, ",");
    return end;
}

static const char *
next_item(const char *end)
{
    return skip_space(end + (*end == ','));
}

/* Returns what follows the node. */
static const char *
put_node(GString *text, const char *at)
{
    const char *id = NULL, *counter = NULL;
    put(text, "{");
    for (at = skip_space(at + 1); *at != '}';) {
        const char *end = find_end(at);
        if (strncmp(at, COUNTER_KEY, strlen(COUNTER_KEY)) == 0)
            counter = at + strlen(COUNTER_KEY);
        else if (strncmp(at, ID_KEY, strlen(ID_KEY)) == 0)
            id = at + strlen(ID_KEY);
        else
            put_until(text, at, end);
        at = next_item(end);
    }
    id = counter ?: id;
    if (id != NULL) {
        put(text, ID_KEY);
        put_until(text, id, find_end(id));
    }
    put_end(text, '}');
    return skip_space(at + 1);
}

void
graph_put(JsonStream *stream, sqlite3_stmt *is_json, const Rows *row)
{
    GString *text = stream->text;
    const char *stored = rows_text(row, GRAPH_TEXT) ?: "[]";
    g_autofree char *repaired = g_str_is_ascii(stored) ? NULL : g_utf8_make_valid(stored, -1);
    const char *at = repaired ?: stored;
    sqlite3_bind_text(is_json, 1, at, -1, SQLITE_STATIC);
    gboolean is_valid = report_step(stream->report, is_json) && sqlite3_column_int(is_json, 0);
    sqlite3_reset(is_json);
    if (!is_valid) {
        report_warn(stream->report, "the captured graph of operation %" PRId64 " is not JSON",
                    rows_integer(row, COLUMN_ID));
        put(text, "\"{}\","); /* A string, as the visualizer has it. */
        return;
    }
    at = skip_space(at);
    if (*at != '[') {
        put_until(text, at, find_end(at));
        return;
    }
    put(text, "[");
    for (at = skip_space(at + 1); *at != ']';)
        at = next_item(*at == '{' ? put_node(text, at) : put_until(text, at, find_end(at)));
    put_end(text, ']');
}
