#include "lib/files/floats.h"

#include "lib/files/recode.h"

#include <math.h>

enum {
    /* More than a pickle can hold, unless its lists are shared. */
    MOST_NUMBERS = 1 << 24
};

gboolean
floats_holds_settings(const char *name)
{
    static const char *const keys[] = {
        "args", "cfg", "config", "hparams", "hyper_parameters", "param_groups", NULL};
    return g_strv_contains(keys, name) || g_str_has_suffix(name, "Namespace") ||
           g_str_has_suffix(name, "Arguments") || g_str_has_suffix(name, "Config");
}

typedef struct {
    const Description *description;
    GArray *numbers, *integers;
    uint64_t visits;
    gboolean has_floats;
} FloatCollector;

static gboolean
gather(FloatCollector *collector, const PyObject *object, int32_t dim)
{
    collector->visits++;
    if (dim == collector->description->ndim) {
        double number = object->type == PY_REAL ? object->real : (double)object->integer;
        g_array_append_val(collector->numbers, number);
        int64_t integer = object->type == PY_INT ? object->integer : 0;
        g_array_append_val(collector->integers, integer);
        collector->has_floats |= object->type == PY_REAL;
        return object->type == PY_REAL || object->type == PY_INT;
    }
    if (object->type != PY_LIST || object->count != collector->description->shape[dim])
        return FALSE;
    for (size_t i = 0; i < object->count; i++) {
        if (!gather(collector, object->items[i], dim + 1))
            return FALSE;
    }
    return TRUE;
}

/* What tolist() made of an f32 tensor has only that precision, and is compared as such. */
static gboolean
fits_f32(const GArray *numbers)
{
    for (guint i = 0; i < numbers->len; i++) {
        double number = g_array_index(numbers, double, i);
        if (isfinite(number) && (fabs(number) > FLT_MAX || (float)number != number))
            return FALSE;
    }
    return TRUE;
}

ListKind
floats_describe(const PyObject *object, Description *description, uint64_t *visits)
{
    *description = (Description){0};
    uint64_t count = 1;
    for (const PyObject *list = object; list->type == PY_LIST; list = py_item(list, 0)) {
        count *= list->count;
        if (description->ndim == TSP_MAX_DIMS || count == 0 || count > MOST_NUMBERS)
            return LIST_OTHER;
        description->shape[description->ndim++] = list->count;
    }
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(GArray) integers = g_array_new(FALSE, FALSE, sizeof(int64_t));
    FloatCollector collector = {description, numbers, integers};
    gboolean is_regular = gather(&collector, object, 0);
    *visits += collector.visits;
    if (!is_regular)
        return LIST_OTHER;
    if (!collector.has_floats) {
        size_t size = integers->len * sizeof(int64_t);
        description->dtype = TSP_I64;
        description->bytes = blob_take_memory(g_memdup2(integers->data, size), size);
        return LIST_INTEGERS;
    }
    description->dtype = fits_f32(numbers) ? TSP_F32 : TSP_F64;
    description->bytes = blob_of_reals(numbers, description->dtype == TSP_F32);
    return LIST_FLOATS;
}

static double
read_real(const Description *description, uint64_t position)
{
    union {
        float narrow;
        double wide;
    } element = {0};
    size_t size = description->dtype == TSP_F32 ? sizeof(float) : sizeof(double);
    blob_read(description->bytes, position * size, size, &element);
    return description->dtype == TSP_F32 ? element.narrow : element.wide;
}

double
floats_worst(const Description *description)
{
    if ((description->dtype != TSP_F32 && description->dtype != TSP_F64) ||
        description->bytes == NULL || description->swapped)
        return 0;
    double worst = 0;
    for (uint64_t i = 0, count = description_bytes(description, 1); i < count; i++) {
        double number = read_real(description, (uint64_t)description->first + i);
        if (isnan(number))
            return number;
        worst = worst == 0 && isinf(number) ? number : worst;
    }
    return worst;
}
