#include "core/cases/expression.h"

#include "core/error.h"
#include "lib/base/names.h"

#include <math.h>

enum {
    MOST_NESTED = 64
};

typedef struct {
    const char *at;
    ExpressionLookup lookup;
    const void *context;
    int depth;
    GError *error; /* Once it is set, the values mean nothing. */
} Parser;

static double read_sum(Parser *parser);

static double
divide_up(double dividend, double divisor)
{
    return ceil(dividend / divisor);
}

static const struct {
    const char *name;
    double (*unary)(double);
    double (*binary)(double, double);
} functions[] = {
    {"cdiv", .binary = divide_up}, {"min", .binary = fmin}, {"max", .binary = fmax},
    {"ceil", .unary = ceil},       {"floor", floor},        {"sqrt", sqrt},
};

static gboolean
take(Parser *parser, const char *token)
{
    parser->at += strspn(parser->at, " \t");
    if (parser->error != NULL || !g_str_has_prefix(parser->at, token))
        return FALSE;
    parser->at += strlen(token);
    return TRUE;
}

static void
expected(Parser *parser, const char *what)
{
    if (parser->error == NULL && *parser->at == '\0')
        fail(&parser->error, "%s is missing at the end", what);
    else if (parser->error == NULL)
        fail(&parser->error, "expected %s at '%s'", what, parser->at);
}

static double
read_until(Parser *parser, const char *token)
{
    double value = read_sum(parser);
    g_autofree char *quoted = g_strdup_printf("'%s'", token);
    if (!take(parser, token))
        expected(parser, quoted);
    return value;
}

static double
read_call(Parser *parser, const char *name)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        g_ptr_array_add(names, (char *)functions[i].name);
        if (!g_str_equal(name, functions[i].name))
            continue;
        if (functions[i].unary != NULL)
            return functions[i].unary(read_until(parser, ")"));
        double first = read_until(parser, ",");
        return functions[i].binary(first, read_until(parser, ")"));
    }
    g_autofree char *hint = names_suggest(name, names);
    fail(&parser->error, "unknown function '%s'%s", name, hint);
    return 0;
}

static double
read_operand(Parser *parser)
{
    double value = 0;
    if (take(parser, "("))
        return read_until(parser, ")");
    const char *start = parser->at;
    if (g_ascii_isdigit(*start) || *start == '.')
        value = g_ascii_strtod(start, (char **)&parser->at);
    if (parser->at != start || parser->error != NULL)
        return value;

    while (g_ascii_isalnum(*parser->at) || *parser->at == '_')
        parser->at++;
    g_autofree char *name = g_strndup(start, parser->at - start);
    if (*name == '\0')
        expected(parser, "a number or a name");
    else if (take(parser, "("))
        value = read_call(parser, name);
    else
        parser->lookup(parser->context, name, &value, &parser->error);
    return value;
}

static double
read_signed(Parser *parser)
{
    if (++parser->depth > MOST_NESTED && parser->error == NULL)
        fail(&parser->error, "nested more than %d deep", MOST_NESTED);
    double value = take(parser, "-") ? -read_signed(parser) : read_operand(parser);
    parser->depth--;
    return value;
}

static double
read_product(Parser *parser)
{
    double value = read_signed(parser);
    while (TRUE) {
        if (take(parser, "*"))
            value *= read_signed(parser);
        else if (take(parser, "//"))
            value = floor(value / read_signed(parser));
        else if (take(parser, "/"))
            value /= read_signed(parser);
        else if (take(parser, "%"))
            value = fmod(value, read_signed(parser));
        else
            return value;
    }
}

static double
read_sum(Parser *parser)
{
    double value = read_product(parser);
    while (TRUE) {
        if (take(parser, "+"))
            value += read_product(parser);
        else if (take(parser, "-"))
            value -= read_product(parser);
        else
            return value;
    }
}

gboolean
expression_evaluate(const char *text, ExpressionLookup lookup, const void *context, double *result,
                    GError **error)
{
    Parser parser = {text, lookup, context};
    *result = read_sum(&parser);
    if (*parser.at != '\0')
        expected(&parser, "an operator");
    if (parser.error == NULL && !isfinite(*result))
        fail(&parser.error, "the result is not a finite number");
    if (parser.error == NULL)
        return TRUE;
    g_propagate_error(error, parser.error);
    return FALSE;
}
