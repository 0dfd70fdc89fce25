#include "core/program/nudge.h"

#include "core/program/tensors.h"
#include "lib/numerics/numerics.h"

#include <math.h>

/* Nothing computes in 8 bits. */
static double
launch_roundoff(const ProgramLaunch *launch)
{
    double roundoff = 0;
    for (guint i = 0; i < launch->slots->len; i++) {
        const TspDtypeInfo *part = tensors_part_type(launch_slot(launch, i)->tensor);
        if (part->size > 1)
            roundoff = MAX(roundoff, tsp_dtype_roundoff(part));
    }
    return roundoff;
}

/*
 * Whole numbers and halves stay. They are counts, indices and ties, where a move would change what
 * the kernel decides rather than how it rounds.
 */
static double
nudge_value(double value, const TspDtypeInfo *type, double share)
{
    if (2 * value == trunc(2 * value) && fabs(value) * type->epsilon < 0.5)
        return value;
    double moved = value * (1 + share);
    return fabs(moved) <= type->max ? moved : value;
}

static GBytes *
nudge_tensor(const ProgramTensor *tensor, GBytes *values, uint64_t draw, double reach)
{
    const TspDtypeInfo *part = tensors_part_type(tensor);
    const unsigned char *data = g_bytes_get_data(values, NULL);
    unsigned char *moved = tensors_allocate(tensor, NULL);
    for (uint64_t at = 0; moved != NULL && at < tensor->bytes; at += part->size) {
        /* Equal values move alike, so that they stay equal. */
        uint64_t bits = 0;
        memcpy(&bits, data + at, part->size);
        double share = reach * ((double)(random_bits(draw, bits) >> 11) * 0x1p-52 - 1);
        dtype_encode(part->dtype, nudge_value(dtype_decode(part->dtype, data + at), part, share),
                     moved + at);
    }
    return moved != NULL ? g_bytes_new_take(moved, tensor->bytes) : g_bytes_ref(values);
}

GPtrArray *
nudge_inputs(const ProgramLaunch *launch, const GPtrArray *inputs, uint64_t draw, int sign)
{
    /* Uniform, with the roundoff as its standard deviation. */
    double reach = sign * sqrt(3) * launch_roundoff(launch);
    GPtrArray *moved = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (guint i = 0; i < inputs->len; i++) {
        const Slot *slot = launch_slot(launch, i);
        g_ptr_array_add(moved, slot->reads && tensors_part_type(slot->tensor)->epsilon > 0
                                   ? nudge_tensor(slot->tensor, inputs->pdata[i], draw, reach)
                                   : g_bytes_ref(inputs->pdata[i]));
    }
    return moved;
}

gboolean
nudge_drop_jumps(const ProgramLaunch *launch, GPtrArray *outputs, const GPtrArray *mirrored,
                 const GPtrArray *unmoved)
{
    for (guint i = 0; i < outputs->len; i++) {
        const ProgramTensor *tensor = launch_slot(launch, i)->tensor;
        const TspDtypeInfo *part = tensors_part_type(tensor);
        if (!launch_slot(launch, i)->writes || part->epsilon == 0)
            continue;
        const unsigned char *one = g_bytes_get_data(outputs->pdata[i], NULL);
        const unsigned char *other = g_bytes_get_data(mirrored->pdata[i], NULL);
        const unsigned char *base = g_bytes_get_data(unmoved->pdata[i], NULL);
        unsigned char *nearer = tensors_allocate(tensor, NULL);
        if (nearer == NULL)
            return FALSE;
        for (uint64_t at = 0; at < tensor->bytes; at += part->size) {
            double value = dtype_decode(part->dtype, base + at);
            double distance = fabs(dtype_decode(part->dtype, one + at) - value);
            gboolean is_further =
                isnan(distance) || distance > fabs(dtype_decode(part->dtype, other + at) - value);
            memcpy(nearer + at, (is_further ? other : one) + at, part->size);
        }
        g_bytes_unref(outputs->pdata[i]);
        outputs->pdata[i] = g_bytes_new_take(nearer, tensor->bytes);
    }
    return TRUE;
}
