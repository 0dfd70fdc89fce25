#include "lib/base/json.h"

#include "lib/base/format.h"

#include <json.h>
#include <math.h>

static json_object *
from_real(double number)
{
    if (!isfinite(number))
        return json_object_new_string(format_real(number).text);
    return json_object_new_double_s(number, format_exactly(number).text);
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

/* json-c leaves some terminal controls unescaped. Escaping them does not change the value. */
static void
append_safely(GString *text, const char *json)
{
    for (const char *at = json; *at != '\0'; at++) {
        gboolean starts = *at == 0x7f || (unsigned char)*at >= 0xc0;
        if (!starts || !format_is_unsafe(g_utf8_get_char(at)))
            continue;
        g_string_append_len(text, json, at - json);
        g_string_append_printf(text, "\\u%04x", g_utf8_get_char(at));
        json = g_utf8_next_char(at);
    }
    g_string_append(text, json);
}

void
json_append(GString *text, const TspValue *value)
{
    json_object *object = from_value(value);
    append_safely(text, json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(object);
}

TspValue
json_finding(const TspFinding *finding, FindingRow *row)
{
    TspValue *index = row->index;
    for (int32_t dim = 0; finding->index != NULL && dim < finding->index_ndim; dim++)
        index[dim] = (TspValue)TSP_INT(NULL, finding->index[dim]);
    gboolean has_op = finding->op != NULL;
    const TspOp *op = has_op ? finding->op : &(TspOp){0};
    const TspValue items[] = {
        TSP_INT("id", finding->id),
        json_optional("cause", finding->cause != 0, (int64_t)finding->cause),
        TSP_TEXT("plugin", finding->plugin),
        TSP_TEXT("kind", finding->kind),
        TSP_TEXT("severity", format_severity(finding->severity)),
        TSP_TEXT("message", finding->message),
        TSP_TEXT("op", op->name),
        json_optional("call", has_op, op->call),
        TSP_TEXT("tensor", finding->tensor),
        json_optional("step", has_op, op->step),
        json_optional("rank", has_op, op->rank),
        finding->index != NULL ? (TspValue)TSP_LIST("index", index, finding->index_ndim)
                               : (TspValue)TSP_NONE("index"),
        TSP_TEXT("file", op->file),
        json_optional("line", op->line > 0, op->line),
        TSP_MAP("details", finding->details.items, finding->details.count),
    };
    G_STATIC_ASSERT(sizeof items == sizeof row->items);
    return (TspValue)TSP_MAP(NULL, memcpy(row->items, items, sizeof items), G_N_ELEMENTS(items));
}
