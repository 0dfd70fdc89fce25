/* Fuzzes expressions and placeholders. The input is read as an expression, as text and as YAML. */
#include "core/cases/expression.h"
#include "core/cases/placeholders.h"
#include "core/config/document.h"
#include "tests/fuzz/harness.h"

#include <math.h>

static const char case_values[] =
    "{N: 4, S: -2.5, huge: 1e308, case: 1, word: cpu, none: ~, list: [1, [2]], map: {a: b}}";

static Node *
fill(const Node *node, const Node *values)
{
    g_autoptr(GError) error = NULL;
    Node *filled = placeholders_fill(node, values, &error);
    g_assert(filled != NULL ? error == NULL : g_str_has_prefix(error->message, "input:"));
    return filled;
}

static Node *
fill_text(const char *text, const Node *values)
{
    g_autoptr(Node) node = node_new_text(text, &values->origin);
    return fill(node, values);
}

static gboolean
look_up(G_GNUC_UNUSED const void *context, const char *name, double *value, GError **error)
{
    *value = 4;
    if (!g_str_equal(name, "N"))
        g_set_error_literal(error, G_FILE_ERROR, 0, "it is unknown");
    return g_str_equal(name, "N");
}

/* A placeholder must spell the expression's value with no loss. */
static void
check_expression(const char *text, const Node *values)
{
    g_autoptr(GError) error = NULL;
    double value = 0;
    gboolean is_valid = expression_evaluate(text, look_up, NULL, &value, &error);
    g_assert(is_valid ? error == NULL && isfinite(value) : *error->message != '\0');
    g_autofree char *placeholder = g_strdup_printf("${%s}", text);
    g_autoptr(Node) filled = fill_text(placeholder, values);
    g_assert(!is_valid || g_ascii_strtod(filled->text, NULL) == value);
}

static void
check_escaping(const char *text, const Node *values)
{
    g_autoptr(GString) escaped = g_string_new(text);
    g_string_replace(escaped, "${", "$${", 0);
    g_autoptr(Node) filled = fill_text(escaped->str, values);
    g_assert_cmpstr(filled->text, ==, text);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Node *values;
    if (values == NULL) {
        g_auto(NodeOrigin) origin = origin_new("input", ".");
        values = document_read_text(case_values, strlen(case_values), &origin, TRUE, NULL);
    }
    g_autofree char *text = g_strndup((const char *)data, size);
    check_expression(text, values);
    check_escaping(text, values);

    g_autoptr(GError) error = NULL;
    g_autoptr(Node) tree =
        document_read_text((const char *)data, size, &values->origin, TRUE, &error);
    g_assert((tree == NULL) == (error != NULL));
    g_autoptr(Node) filled = tree != NULL ? fill(tree, values) : NULL;
    g_assert(filled == NULL || tree->kind == NODE_SCALAR || node_count(filled) == node_count(tree));
    return 0;
}
