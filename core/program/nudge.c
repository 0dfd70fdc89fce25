#include "core/program/nudge.h"

#include "core/program/tensors.h"
#include "lib/numerics/numerics.h"

#include <float.h>
#include <math.h>

/*
 * Whole numbers and halves stay. They are counts, indices and ties, where a move would change what
 * the kernel decides rather than how it rounds.
 */
static double
nudge_value(double value, const TspDtypeInfo *type, gboolean upwards)
{
    if (!isfinite(value) || (2 * value == trunc(2 * value) && fabs(value) * type->epsilon < 0.5))
        return value;
    double moved =
        value + (upwards ? 1 : -1) * MAX(ldexp(type->epsilon, ilogb(value)), type->min_subnormal);
    return fabs(moved) <= type->max ? moved : value;
}

static GBytes *
nudge_tensor(const ProgramTensor *tensor, GBytes *values, uint64_t draw)
{
    const TspDtypeInfo *part = tensors_part_type(tensor);
    const unsigned char *data = g_bytes_get_data(values, NULL);
    unsigned char *moved = tensors_allocate(tensor, NULL);
    for (uint64_t at = 0; moved != NULL && at < tensor->bytes; at += part->size) {
        /* Equal values move alike, so that they stay equal. */
        uint64_t bits = 0;
        memcpy(&bits, data + at, part->size);
        double value = dtype_decode(part->dtype, data + at);
        dtype_encode(part->dtype, nudge_value(value, part, random_bits(draw, bits) & 1),
                     moved + at);
    }
    return moved != NULL ? g_bytes_new_take(moved, tensor->bytes) : g_bytes_ref(values);
}

/* How many times an f32's step its own is: 1 for the wide types, and 0 for what is not moved. */
static double
excess_of(const Slot *slot)
{
    double epsilon = slot->reads ? tensors_part_type(slot->tensor)->epsilon : 0;
    return epsilon > 0 ? MAX(epsilon / FLT_EPSILON, 1) : 0;
}

GPtrArray *
nudge_inputs(const ProgramLaunch *launch, const GPtrArray *inputs, uint64_t draw, double *excess)
{
    double least = INFINITY, most = 0;
    for (guint i = 0; i < inputs->len; i++) {
        double own = excess_of(launch_slot(launch, i));
        least = own > 0 ? MIN(least, own) : least;
        most = MAX(most, own);
    }
    if (most == 0)
        return NULL;

    *excess = draw % 2 ? least : most;
    GPtrArray *moved = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (guint i = 0; i < inputs->len; i++) {
        const Slot *slot = launch_slot(launch, i);
        g_ptr_array_add(moved, excess_of(slot) == *excess
                                   ? nudge_tensor(slot->tensor, inputs->pdata[i], draw)
                                   : g_bytes_ref(inputs->pdata[i]));
    }
    return moved;
}

gboolean
nudge_damp(const ProgramLaunch *launch, GPtrArray *outputs, const GPtrArray *unmoved, double excess)
{
    for (guint i = 0; i < outputs->len; i++) {
        const ProgramTensor *tensor = launch_slot(launch, i)->tensor;
        const TspDtypeInfo *part = tensors_part_type(tensor);
        if (!launch_slot(launch, i)->writes || part->type_class != TSP_CLASS_FLOAT)
            continue;
        const unsigned char *far = g_bytes_get_data(outputs->pdata[i], NULL);
        const unsigned char *base = g_bytes_get_data(unmoved->pdata[i], NULL);
        unsigned char *near = tensors_allocate(tensor, NULL);
        if (near == NULL)
            return FALSE;
        for (uint64_t at = 0; at < tensor->bytes; at += part->size) {
            double value = dtype_decode(part->dtype, base + at);
            dtype_encode(part->dtype,
                         value + (dtype_decode(part->dtype, far + at) - value) / excess, near + at);
        }
        g_bytes_unref(outputs->pdata[i]);
        outputs->pdata[i] = g_bytes_new_take(near, tensor->bytes);
    }
    return TRUE;
}
