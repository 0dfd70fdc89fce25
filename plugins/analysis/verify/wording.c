#include "plugins/analysis/verify/wording.h"

#include "lib/analysis/tensor.h"
#include "lib/analysis/verification.h"
#include "lib/base/format.h"

#include <inttypes.h>

enum {
    MOST_INPUTS_SHOWN = 6
};

static void
append_value(GString *text, const TspValue *value)
{
    if (value->type == TSP_VALUE_LIST) {
        g_string_append_c(text, '[');
        for (size_t i = 0; i < value->count; i++)
            append_value(g_string_append(text, i > 0 ? ", " : ""), &value->items[i]);
        g_string_append_c(text, ']');
    } else if (value->type == TSP_VALUE_INT) {
        g_string_append_printf(text, "%" PRId64, value->integer);
    } else {
        g_string_append(text, value->type == TSP_VALUE_REAL   ? format_real(value->real).text
                              : value->type != TSP_VALUE_BOOL ? value->text ?: "none"
                              : value->integer                ? "true"
                                                              : "false");
    }
}

char *
wording_operand(const TspValue *operand)
{
    GString *text = g_string_append_c(g_string_new(operand->key), '=');
    append_value(text, operand);
    return g_string_free(text, FALSE);
}

int64_t
wording_offset(const TspOp *op, const char *name)
{
    return tsp_value_get(tsp_value_get(&op->attributes, "offsets"), name)->integer;
}

static void
describe_tensor(const TspHost *host, const TspTensor *tensor, GString *message)
{
    TspView view = tensor->view;
    view.strides = tensor->original_strides ?: view.strides;
    g_autofree char *name = tensor_element_name(tensor, -1);
    g_autofree char *shape = format_index(view.shape, view.ndim);
    g_autofree char *strides =
        view_is_row_major(&view) ? NULL : format_index(view.strides, view.ndim);
    g_string_append_printf(message, "\n%s %s: %s%s%s%s", tensor_direction_name(tensor), name,
                           tensor_dtype_name(host, tensor), shape,
                           strides != NULL ? ", strides " : "", strides ?: "");
    int64_t offset = wording_offset(tensor->op, tensor->name);
    if (offset != 0)
        g_string_append_printf(message, ", storage offset %" PRId64, offset);
}

static void
describe_call(const TspHost *host, const TspTensor *output, const GPtrArray *inputs,
              GString *message)
{
    const TspValue *operands = tsp_value_get(&output->op->attributes, "operands");
    g_string_append_printf(message, "\n%s%s%s", output->op->type ?: output->op->name,
                           output->device != NULL ? " on " : "", output->device ?: "");
    for (size_t i = 0; operands->type == TSP_VALUE_MAP && i < operands->count; i++) {
        g_autofree char *operand = wording_operand(&operands->items[i]);
        g_string_append_printf(message, "%s%s", i == 0 ? ", with " : ", ", operand);
    }
    for (guint i = 0; i < MIN(inputs->len, MOST_INPUTS_SHOWN); i++)
        describe_tensor(host, inputs->pdata[i], message);
    if (inputs->len > MOST_INPUTS_SHOWN)
        g_string_append_printf(message, "\nand %u more inputs", inputs->len - MOST_INPUTS_SHOWN);
    describe_tensor(host, output, message);
}

static uint64_t
report_shape(const TspHost *host, const TspTensor *tensor, const GPtrArray *inputs,
             const TspView *expected, uint64_t cause)
{
    g_autofree char *name = tensor_element_name(tensor, -1);
    g_autofree char *shape = format_index(expected->shape, expected->ndim);
    g_autoptr(GString) message = g_string_new(NULL);
    g_string_printf(message, "%s is wrong for these inputs: its shape should be %s", name, shape);
    describe_call(host, tensor, inputs, message);
    const TspValue details[] = {TSP_TEXT("pattern", "unexplained"),
                                TSP_TEXT("type", tensor->op->type),
                                TSP_TEXT("reference_shape", shape)};
    return tensor_report(host, tensor, -1,
                         (TspFinding){.kind = "mismatch",
                                      .cause = cause,
                                      .message = message->str,
                                      .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details))});
}

uint64_t
wording_report(const TspHost *host, const TspTensor *tensor, const GPtrArray *inputs,
               const TspVerifyRule *rule, const TspVerification *found, uint64_t cause)
{
    const TspTensor *reference = host->variant(host, tensor, found->reference);
    if (tsp_view_count(&reference->view) != tsp_view_count(&tensor->view))
        return report_shape(host, tensor, inputs, &reference->view, cause);
    int64_t position = found->position;
    g_auto(MismatchPattern) pattern = verification_pattern(host, tensor, rule, found, &position);
    g_autofree char *name = tensor_element_name(tensor, -1);
    g_autoptr(GString) message = g_string_new(NULL);
    g_string_printf(message, "%s is wrong for these inputs", name);
    if (found->outside > 0 && pattern.number.key == NULL)
        g_string_append_printf(message, " in %" PRIu64 " of %s", found->outside,
                               format_count(tsp_view_count(&tensor->view), "element").text);
    if (pattern.sentence != NULL)
        g_string_append_printf(message, ": %s", pattern.sentence);
    if (pattern.region != NULL && found->outside > 1 &&
        (pattern.sentence == NULL || g_str_equal(pattern.name, "sparse")))
        g_string_append_printf(message, ", within %s", pattern.region);

    g_autofree char *element = tensor_element_name(tensor, position);
    g_autofree char *actual = tensor_format_element(host, tensor, position, 9);
    g_autofree char *expected = tensor_format_element(host, reference, position, 9);
    g_string_append_printf(message, "\n%s is %s, and should be %s", element, actual, expected);
    if (found->failed == TSP_TEST_ELEMENT && found->allowed > 0)
        g_string_append_printf(message, "; rounding explains an error of %s",
                               format_digits(found->allowed, 2).text);
    const char *fault = tsp_value_get(&tensor->op->attributes, "fault")->text;
    if (fault != NULL)
        g_string_append_printf(message, "\n%s", fault);
    describe_call(host, tensor, inputs, message);

    TspValue details[VERIFICATION_VALUES + 6] = {
        TSP_TEXT("pattern", pattern.name),
        TSP_TEXT("region", pattern.region),
        TSP_TEXT("type", tensor->op->type),
        TSP_REAL("actual", tensor_element(host, tensor, position)),
        TSP_REAL("reference", tensor_element(host, reference, position)),
        pattern.number};
    size_t count = pattern.number.key != NULL ? 6 : 5;
    count += verification_values(tensor, rule, found, details + count);
    return tensor_report(host, tensor, position,
                         (TspFinding){.kind = "mismatch",
                                      .cause = cause,
                                      .message = message->str,
                                      .details = TSP_MAP(NULL, details, count)});
}
