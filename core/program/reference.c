#include "core/program/reference.h"

#include "core/numerics/numerics.h"
#include "core/program/checks.h"
#include "core/program/tensors.h"

#include <math.h>

static gboolean
same_inputs(const Trial *trial, const GPtrArray *chain)
{
    for (guint i = 0; i < chain->len; i++) {
        if (!trial_poisons(trial, i) && chain->pdata[i] != trial->inputs->pdata[i] &&
            !g_bytes_equal(chain->pdata[i], trial->inputs->pdata[i]))
            return FALSE;
    }
    return TRUE;
}

gboolean
reference_run(Reference *reference, const GPtrArray *chain, GPtrArray *faults, GError **error)
{
    Trial trial = rig_trial(reference->rig, SIDE_REFERENCE, reference->launch, reference->inputs);
    g_autoptr(Outcome) isolated = checks_run(&trial, FALSE, faults, error);
    if (isolated == NULL)
        return FALSE;
    /* Values that come from poison or from a guard are no yardstick. */
    for (guint i = 0; i < faults->len; i++) {
        const Fault *fault = faults->pdata[i];
        if (g_str_equal(fault->kind, "unwritten") ||
            g_strcmp0(tsp_value_get(&fault->details, "access")->text, "read") == 0)
            return TRUE;
    }

    if (!same_inputs(&trial, chain)) {
        trial.inputs = chain;
        reference->accumulated = trial_run(&trial, (Variation){0}, error);
        if (reference->accumulated == NULL)
            return FALSE;
    }
    reference->isolated = g_steal_pointer(&isolated);
    return TRUE;
}

/*
 * Values with few significant bits stay: they are counts, indices, masks and constants, where one
 * unit in the last place would change what the kernel decides rather than how it rounds.
 */
static double
nudge_value(double value, TspDtype dtype, gboolean upwards)
{
    int exponent = 0;
    double leading = ldexp(frexp(value, &exponent), 16);
    if (!isfinite(value) || leading == trunc(leading) || value == trunc(value))
        return value;
    double towards = upwards ? INFINITY : -INFINITY;
    return dtype == TSP_F32 ? nextafterf((float)value, (float)towards) : nextafter(value, towards);
}

static GBytes *
nudge(const Slot *slot, GBytes *values, uint64_t draw, GError **error)
{
    const TspDtypeInfo *part = tensors_part_type(slot->tensor);
    if (!slot->reads || (part->dtype != TSP_F32 && part->dtype != TSP_F64))
        return g_bytes_ref(values);
    unsigned char *moved = tensors_allocate(slot->tensor, error);
    if (moved == NULL)
        return NULL;

    const unsigned char *data = g_bytes_get_data(values, NULL);
    for (uint64_t at = 0; at < slot->tensor->bytes; at += part->size) {
        /* Equal values move alike, so that ties stay ties. */
        uint64_t bits = 0;
        memcpy(&bits, data + at, part->size);
        double value = dtype_decode(part->dtype, data + at);
        dtype_encode(part->dtype, nudge_value(value, part->dtype, random_bits(draw, bits) & 1),
                     moved + at);
    }
    return g_bytes_new_take(moved, slot->tensor->bytes);
}

static Outcome *
run_nudged(Reference *reference)
{
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    reference->draws++;
    for (guint i = 0; i < reference->inputs->len && reference->error == NULL; i++)
        g_ptr_array_add(inputs,
                        nudge(launch_slot(reference->launch, i), reference->inputs->pdata[i],
                              reference->draws, &reference->error));
    if (reference->error != NULL)
        return NULL;
    Trial trial = rig_trial(reference->rig, SIDE_REFERENCE, reference->launch, inputs);
    return trial_run(&trial, (Variation){0}, &reference->error);
}

GBytes *
reference_variant(Reference *reference, guint slot, TspVariant variant)
{
    const Outcome *outcome = reference->isolated;
    if (outcome != NULL && variant == TSP_VARIANT_ACCUMULATED && reference->accumulated != NULL)
        outcome = reference->accumulated;
    if (outcome != NULL && variant == TSP_VARIANT_NUDGED) {
        g_clear_pointer(&reference->nudged, outcome_free);
        outcome = reference->nudged = run_nudged(reference);
    }
    return outcome != NULL ? outcome->values->pdata[slot] : NULL;
}

void
reference_clear(Reference *reference)
{
    g_clear_pointer(&reference->isolated, outcome_free);
    g_clear_pointer(&reference->accumulated, outcome_free);
    g_clear_pointer(&reference->nudged, outcome_free);
    g_clear_error(&reference->error);
}
