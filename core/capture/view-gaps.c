#include "core/capture/view-gaps.h"

enum {
    MOST_NAMED = 10000
};

/* A member that an initialiser leaves out is 0, which for these two is also a value of its own. */
static const char *
find_omission(const TspTensor *tensor)
{
    const TspView *view = &tensor->view;
    if (view->data == NULL)
        return NULL;
    if (view->dtype == TSP_OPAQUE)
        return tensor->original_dtype == NULL
                   ? "has no dtype, so it is not checked; set .dtype, or name an opaque type in "
                     ".original_dtype"
                   : NULL;
    return view->ndim == 0 && view->shape != NULL
               ? "has a shape but ndim 0, so only its first element is checked; set .ndim, or for "
                 "a scalar leave .shape NULL"
               : NULL;
}

/* Once in each step, since a reader may choose any one, and earlier ones may be dropped. */
void
view_gaps_check(ViewGaps *view_gaps, Flow *flow, const char *reporter, const TspTensor *tensor)
{
    const char *omission = find_omission(tensor);
    if (G_LIKELY(omission == NULL))
        return;
    const TspOp *op = tensor->op;
    gboolean is_named = view_gaps->count < MOST_NAMED;
    g_autofree char *message =
        is_named ? g_strdup_printf("tensor '%s' of %s %s", tensor->name, op->name, omission)
                 : g_strdup("more tensors lack an ndim or a dtype; set both in every view");
    view_gaps->steps =
        view_gaps->steps ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const int64_t *latest = g_hash_table_lookup(view_gaps->steps, message);
    if (latest != NULL && *latest == op->step)
        return;
    const TspValue details[] = {TSP_TEXT("reason", "view"), TSP_FLAG("again", latest != NULL)};
    g_hash_table_insert(view_gaps->steps, g_strdup(message), g_memdup2(&op->step, sizeof op->step));
    view_gaps->count += is_named;
    TspFinding finding = {.kind = "incomplete",
                          .severity = TSP_WARNING,
                          .message = message,
                          .op = is_named ? op : NULL,
                          .tensor = is_named ? tensor->name : NULL,
                          .details = TSP_MAP(NULL, details, G_N_ELEMENTS(details))};
    flow_report(flow, reporter, &finding, NULL);
}

gboolean
view_gaps_is_repetition(const TspFinding *finding)
{
    return g_strcmp0(tsp_value_get(&finding->details, "reason")->text, "view") == 0 &&
           tsp_value_get(&finding->details, "again")->integer != 0;
}

void
view_gaps_clear(ViewGaps *view_gaps)
{
    g_clear_pointer(&view_gaps->steps, g_hash_table_unref);
}
