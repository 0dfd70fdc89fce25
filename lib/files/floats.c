#include "lib/files/floats.h"

#include "lib/files/recode.h"

#include <math.h>

enum {
    /* More than a pickle can hold, unless its lists are shared. */
    MOST_NUMBERS = 1 << 24
};

/* `words` is as in " best min ". */
static gboolean
has_word(const char *text, const char *words)
{
    for (const char *at = text; *at != '\0';) {
        size_t length = 0;
        /* A capital starts a word, as in "bestScore". */
        while (g_ascii_isalpha(at[length]) &&
               !(length > 0 && g_ascii_isupper(at[length]) && g_ascii_islower(at[length - 1])))
            length++;
        g_autofree char *word = g_strdup_printf(" %.*s ", (int)length, at);
        g_autofree char *lower = g_ascii_strdown(word, -1);
        if (length > 0 && strstr(words, lower) != NULL)
            return TRUE;
        at += MAX(length, 1);
    }
    return FALSE;
}

/* The last part of a key that is no index, with what follows it. */
static const char *
last_name(const char *key)
{
    const char *at = key + strlen(key);
    while (at > key && !g_ascii_isalpha(at[-1]))
        at--;
    while (at > key && at[-1] != '/' && at[-1] != '.')
        at--;
    return at;
}

gboolean
floats_is_meant(const char *key, double number, gboolean is_plain)
{
    const char *name = last_name(key);
    /* Such as scikit-learn's `missing_values` and `error_score`. */
    if (isnan(number))
        return is_plain && (has_word(name, " missing fill na pad padding ") ||
                            g_str_equal(name, "error_score"));
    return has_word(name, " best kth worst worse min minimum lowest ") ||
           has_word(name, " limit limits bound bounds range clamp threshold bins ") ||
           ((number < 0 || is_plain) && has_word(name, " max maximum highest "));
}

gboolean
floats_is_loss(const char *key)
{
    return has_word(last_name(key), " loss losses nll perplexity ppl ");
}

typedef struct {
    const Description *description;
    GArray *numbers;
    uint64_t visits;
    gboolean has_floats;
} Gathering;

static gboolean
gather(Gathering *gathering, const PyObject *object, int32_t dim)
{
    gathering->visits++;
    if (dim == gathering->description->ndim) {
        double number = object->type == PY_REAL ? object->real : (double)object->integer;
        g_array_append_val(gathering->numbers, number);
        gathering->has_floats |= object->type == PY_REAL;
        return object->type == PY_REAL || object->type == PY_INT;
    }
    if (object->type != PY_LIST || object->count != gathering->description->shape[dim])
        return FALSE;
    for (size_t i = 0; i < object->count; i++) {
        if (!gather(gathering, object->items[i], dim + 1))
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
    Gathering gathering = {description, numbers};
    gboolean is_regular = gather(&gathering, object, 0);
    *visits += gathering.visits;
    if (!is_regular || !gathering.has_floats)
        return is_regular ? LIST_INTEGERS : LIST_OTHER;

    description->dtype = description->ndim > 0 && fits_f32(numbers) ? TSP_F32 : TSP_F64;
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
