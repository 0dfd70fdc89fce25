#include "plugins/analysis/html/entries.h"

#include "lib/analysis/tensor.h"
#include "lib/base/format.h"
#include "lib/base/json.h"
#include "plugins/analysis/html/redact.h"

#include <inttypes.h>
#include <math.h>

enum {
    LONGEST_TEXT = 16 << 10
};

static char *
intern(const char *text)
{
    if (text == NULL || strnlen(text, LONGEST_TEXT + 1) <= LONGEST_TEXT)
        return text != NULL ? g_ref_string_new_intern(text) : NULL;
    g_autofree char *start = g_strdup_printf("%.*s … (cut short)", LONGEST_TEXT, text);
    return g_ref_string_new_intern(start);
}

static void
release_texts(char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (texts[i] != NULL)
            g_ref_string_release(texts[i]);
    }
}

/* The page shows a map as lines of "key<TAB>value". */
static void
append_map(GString *lines, const TspValue *map)
{
    for (size_t i = 0; i < map->count; i++) {
        const TspValue *item = &map->items[i];
        g_string_append_printf(lines, "%s\t", item->key ?: "");
        if (item->type == TSP_VALUE_INT)
            g_string_append_printf(lines, "%" PRId64, item->integer);
        else if (item->type == TSP_VALUE_TEXT && item->text != NULL && !strchr(item->text, '\n'))
            g_string_append(lines, item->text);
        else
            json_append(lines, item);
        g_string_append_c(lines, '\n');
    }
}

static void
append_scalar(GString *lines, const TspArg *arg)
{
    union {
        float f32;
        double f64;
        int64_t i64;
        int32_t i32;
    } value = {.i64 = 0};
    memcpy(&value, arg->scalar, sizeof value);
    if (arg->dtype == TSP_F32 || arg->dtype == TSP_F64) {
        g_string_append(lines, arg->dtype == TSP_F32 ? format_digits(value.f32, 8).text
                                                     : format_exactly(value.f64).text);
    } else if (arg->dtype == TSP_I32 || arg->dtype == TSP_U32) {
        g_string_append_printf(lines, "%" PRId64,
                               arg->dtype == TSP_I32 ? value.i32 : (int64_t)(uint32_t)value.i32);
    } else if (arg->dtype == TSP_I64 || arg->dtype == TSP_U64) {
        g_string_append_printf(lines, arg->dtype == TSP_I64 ? "%" PRId64 : "%" PRIu64, value.i64);
    } else {
        g_string_append(lines, "bytes");
        for (uint64_t i = 0; i < MIN(arg->bytes, sizeof arg->scalar); i++)
            g_string_append_printf(lines, " %02x", arg->scalar[i]);
    }
}

static void
append_launch(GString *lines, const TspLaunch *launch, gboolean is_verbatim)
{
    g_autofree char *options = is_verbatim ? NULL : redact_options(launch->options ?: "");
    const char *const texts[][2] = {{"backend", launch->backend},
                                    {"kernel", launch->file},
                                    {"entry", launch->entry},
                                    {"options", options ?: launch->options}};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (texts[i][1] != NULL && *texts[i][1] != '\0')
            g_string_append_printf(lines, "%s\t%s\n", texts[i][0], texts[i][1]);
    }
    int ndim = CLAMP(launch->grid_ndim, 0, 3);
    g_autofree char *global = format_index((const int64_t *)launch->global, ndim);
    g_autofree char *local = format_index((const int64_t *)launch->local, ndim);
    if (ndim > 0)
        g_string_append_printf(lines, "global\t%s\n", global);
    if (ndim > 0 && launch->local[0] > 0)
        g_string_append_printf(lines, "local\t%s\n", local);

    for (size_t i = 0; i < launch->arg_count; i++) {
        const TspArg *arg = launch->args[i];
        g_string_append_printf(lines, "argument %zu\t", i);
        if (arg->kind == TSP_ARG_SCALAR)
            append_scalar(lines, arg);
        else if (arg->kind == TSP_ARG_LOCAL)
            g_string_append_printf(lines, "%" PRIu64 " bytes of local memory", arg->bytes);
        else
            g_string_append_printf(lines, "%s (%s)", arg->tensor ?: "null",
                                   tensor_role_name(arg->kind));
        g_string_append_c(lines, '\n');
    }
    TspValue redacted = is_verbatim ? (TspValue){0} : redact_details(&launch->settings);
    append_map(lines, is_verbatim ? &launch->settings : &redacted);
    redacted_attributes_clear(&redacted);
}

static char *
intern_arguments(const OpEntry *entry, const TspOp *op, const TspLaunch *launch,
                 const TspValue *attributes)
{
    if (launch == NULL && attributes->count == 0)
        return NULL;
    g_autoptr(GString) lines = g_string_new(NULL);
    if (launch != NULL)
        append_launch(lines, launch, entry->is_verbatim);
    TspValue redacted = entry->is_verbatim ? (TspValue){0} : redact_attributes(op, attributes);
    append_map(lines, entry->is_verbatim ? attributes : &redacted);
    redacted_attributes_clear(&redacted);
    return intern(lines->str);
}

static double
number_of(const TspValue *map, const char *key)
{
    const TspValue *value = tsp_value_get(map, key);
    return value->type == TSP_VALUE_REAL                                   ? value->real
           : value->type == TSP_VALUE_INT || value->type == TSP_VALUE_UINT ? (double)value->integer
                                                                           : NAN;
}

Deviation *
deviation_new(const TspMeasurement *measurement)
{
    const TspValue *values = &measurement->values;
    Deviation deviation = {.basis = intern(tsp_value_get(values, "basis")->text ?: "stored"),
                           .relative_l2 = number_of(values, "relative_l2"),
                           .pcc = number_of(values, "pcc"),
                           .max_abs = number_of(values, "max_abs"),
                           .atol = number_of(values, "atol"),
                           .roundoff = number_of(values, "roundoff"),
                           .failed = tsp_value_get(values, "failed")->integer != 0,
                           .outside = number_of(values, "count"),
                           .nonfinite =
                               number_of(values, "nan_differs") + number_of(values, "inf_differs")};
    return g_memdup2(&deviation, sizeof deviation);
}

void
deviation_free(Deviation *deviation)
{
    g_ref_string_release(deviation->basis);
    g_free(deviation);
}

static void
tensor_entry_free(TensorEntry *entry)
{
    char *texts[] = {entry->name, entry->dtype, entry->shape, entry->device, entry->attributes};
    release_texts(texts, G_N_ELEMENTS(texts));
    g_slist_free_full(entry->deviations, (GDestroyNotify)deviation_free);
    g_free(entry);
}

static void
take_summary(TensorEntry *entry, const TspSummary *summary)
{
    if (summary->parts & TSP_SUMMARY_RANGE) {
        entry->min = summary->min;
        entry->max = summary->max;
    }
    if (summary->parts & TSP_SUMMARY_MEAN)
        entry->mean = summary->mean;
    if (summary->parts & TSP_SUMMARY_STD)
        entry->std = summary->std;
    if (summary->parts & TSP_SUMMARY_NONFINITE) {
        entry->nan = (double)summary->nan;
        entry->pos_inf = (double)summary->pos_inf;
        entry->neg_inf = (double)summary->neg_inf;
    }
    if (summary->parts & TSP_SUMMARY_SIGNS) {
        entry->zero = (double)summary->zero;
        entry->negative = (double)summary->negative;
    }
}

static void
tensor_entry_describe(TensorEntry *entry, const TspHost *host, const TspTensor *tensor)
{
    g_autofree char *shape = format_index(tensor->view.shape, tensor->view.ndim);
    entry->is_described = TRUE;
    entry->direction = tensor->direction;
    entry->slot = tensor->slot;
    entry->flags = tensor->flags;
    entry->has_values = tensor_has_values(tensor);
    entry->dtype = intern(tensor->original_dtype ?: tensor_dtype_name(host, tensor));
    entry->shape = intern(shape);
    entry->device = intern(tensor->device);
    const TspSummary *summary = tensor_best_summary(host, tensor);
    if (summary != NULL)
        take_summary(entry, summary);
}

static TensorEntry *
append_tensor(OpEntry *op, const char *name)
{
    TensorEntry entry = {intern(name), .min = NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    g_ptr_array_add(op->tensors, g_memdup2(&entry, sizeof entry));
    return op->tensors->pdata[op->tensors->len - 1];
}

TensorEntry *
op_entry_add_tensor(OpEntry *op, const TspHost *host, const TspTensor *tensor)
{
    TensorEntry *entry = op->tensors->len > 0 ? op->tensors->pdata[op->tensors->len - 1] : NULL;
    if (entry == NULL || entry->is_described || !g_str_equal(entry->name, tensor->name))
        entry = append_tensor(op, tensor->name);
    tensor_entry_describe(entry, host, tensor);
    entry->attributes = intern_arguments(op, tensor->op, NULL, &tensor->attributes);
    return entry;
}

TensorEntry *
op_entry_measured_tensor(OpEntry *op, const TspMeasurement *measurement)
{
    const TspTensor *actual = measurement->actual;
    for (guint i = op->tensors->len; i-- > 0;) {
        TensorEntry *entry = op->tensors->pdata[i];
        gboolean is_in_place =
            actual != NULL ? entry->direction == actual->direction && entry->slot == actual->slot
                           : entry->direction == TSP_OUTPUT;
        if ((is_in_place || !entry->is_described) && g_str_equal(entry->name, measurement->tensor))
            return entry;
    }
    return append_tensor(op, measurement->tensor);
}

TensorEntry *
op_entry_output(const OpEntry *op, int32_t slot)
{
    for (guint i = op->tensors->len; i-- > 0;) {
        TensorEntry *entry = op->tensors->pdata[i];
        if (entry->direction == TSP_OUTPUT && entry->slot == slot)
            return entry;
    }
    return NULL;
}

OpEntry *
op_entry_new(const TspOp *op, gboolean is_verbatim)
{
    g_autofree char *stack = is_verbatim ? NULL : redact_quotations(op->stack);
    OpEntry entry = {.id = op->id,
                     .parent = op->parent,
                     .name = intern(op->name),
                     .type = intern(op->type),
                     .file = intern(op->file),
                     .stack = intern(stack ?: op->stack),
                     .call = op->call,
                     .step = op->step,
                     .rank = op->rank,
                     .line = op->line,
                     .thread = op->thread,
                     .flags = op->flags,
                     .is_verbatim = is_verbatim,
                     .is_open = TRUE,
                     .duration = -1,
                     .omitted_min = NAN,
                     .omitted_max = NAN,
                     .tensors = g_ptr_array_new_with_free_func((GDestroyNotify)tensor_entry_free)};
    return g_memdup2(&entry, sizeof entry);
}

void
op_entry_complete(OpEntry *entry, const TspOp *op)
{
    entry->is_open = FALSE;
    entry->arguments = intern_arguments(entry, op, op->launch, &op->attributes);
    entry->can_extract = op->launch != NULL
                             ? op->launch->file != NULL
                             : tsp_value_get(&op->attributes, "torch_call")->type != TSP_VALUE_NONE;
    entry->is_device_time = op->device_end != 0;
    entry->begin = entry->is_device_time ? op->device_begin : op->host_begin;
    int64_t end = entry->is_device_time ? op->device_end : op->host_end;
    if (end != 0 && entry->begin >= 0 && end >= entry->begin)
        entry->duration = end - entry->begin;
}

void
op_entry_absorb(OpEntry *entry, const OpEntry *omitted)
{
    entry->omitted += 1 + omitted->omitted;
    entry->omitted_min = fmin(entry->omitted_min, omitted->omitted_min);
    entry->omitted_max = fmax(entry->omitted_max, omitted->omitted_max);
    entry->omitted_nonfinite += omitted->omitted_nonfinite;
    for (guint i = 0; i < omitted->tensors->len; i++) {
        const TensorEntry *tensor = omitted->tensors->pdata[i];
        if (tensor->direction != TSP_OUTPUT || (tensor->flags & TSP_TENSOR_UNINITIALIZED))
            continue;
        entry->omitted_min = fmin(entry->omitted_min, tensor->min);
        entry->omitted_max = fmax(entry->omitted_max, tensor->max);
        entry->omitted_nonfinite += fmax(0, tensor->nan + tensor->pos_inf + tensor->neg_inf);
    }
}

void
op_entry_free(OpEntry *entry)
{
    char *texts[] = {entry->name, entry->type, entry->file, entry->stack, entry->arguments};
    release_texts(texts, G_N_ELEMENTS(texts));
    g_ptr_array_unref(entry->tensors);
    g_free(entry);
}
