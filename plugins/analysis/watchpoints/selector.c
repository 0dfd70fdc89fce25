#include "plugins/analysis/watchpoints/selector.h"

#include "lib/analysis/tensor.h"
#include "plugins/analysis/watchpoints/suggest.h"

#if !GLIB_CHECK_VERSION(2, 70, 0)
#define g_pattern_spec_match_string g_pattern_match_string
#endif

/* In the order in which they are applied, after the names. */
typedef enum {
    FILTER_EXCEPT,
    FILTER_IGNORE,
    FILTER_TYPE,
    FILTER_ROLE,
    FILTER_DTYPE,
    FILTER_DIRECTION,
    FILTER_SLOT,
    FILTER_RANK,
    FILTER_GRAPH,
    FILTER_STEPS,
    FILTER_COUNT
} Filter;

static const char *const filter_names[FILTER_COUNT] = {
    "except", "ignore", "type", "role", "dtype", "direction", "slot", "rank", "graph", "steps"};

typedef struct {
    const char *text;
    GPatternSpec *glob; /* NULL for a scope. */
    gboolean matched;
} NamePattern;

struct Selector {
    const TspValue *filters[FILTER_COUNT];
    GPtrArray *excluded[FILTER_IGNORE + 1];
    GArray *patterns;
    /* Exact names are looked up, since a script may give thousands. */
    GHashTable *names, *names_unmatched;
    guint patterns_unmatched;
    int furthest; /* The most filters that a tensor has passed; -1 until a name matches. */
};

static void
pattern_clear(NamePattern *pattern)
{
    g_clear_pointer(&pattern->glob, g_pattern_spec_free);
}

static void
add_patterns(Selector *selector, const TspValue *list, gboolean are_globs)
{
    for (size_t i = 0; i < list->count; i++) {
        const char *text = list->items[i].text;
        NamePattern pattern = {text, are_globs ? g_pattern_spec_new(text) : NULL};
        g_array_append_val(selector->patterns, pattern);
    }
}

Selector *
selector_new(const TspValue *spec, const TspValue *ignore)
{
    Selector *selector = g_new0(Selector, 1);
    selector->furthest = -1;
    for (Filter filter = 0; filter < FILTER_COUNT; filter++)
        selector->filters[filter] = tsp_value_get(spec, filter_names[filter]);
    selector->filters[FILTER_IGNORE] = ignore;
    for (Filter filter = FILTER_EXCEPT; filter <= FILTER_IGNORE; filter++) {
        const TspValue *list = selector->filters[filter];
        GPtrArray *globs = g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free);
        for (size_t i = 0; i < list->count; i++)
            g_ptr_array_add(globs, g_pattern_spec_new(list->items[i].text));
        selector->excluded[filter] = globs;
    }

    selector->patterns = g_array_new(FALSE, FALSE, sizeof(NamePattern));
    g_array_set_clear_func(selector->patterns, (GDestroyNotify)pattern_clear);
    add_patterns(selector, tsp_value_get(spec, "ops"), TRUE);
    add_patterns(selector, tsp_value_get(spec, "scope"), FALSE);
    selector->patterns_unmatched = selector->patterns->len;

    const TspValue *names = tsp_value_get(spec, "names");
    selector->names = g_hash_table_new(g_str_hash, g_str_equal);
    selector->names_unmatched = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < names->count; i++) {
        g_hash_table_add(selector->names, (char *)names->items[i].text);
        g_hash_table_add(selector->names_unmatched, (char *)names->items[i].text);
    }
    return selector;
}

void
selector_free(Selector *selector)
{
    for (size_t i = 0; i < G_N_ELEMENTS(selector->excluded); i++)
        g_ptr_array_unref(selector->excluded[i]);
    g_array_unref(selector->patterns);
    g_hash_table_unref(selector->names);
    g_hash_table_unref(selector->names_unmatched);
    g_free(selector);
}

static gboolean
is_in_scope(const char *name, const char *scope)
{
    size_t length = strlen(scope);
    return length > 0 && g_str_has_prefix(name, scope) &&
           (name[length] == '\0' || name[length] == '/' || scope[length - 1] == '/');
}

static gboolean
glob_matches(GPatternSpec *glob, const TspTensor *tensor)
{
    return g_pattern_spec_match_string(glob, tensor->op->name) ||
           g_pattern_spec_match_string(glob, tensor->name);
}

static gboolean
has_exact_name(Selector *selector, const char *name)
{
    g_hash_table_remove(selector->names_unmatched, name);
    return g_hash_table_contains(selector->names, name);
}

static gboolean
is_named(Selector *selector, const TspTensor *tensor)
{
    gboolean named = selector->patterns->len == 0;
    if (g_hash_table_size(selector->names) > 0) {
        named = has_exact_name(selector, tensor->op->name);
        named |= has_exact_name(selector, tensor->name);
    }
    for (guint i = 0; i < selector->patterns->len; i++) {
        NamePattern *pattern = &g_array_index(selector->patterns, NamePattern, i);
        if ((named && pattern->matched) ||
            !(pattern->glob != NULL ? glob_matches(pattern->glob, tensor)
                                    : is_in_scope(tensor->op->name, pattern->text)))
            continue;
        selector->patterns_unmatched -= !pattern->matched;
        named = pattern->matched = TRUE;
    }
    return named;
}

static gboolean
is_one_of(const char *word, size_t length, const char *const *choices)
{
    for (; *choices != NULL; choices++) {
        if (strlen(*choices) == length && g_ascii_strncasecmp(word, *choices, length) == 0)
            return TRUE;
    }
    return FALSE;
}

/* Files and hand-written instrumentation seldom set the flags, so the name is asked too. */
static const char *
role_of(const TspTensor *tensor)
{
    static const char *const gradients[] = {"grad", "grads", "gradient", "gradients", NULL};
    static const char *const parameters[] = {"weight", "weights", "bias", "gamma", "beta", NULL};
    if (tensor->flags & (TSP_TENSOR_GRADIENT | TSP_TENSOR_PARAMETER))
        return tensor->flags & TSP_TENSOR_GRADIENT ? "gradient" : "parameter";

    gboolean is_parameter = FALSE;
    for (const char *word = tensor->name; *word != '\0';) {
        size_t length = 0;
        while (g_ascii_isalpha(word[length]))
            length++;
        if (is_one_of(word, length, gradients))
            return tensor->direction == TSP_OUTPUT || !g_str_equal(tensor->name, tensor->op->name)
                       ? "gradient"
                       : "activation";
        if (length > 0)
            is_parameter = is_one_of(word, length, parameters);
        word += MAX(length, 1);
    }
    return is_parameter ? "parameter" : "activation";
}

static gboolean
item_allows(Filter filter, const TspValue *item, const TspTensor *tensor)
{
    switch (filter) {
    case FILTER_TYPE:
        return tensor->op->type != NULL && g_pattern_match_simple(item->text, tensor->op->type);
    case FILTER_ROLE:
        return g_str_equal(item->text, role_of(tensor));
    case FILTER_DTYPE:
        return item->integer == tensor->view.dtype;
    case FILTER_DIRECTION:
        return g_str_equal(item->text, tensor_direction_name(tensor));
    case FILTER_SLOT:
        return item->integer == tensor->slot;
    case FILTER_RANK:
        return item->integer == tensor->op->rank;
    default:
        return item->integer == tensor->op->graph;
    }
}

gboolean
selector_has_step(const Selector *selector, int64_t step)
{
    const TspValue *steps = selector->filters[FILTER_STEPS];
    return steps->count == 0 || (step >= steps->items[0].integer && step < steps->items[1].integer);
}

static gboolean
passes(const Selector *selector, Filter filter, const TspTensor *tensor)
{
    const TspValue *list = selector->filters[filter];
    if (list->count == 0)
        return TRUE;
    if (filter == FILTER_STEPS)
        return selector_has_step(selector, tensor->op->step);

    gboolean excludes = filter <= FILTER_IGNORE;
    for (size_t i = 0; i < list->count; i++) {
        if (excludes ? glob_matches(selector->excluded[filter]->pdata[i], tensor)
                     : item_allows(filter, &list->items[i], tensor))
            return !excludes;
    }
    return excludes;
}

Selection
selector_test(Selector *selector, const TspTensor *tensor)
{
    if ((tensor->flags & TSP_TENSOR_UNINITIALIZED) || !is_named(selector, tensor))
        return SELECTED_NOT;
    Filter filter = 0;
    while (filter < FILTER_COUNT && passes(selector, filter, tensor))
        filter++;
    selector->furthest = MAX(selector->furthest, (int)filter);

    const TspValue *steps = selector->filters[FILTER_STEPS];
    int64_t step = tensor->op->step;
    if (filter == FILTER_COUNT)
        return steps->count > 0 && step == steps->items[1].integer - 1 ? SELECTED_LAST : SELECTED;
    return filter == FILTER_STEPS && step < steps->items[0].integer ? SELECTED_LATER : SELECTED_NOT;
}

gboolean
selector_lacks_name(const Selector *selector)
{
    return selector->patterns_unmatched > 0 || g_hash_table_size(selector->names_unmatched) > 0;
}

static char *
complain_of_name(const Selector *selector, GHashTable *names)
{
    const char *text = NULL, *what = "no op or tensor is named";
    GHashTableIter unmatched;
    g_hash_table_iter_init(&unmatched, selector->names_unmatched);
    g_hash_table_iter_next(&unmatched, (void **)&text, NULL);
    for (guint i = 0; text == NULL; i++) {
        const NamePattern *pattern = &g_array_index(selector->patterns, NamePattern, i);
        text = pattern->matched ? NULL : pattern->text;
        what = pattern->glob != NULL ? "no op or tensor matches" : "no op is in the scope";
    }
    g_autofree char *hint = suggest_names(text, names);
    return g_strdup_printf("%s '%s'%s", what, text, hint);
}

char *
selector_complaint(const Selector *selector, gboolean strict, GHashTable *names)
{
    if (selector_lacks_name(selector) && (strict || selector->furthest < 0))
        return complain_of_name(selector, names);
    if (selector->furthest < 0)
        return g_strdup("there are no tensors to watch");
    return selector->furthest == FILTER_COUNT
               ? NULL
               : g_strdup_printf("its '%s' leaves no tensor", filter_names[selector->furthest]);
}
