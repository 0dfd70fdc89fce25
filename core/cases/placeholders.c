#include "core/cases/placeholders.h"

#include "core/cases/expression.h"
#include "core/config/document.h"
#include "core/config/scalar.h"
#include "core/error.h"
#include "lib/base/format.h"
#include "lib/base/names.h"

#include <math.h>

/* Unlike node_get(), it finds a null too, which leaves a key unset. */
static const Node *
find_value(const Node *values, const char *name)
{
    for (guint i = 0; i < node_count(values); i++) {
        if (g_str_equal(node_key(values, i)->text, name))
            return node_item(values, i);
    }
    return NULL;
}

static gboolean
look_up(const void *values, const char *name, double *number, GError **error)
{
    const Node *value = find_value(values, name);
    if (value != NULL)
        return scalar_real(value, name, number, error);

    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < node_count(values); i++)
        g_ptr_array_add(names, node_key(values, i)->text);
    g_autofree char *hint = names_suggest(name, names);
    return fail(error, "this case has no '%s'%s", name, hint);
}

static gboolean
append_value(GString *text, const char *inside, const Node *values, GError **error)
{
    const Node *value = find_value(values, inside);
    if (value != NULL && value->kind != NODE_SCALAR)
        return fail(error, "a list or a map cannot be a part of a longer text");
    double number = 0;
    if (value == NULL && !expression_evaluate(inside, look_up, values, &number, error))
        return FALSE;
    if (value != NULL)
        g_string_append(text, value->text);
    else if (number == trunc(number) && fabs(number) < 0x1p63)
        g_string_append_printf(text, "%" G_GINT64_FORMAT, (gint64)number);
    else
        g_string_append(text, format_digits(number, 17).text);
    return TRUE;
}

static Node *
empty_copy(const Node *node)
{
    Node *copy = node_new(node->kind, &node->origin);
    copy->line = node->line;
    copy->column = node->column;
    copy->quoted = node->quoted;
    return copy;
}

static Node *
fill_scalar(const Node *node, const Node *values, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    gboolean has_case_number = FALSE;
    const char *last_end = strrchr(node->text, '}') ?: node->text;
    for (const char *at = node->text; *at != '\0';) {
        const char *end = at < last_end && g_str_has_prefix(at, "${") ? strchr(at, '}') : NULL;
        if (end == NULL) {
            g_string_append_c(text, *at);
            at += g_str_has_prefix(at, "$${") ? 2 : 1;
            continue;
        }
        g_autofree char *inside = g_strstrip(g_strndup(at + 2, end - at - 2));
        const Node *whole = at == node->text && end[1] == '\0' ? find_value(values, inside) : NULL;
        if (whole != NULL && (whole->kind != NODE_SCALAR || node_is_null(whole)))
            return node_ref(whole);
        if (!append_value(text, inside, values, error)) {
            if ((*error)->code != ERROR_LOCATED)
                g_prefix_error(error, "${%.200s}: ", inside);
            node_blame(node, error);
            return NULL;
        }
        if (text->len > DOCUMENT_MAX_BYTES) {
            node_fail(node, error, "too large: over %d MiB once it is filled in",
                      DOCUMENT_MAX_BYTES >> 20);
            return NULL;
        }
        has_case_number |= g_str_equal(inside, "case");
        at = end + 1;
    }
    Node *filled = empty_copy(node);
    filled->has_case_number = has_case_number;
    filled->weight += text->len / sizeof(Node);
    filled->text = g_string_free(g_steal_pointer(&text), FALSE);
    return filled;
}

Node *
placeholders_fill(const Node *node, const Node *values, GError **error)
{
    if (node->kind == NODE_SCALAR)
        return strstr(node->text, "${") != NULL ? fill_scalar(node, values, error) : node_ref(node);

    g_autoptr(Node) copy = empty_copy(node);
    for (guint i = 0; i < node_count(node); i++) {
        g_autoptr(Node) key = NULL;
        if (node->kind == NODE_MAP &&
            (key = placeholders_fill(node_key(node, i), values, error)) == NULL)
            return NULL;
        if (key != NULL && key->kind != NODE_SCALAR) {
            node_fail(node_key(node, i), error, "a key must be a single value");
            return NULL;
        }
        Node *item = placeholders_fill(node_item(node, i), values, error);
        if (item == NULL)
            return NULL;
        node_append(copy, g_steal_pointer(&key), item);
        if (copy->weight > DOCUMENT_MAX_NODES) {
            node_fail(node, error, "too large: over %d values once it is filled in",
                      DOCUMENT_MAX_NODES);
            return NULL;
        }
    }
    return g_steal_pointer(&copy);
}
