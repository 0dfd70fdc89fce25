/* Which tensors a watchpoint looks at. */
#pragma once

#include <glib.h>
#include <tenspect/plugin.h>

typedef struct Selector Selector;

/* `spec` is a watchpoint's map of options. It and `ignore` must outlive the selector. */
Selector *selector_new(const TspValue *spec, const TspValue *ignore);
void selector_free(Selector *selector);

typedef enum {
    SELECTED_NOT,
    SELECTED_LATER, /* In a step to come, for which this one may be the previous. */
    SELECTED,
    SELECTED_LAST /* And in no step to come. */
} Selection;

Selection selector_test(Selector *selector, const TspTensor *tensor);
gboolean selector_has_step(const Selector *selector, int64_t step);

/* Whether one of its globs, scopes or names has matched nothing so far. */
gboolean selector_lacks_name(const Selector *selector);
/*
 * What is amiss, or NULL: it selected nothing or, if `strict`, it lacks a name. `names` is a set to
 * make suggestions from.
 */
char *selector_complaint(const Selector *selector, gboolean strict, GHashTable *names);
