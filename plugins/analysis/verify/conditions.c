#include "plugins/analysis/verify/conditions.h"

#include "lib/analysis/tensor.h"
#include "plugins/analysis/verify/wording.h"

#include <inttypes.h>

enum {
    MOST_OPERANDS = 256,
    MOST_TOLD = 2
};

/* The likeliest causes come first. */
typedef enum {
    FEATURE_CONTIGUOUS,
    FEATURE_OFFSET,
    FEATURE_NDIM,
    FEATURE_ALIGNMENT, /* The largest power of two that divides a row's length. */
    FEATURE_ROW,
    FEATURE_COUNT,
    FEATURES
} CallFeature;

typedef struct {
    int64_t least, most;
} FeatureRange;

typedef struct {
    uint64_t calls;
    int tensor_count; /* That all of them have. */
    uint64_t dtypes[DESCRIBED_TENSORS];
    FeatureRange ranges[DESCRIBED_TENSORS][FEATURES];
    GHashTable *operands; /* How many calls have each, as text. */
} CallGroup;

struct Conditions {
    CallGroup passing, failing;
    CallShape first_failing;
};

void
call_shape_add(CallShape *shape, const TspTensor *tensor)
{
    if (shape->count == DESCRIBED_TENSORS)
        return;
    TspView view = tensor->view;
    view.strides = tensor->original_strides ?: view.strides;
    __auto_type described = &shape->tensors[shape->count++];
    /* A parameter's own name says nothing about the other calls. */
    if (tensor->flags & (TSP_TENSOR_PARAMETER | TSP_TENSOR_GRADIENT) || strchr(tensor->name, '.'))
        g_snprintf(described->name, sizeof described->name, "%s %d", tensor_direction_name(tensor),
                   tensor->slot);
    else
        g_strlcpy(described->name, tensor->name, sizeof described->name);
    described->dtype = view.dtype;
    described->ndim = view.ndim;
    described->is_contiguous = view_is_row_major(&view);
    described->row = view.ndim > 0 ? view.shape[view.ndim - 1] : 1;
    described->count = (int64_t)tsp_view_count(&view);
}

Conditions *
conditions_new(void)
{
    Conditions *conditions = g_new0(Conditions, 1);
    conditions->passing.operands = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    conditions->failing.operands = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return conditions;
}

void
conditions_free(Conditions *conditions)
{
    g_hash_table_unref(conditions->passing.operands);
    g_hash_table_unref(conditions->failing.operands);
    g_free(conditions);
}

void
conditions_add(Conditions *conditions, const CallShape *shape, const TspOp *op, gboolean failed)
{
    const TspValue *operands = tsp_value_get(&op->attributes, "operands");
    CallGroup *group = failed ? &conditions->failing : &conditions->passing;
    gboolean is_first = group->calls++ == 0;
    if (is_first && failed)
        conditions->first_failing = *shape;
    group->tensor_count = is_first ? shape->count : MIN(group->tensor_count, shape->count);
    for (int i = 0; i < shape->count; i++) {
        const __auto_type tensor = &shape->tensors[i];
        const int64_t values[FEATURES] = {
            tensor->is_contiguous, wording_offset(op, tensor->name) != 0,
            tensor->ndim,          tensor->row & -tensor->row,
            tensor->row,           tensor->count};
        group->dtypes[i] |= UINT64_C(1) << tensor->dtype % 64;
        for (int feature = 0; feature < FEATURES; feature++) {
            FeatureRange *range = &group->ranges[i][feature];
            range->least = is_first ? values[feature] : MIN(range->least, values[feature]);
            range->most = is_first ? values[feature] : MAX(range->most, values[feature]);
        }
    }
    for (size_t i = 0; i < operands->count && g_hash_table_size(group->operands) < MOST_OPERANDS;
         i++) {
        char *text = wording_operand(&operands->items[i]);
        size_t calls = GPOINTER_TO_SIZE(g_hash_table_lookup(group->operands, text));
        g_hash_table_insert(group->operands, text, GSIZE_TO_POINTER(calls + 1));
    }
}

static char *
describe_feature(const char *name, CallFeature feature, FeatureRange failing, FeatureRange passing)
{
    gboolean is_above = failing.least > passing.most;
    if (!is_above && failing.most >= passing.least)
        return NULL;
    int64_t bound = is_above ? passing.most : passing.least;
    switch (feature) {
    case FEATURE_CONTIGUOUS:
        return g_strdup_printf("where %s is %scontiguous", name, is_above ? "" : "not ");
    case FEATURE_OFFSET:
        return is_above ? g_strdup_printf("where %s has a storage offset", name) : NULL;
    case FEATURE_NDIM:
        return g_strdup_printf("where %s has %s than %" PRId64 " dimensions", name,
                               is_above ? "more" : "fewer", bound);
    case FEATURE_ALIGNMENT:
        /* No tile is longer than this, and between round lengths it is the size that matters. */
        return !is_above && failing.most < 32
                   ? g_strdup_printf("where the rows of %s are no multiple of %" PRId64 " long",
                                     name, 2 * failing.most)
                   : NULL;
    case FEATURE_ROW:
        return g_strdup_printf("where the rows of %s are %s than %" PRId64, name,
                               is_above ? "longer" : "shorter", bound);
    default:
        return g_strdup_printf("where %s has %s than %" PRId64 " elements", name,
                               is_above ? "more" : "fewer", bound);
    }
}

static char *
describe_dtype(const Conditions *conditions, const TspHost *host, int i)
{
    uint64_t failing = conditions->failing.dtypes[i];
    const __auto_type first = &conditions->first_failing.tensors[i];
    return (failing & conditions->passing.dtypes[i]) == 0 && (failing & (failing - 1)) == 0
               ? g_strdup_printf("where %s is %s", first->name, host->dtype(first->dtype)->name)
               : NULL;
}

/* The first in the alphabet, so that the answer does not depend on a hash. */
static char *
describe_operand(const Conditions *conditions)
{
    const char *best = NULL;
    GHashTableIter each;
    g_hash_table_iter_init(&each, conditions->failing.operands);
    for (void *text, *calls; g_hash_table_iter_next(&each, &text, &calls);) {
        if (GPOINTER_TO_SIZE(calls) == conditions->failing.calls &&
            !g_hash_table_contains(conditions->passing.operands, text) &&
            (best == NULL || strcmp(text, best) < 0))
            best = text;
    }
    return best != NULL && g_hash_table_size(conditions->passing.operands) < MOST_OPERANDS
               ? g_strconcat("with ", best, NULL)
               : NULL;
}

char *
conditions_describe(const Conditions *conditions, const TspHost *host)
{
    const CallGroup *failing = &conditions->failing, *passing = &conditions->passing;
    if (failing->calls == 0 || passing->calls == 0)
        return NULL;
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    int tensor_count = MIN(failing->tensor_count, passing->tensor_count);
    /* The dtype goes before the features, and the operands after them. */
    for (int feature = -1; feature <= FEATURES && found->len < MOST_TOLD; feature++) {
        char *text = feature == FEATURES ? describe_operand(conditions) : NULL;
        for (int i = 0; feature < FEATURES && text == NULL && i < tensor_count; i++)
            text = feature < 0 ? describe_dtype(conditions, host, i)
                               : describe_feature(conditions->first_failing.tensors[i].name,
                                                  (CallFeature)feature, failing->ranges[i][feature],
                                                  passing->ranges[i][feature]);
        if (text != NULL)
            g_ptr_array_add(found, text);
    }
    if (found->len == 0)
        return NULL;
    g_ptr_array_add(found, NULL);
    g_autofree char *joined = g_strjoinv(", and only ", (char **)found->pdata);
    return g_strconcat("only ", joined, NULL);
}
