#include "cli/json.h"

#include "cli/wording.h"
#include "plugins/common/format.h"

#include <json.h>
#include <math.h>
#include <stdio.h>

struct JsonTables {
    GPtrArray *names;
    GHashTable *rows; /* GString, by name. */
};

static json_object *
from_real(double number)
{
    if (!isfinite(number))
        return json_object_new_string(format_real(number).text);
    /* The fewest digits that read back as the same number. */
    Word word = format_digits(number, 15);
    for (int digits = 16; g_ascii_strtod(word.text, NULL) != number && digits <= 17; digits++)
        word = format_digits(number, digits);
    return json_object_new_double_s(number, word.text);
}

static json_object *
from_value(const TspValue *value)
{
    g_autofree char *text = value->text != NULL ? g_utf8_make_valid(value->text, -1) : NULL;
    json_object *container = NULL;
    switch (value->type) {
    case TSP_VALUE_BOOL:
        return json_object_new_boolean(value->integer != 0);
    case TSP_VALUE_INT:
        return json_object_new_int64(value->integer);
    case TSP_VALUE_UINT:
        return json_object_new_uint64((uint64_t)value->integer);
    case TSP_VALUE_REAL:
        return from_real(value->real);
    case TSP_VALUE_TEXT:
        return text != NULL ? json_object_new_string(text) : NULL;
    case TSP_VALUE_LIST:
        container = json_object_new_array();
        for (size_t i = 0; i < value->count; i++)
            json_object_array_add(container, from_value(&value->items[i]));
        return container;
    case TSP_VALUE_MAP:
        container = json_object_new_object();
        for (size_t i = 0; i < value->count; i++) {
            g_autofree char *key = g_utf8_make_valid(value->items[i].key ?: "", -1);
            json_object_object_add(container, key, from_value(&value->items[i]));
        }
        return container;
    default:
        return NULL;
    }
}

static void
append_value(GString *text, const TspValue *value)
{
    json_object *object = from_value(value);
    g_string_append(text, json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(object);
}

static void
free_rows(void *rows)
{
    g_string_free(rows, TRUE);
}

JsonTables *
json_tables_new(void)
{
    JsonTables *tables = g_new(JsonTables, 1);
    tables->names = g_ptr_array_new_with_free_func(g_free);
    tables->rows = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_rows);
    return tables;
}

void
json_tables_free(JsonTables *tables)
{
    g_hash_table_unref(tables->rows);
    g_ptr_array_unref(tables->names);
    g_free(tables);
}

void
json_tables_add(JsonTables *tables, const char *table, const TspValue *row)
{
    GString *rows = g_hash_table_lookup(tables->rows, table);
    if (rows == NULL) {
        char *name = g_strdup(table);
        g_ptr_array_add(tables->names, name);
        g_hash_table_insert(tables->rows, name, rows = g_string_new(NULL));
    }
    append_value(g_string_append(rows, rows->len > 0 ? ",\n" : "\n"), row);
}

static TspValue
optional_int(const char *key, gboolean known, int64_t number)
{
    return known ? (TspValue)TSP_INT(key, number) : (TspValue)TSP_NONE(key);
}

static void
append_finding(GString *text, const TspFinding *finding)
{
    TspValue index[TSP_MAX_DIMS];
    for (int32_t dim = 0; finding->index != NULL && dim < finding->index_ndim; dim++)
        index[dim] = (TspValue)TSP_INT(NULL, finding->index[dim]);
    gboolean has_op = finding->op != NULL;
    const TspOp *op = has_op ? finding->op : &(TspOp){0};
    const TspValue items[] = {
        TSP_INT("id", finding->id),
        optional_int("cause", finding->cause != 0, (int64_t)finding->cause),
        TSP_TEXT("plugin", finding->plugin),
        TSP_TEXT("kind", finding->kind),
        TSP_TEXT("severity", severity_name(finding->severity)),
        TSP_TEXT("message", finding->message),
        TSP_TEXT("op", op->name),
        optional_int("call", has_op, op->call),
        TSP_TEXT("tensor", finding->tensor),
        optional_int("step", has_op, op->step),
        optional_int("rank", has_op, op->rank),
        finding->index != NULL ? (TspValue)TSP_LIST("index", index, finding->index_ndim)
                               : (TspValue)TSP_NONE("index"),
        TSP_TEXT("file", op->file),
        optional_int("line", op->line > 0, op->line),
        TSP_MAP("details", finding->details.items, finding->details.count),
    };
    append_value(text, &(TspValue)TSP_MAP(NULL, items, G_N_ELEMENTS(items)));
}

static void
append_key(GString *text, const char *key)
{
    append_value(g_string_append(text, text->len > 0 ? ",\n" : "{"),
                 &(TspValue)TSP_TEXT(NULL, key));
    g_string_append_c(text, ':');
}

static void
append_member(GString *text, TspValue value)
{
    append_key(text, value.key);
    append_value(text, &value);
}

static void
append_cases(GString *text, const TspResult *result)
{
    append_key(text, "cases");
    g_string_append_c(text, '[');
    for (size_t i = 0; i < result->case_count; i++) {
        const TspResult *one = result->cases[i];
        const TspValue items[] = {TSP_INT("case", one->case_number),
                                  TSP_TEXT("name", one->case_name),
                                  TSP_TEXT("verdict", verdict_name(one->verdict)),
                                  TSP_INT("checked", one->checked),
                                  TSP_TEXT("error", one->error),
                                  TSP_FLAG("unavailable", one->unavailable)};
        append_value(g_string_append(text, i > 0 ? ",\n" : "\n"),
                     &(TspValue)TSP_MAP(NULL, items, G_N_ELEMENTS(items)));
    }
    g_string_append_c(text, ']');
}

void
json_print_result(const TspResult *result, const JsonTables *tables, gboolean skipped)
{
    static const char *const reserved[] = {"verdict", "checked",  "unchecked", "error", "skipped",
                                           "notices", "findings", "cases",     NULL};
    g_autoptr(GString) text = g_string_new(NULL);
    append_member(text, (TspValue)TSP_TEXT("verdict", verdict_name(result->verdict)));
    append_member(text, (TspValue)TSP_INT("checked", result->checked));
    append_member(text, (TspValue)TSP_INT("unchecked", result->unchecked));
    if (result->error != NULL)
        append_member(text, (TspValue)TSP_TEXT(skipped ? "skipped" : "error", result->error));
    if (result->compiled_only)
        append_member(text, (TspValue)TSP_FLAG("compiled_only", TRUE));
    if (result->case_count > 0)
        append_cases(text, result);

    g_autofree TspValue *notices = g_new(TspValue, result->notice_count);
    for (size_t i = 0; i < result->notice_count; i++)
        notices[i] = (TspValue)TSP_TEXT(NULL, result->notices[i]);
    append_member(text, (TspValue)TSP_LIST("notices", notices, result->notice_count));

    append_key(text, "findings");
    g_string_append_c(text, '[');
    for (size_t i = 0; i < result->finding_count; i++)
        append_finding(g_string_append(text, i > 0 ? ",\n" : "\n"), result->findings[i]);
    g_string_append_c(text, ']');

    for (guint i = 0; tables != NULL && i < tables->names->len; i++) {
        const char *name = tables->names->pdata[i];
        const GString *rows = g_hash_table_lookup(tables->rows, name);
        g_autofree char *key =
            g_strconcat(name, g_strv_contains(reserved, name) ? "_rows" : "", NULL);
        append_key(text, key);
        g_string_append_c(g_string_append(g_string_append_c(text, '['), rows->str), ']');
    }
    printf("%s}\n", text->str);
}

void
json_print_member(const char *key, const TspValue *value)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_key(text, key);
    append_value(text, value);
    printf("%s}\n", text->str);
}
