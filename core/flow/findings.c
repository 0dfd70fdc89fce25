#include "core/flow/findings.h"

#include "core/error.h"
#include "core/flow/op.h"
#include "core/value.h"

gboolean
finding_validate(const TspFinding *finding, GError **error)
{
    if (finding->kind == NULL || finding->message == NULL)
        return fail(error, "a finding needs a kind and a message");
    if (finding->severity > TSP_NOTE || finding->index_ndim < 0 ||
        finding->index_ndim > TSP_MAX_DIMS)
        return fail(error, "a finding has an impossible severity or index");
    if (finding->op != NULL && !op_is_ours(finding->op))
        return fail(error,
                    "a finding needs an op that the core gave, not a copy or one of your own");
    return value_is_map(&finding->details) ||
           fail(error, "a finding's details must be " VALUE_A_MAP);
}

const TspFinding *
findings_add(GPtrArray *findings, const char *plugin, const TspFinding *finding, uint64_t position,
             GError **error)
{
    if (!finding_validate(finding, error))
        return NULL;
    if (finding->cause > findings->len) {
        fail(error, "a finding's cause must be the id of an earlier one");
        return NULL;
    }

    Finding *kept = g_new0(Finding, 1);
    TspFinding *copy = &kept->public;
    *copy = *finding;
    copy->id = findings->len + 1;
    copy->plugin = g_strdup(plugin);
    copy->kind = g_strdup(finding->kind);
    copy->message = g_strdup(finding->message);
    copy->tensor = g_strdup(finding->tensor);
    copy->op = op_ref(finding->op);
    copy->details = value_copy(&finding->details);
    copy->details.type = TSP_VALUE_MAP;
    if (finding->index != NULL) {
        /* One more than needed, so that a scalar's empty index is not NULL. */
        int64_t *index = g_new0(int64_t, finding->index_ndim + 1);
        copy->index = memcpy(index, finding->index, finding->index_ndim * sizeof *index);
    }
    if (copy->cause != 0)
        copy->severity = TSP_NOTE;

    gboolean in_run = copy->op != NULL && !((const Op *)copy->op)->foreign;
    kept->position = in_run ? copy->op->id : position;
    g_ptr_array_add(findings, kept);
    return copy;
}

uint64_t
findings_find_stored(const GPtrArray *findings, const char *plugin, const TspFinding *finding)
{
    enum {
        MOST_LOOKED_AT = 64
    };
    if (finding->op == NULL || (finding->flags & TSP_FINDING_STORED))
        return 0;
    for (guint i = findings->len; i-- > 0 && findings->len - i <= MOST_LOOKED_AT;) {
        const TspFinding *other = findings->pdata[i];
        if ((other->flags & TSP_FINDING_STORED) && other->op == finding->op &&
            other->severity == finding->severity && g_str_equal(other->plugin, plugin) &&
            g_strcmp0(other->message, finding->message) == 0)
            return other->id;
    }
    return 0;
}

void
finding_free(Finding *finding)
{
    TspFinding *owned = &finding->public;
    g_free((void *)owned->plugin);
    g_free((void *)owned->kind);
    g_free((void *)owned->message);
    g_free((void *)owned->tensor);
    g_free((void *)owned->index);
    op_unref(owned->op);
    value_clear(&owned->details);
    g_free(finding);
}

gboolean
findings_explain(GPtrArray *findings, uint64_t id, uint64_t cause)
{
    if (cause == 0 || cause >= id || id > findings->len)
        return FALSE;
    TspFinding *finding = findings->pdata[id - 1];
    finding->cause = cause;
    finding->severity = TSP_NOTE;
    return TRUE;
}

gboolean
findings_amend(GPtrArray *findings, uint64_t id, const char *lines, const TspValue *details)
{
    if (id == 0 || id > findings->len || lines == NULL || details == NULL || !value_is_map(details))
        return FALSE;
    TspFinding *finding = findings->pdata[id - 1];
    g_autofree char *old = (char *)finding->message;
    finding->message = g_strconcat(old, "\n", lines, NULL);
    for (size_t i = 0; i < details->count; i++) {
        if (tsp_value_get(&finding->details, details->items[i].key)->key == NULL)
            value_adopt(&finding->details, details->items[i].key, value_copy(&details->items[i]));
    }
    return TRUE;
}

/* On one op, a fault explains those of a lower depth. 0 takes no part in that. */
static int
depth_of(const TspFinding *finding)
{
    /* What is wrong with an input, or with the reference, says nothing about the op's results. */
    if (finding->op == NULL || finding->severity != TSP_ERROR ||
        g_strcmp0(tsp_value_get(&finding->details, "direction")->text, "input") == 0 ||
        g_strcmp0(tsp_value_get(&finding->details, "side")->text, "reference") == 0)
        return 0;
    if (g_str_equal(finding->kind, "out_of_bounds") || g_str_equal(finding->kind, "unwritten"))
        return 3;
    if (g_str_equal(finding->kind, "nonfinite"))
        return 2;
    return g_str_equal(finding->kind, "mismatch") ? 1 : 0;
}

static int
compare_findings(const void *a, const void *b)
{
    const Finding *left = *(Finding *const *)a, *right = *(Finding *const *)b;
    if (left->position != right->position)
        return left->position < right->position ? -1 : 1;
    if (left->public.severity != right->public.severity)
        return left->public.severity < right->public.severity ? -1 : 1;
    return left->public.id < right->public.id ? -1 : left->public.id > right->public.id;
}

static void
explain_within_ops(GPtrArray *findings)
{
    g_autoptr(GHashTable) deepest = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < findings->len; i++) {
        TspFinding *finding = findings->pdata[i];
        const TspFinding *best = g_hash_table_lookup(deepest, finding->op);
        if (depth_of(finding) > (best != NULL ? depth_of(best) : 0))
            g_hash_table_insert(deepest, (void *)finding->op, finding);
    }
    for (guint i = 0; i < findings->len; i++) {
        TspFinding *finding = findings->pdata[i];
        const TspFinding *best = g_hash_table_lookup(deepest, finding->op);
        if (depth_of(finding) > 0 && depth_of(finding) < depth_of(best)) {
            finding->cause = best->id;
            finding->severity = TSP_NOTE;
        }
    }
}

TspVerdict
findings_conclude(GPtrArray *findings)
{
    explain_within_ops(findings);

    TspVerdict verdict = TSP_VERDICT_CLEAN;
    for (guint i = 0; i < findings->len; i++) {
        TspFinding *finding = findings->pdata[i];
        while (finding->cause != 0 && ((TspFinding *)findings->pdata[finding->cause - 1])->cause)
            finding->cause = ((TspFinding *)findings->pdata[finding->cause - 1])->cause;

        if (finding->severity == TSP_ERROR)
            verdict = TSP_VERDICT_FAILED;
        else if (verdict == TSP_VERDICT_CLEAN && tsp_finding_is_gap(finding))
            verdict = TSP_VERDICT_INCOMPLETE;
    }
    g_ptr_array_sort(findings, compare_findings);
    return verdict;
}
