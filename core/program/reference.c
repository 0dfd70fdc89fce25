#include "core/program/reference.h"

#include "core/program/checks.h"
#include "core/program/nudge.h"
#include "lib/kernels/angles.h"

/* An optional run may take so many seconds, plus so many times the usual run. */
enum {
    OPTIONAL_GRACE = 3,
    OPTIONAL_SLOWDOWN = 20
};

static gboolean
same_inputs(const Dispatch *dispatch, const GPtrArray *chain)
{
    for (guint i = 0; i < chain->len; i++) {
        if (!dispatch_poisons(dispatch, i) && chain->pdata[i] != dispatch->inputs->pdata[i] &&
            !g_bytes_equal(chain->pdata[i], dispatch->inputs->pdata[i]))
            return FALSE;
    }
    return TRUE;
}

gboolean
reference_run(Reference *reference, const GPtrArray *chain, GPtrArray *faults, GError **error)
{
    Dispatch dispatch =
        harness_dispatch(reference->harness, SIDE_REFERENCE, reference->launch, reference->inputs);
    g_autoptr(DispatchResult) isolated = checks_run(&dispatch, FALSE, faults, error);
    if (isolated == NULL)
        return FALSE;
    /* Values that come from poison or from a guard cannot serve as a reference. */
    for (guint i = 0; i < faults->len; i++) {
        const LaunchFault *fault = faults->pdata[i];
        if (g_str_equal(fault->kind, "unwritten") ||
            g_strcmp0(tsp_value_get(&fault->details, "access")->text, "read") == 0)
            return TRUE;
    }

    if (!same_inputs(&dispatch, chain)) {
        dispatch.inputs = chain;
        reference->accumulated = dispatch_run(&dispatch, (Variation){0}, error);
        if (reference->accumulated == NULL)
            return FALSE;
    }
    reference->isolated = g_steal_pointer(&isolated);
    return TRUE;
}

/* A run that an analysis asks for is on altered inputs or code, so its failure is no finding. */
static DispatchResult *
run_optional(Reference *reference, const GPtrArray *inputs, uint32_t flags)
{
    GHashTable *lost = reference->harness->lost_optional[flags == TSP_LAUNCH_PRECISE];
    if (reference->error != NULL || g_hash_table_contains(lost, reference->launch))
        return NULL;
    Dispatch dispatch =
        harness_dispatch(reference->harness, SIDE_REFERENCE, reference->launch, inputs);
    dispatch.flags = flags;
    const TspOp *usual = &reference->isolated->times;
    dispatch.timeout =
        MIN(dispatch.timeout, OPTIONAL_GRACE + OPTIONAL_SLOWDOWN * 1e-9 *
                                                   (double)(usual->host_end - usual->host_begin));
    g_autoptr(GError) problem = NULL;
    DispatchResult *outcome = dispatch_run(&dispatch, (Variation){0}, &problem);
    if (outcome == NULL && error_is_lost_worker(problem)) {
        g_hash_table_add(lost, (void *)reference->launch);
        harness_restart(reference->harness, SIDE_REFERENCE, &reference->error);
    }
    return outcome;
}

static DispatchResult *
run_moved(Reference *reference, int sign)
{
    g_autoptr(GPtrArray) inputs =
        nudge_inputs(reference->launch, reference->inputs, reference->draws, sign);
    return run_optional(reference, inputs, sign > 0 ? LAUNCH_ANGLES_UP : LAUNCH_ANGLES_DOWN);
}

static DispatchResult *
run_nudged(Reference *reference)
{
    reference->draws++;
    g_autoptr(DispatchResult) outcome = run_moved(reference, 1);
    g_autoptr(DispatchResult) mirrored = outcome != NULL ? run_moved(reference, -1) : NULL;
    return mirrored != NULL && nudge_drop_jumps(reference->launch, outcome->values,
                                                mirrored->values, reference->isolated->values)
               ? g_steal_pointer(&outcome)
               : NULL;
}

GBytes *
reference_variant(Reference *reference, guint slot, TspVariant variant)
{
    const DispatchResult *outcome = reference->isolated;
    if (outcome == NULL)
        return NULL;
    switch (variant) {
    case TSP_VARIANT_ISOLATED:
        break;
    case TSP_VARIANT_ACCUMULATED:
        outcome = reference->accumulated ?: outcome;
        break;
    case TSP_VARIANT_NUDGED:
        g_clear_pointer(&reference->nudged, dispatch_result_free);
        outcome = reference->nudged = run_nudged(reference);
        break;
    case TSP_VARIANT_PRECISE:
        if (reference->precise == NULL)
            reference->precise = run_optional(reference, reference->inputs, TSP_LAUNCH_PRECISE);
        outcome = reference->precise;
        break;
    case TSP_VARIANT_BEFORE:
        return launch_slot(reference->launch, slot)->reads ? reference->inputs->pdata[slot] : NULL;
    default:
        return NULL;
    }
    return outcome != NULL ? outcome->values->pdata[slot] : NULL;
}

void
reference_clear(Reference *reference)
{
    g_clear_pointer(&reference->isolated, dispatch_result_free);
    g_clear_pointer(&reference->accumulated, dispatch_result_free);
    g_clear_pointer(&reference->nudged, dispatch_result_free);
    g_clear_pointer(&reference->precise, dispatch_result_free);
    g_clear_error(&reference->error);
}
