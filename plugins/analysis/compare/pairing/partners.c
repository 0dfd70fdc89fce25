#include "plugins/analysis/compare/pairing/partners.h"

#include <inttypes.h>

static PairingSide
side_of(const GPtrArray *tensors, gboolean *has_one_step, gboolean *has_one_rank)
{
    PairingSide side = {g_new0(PairingEntry, tensors->len), tensors->len};
    for (guint i = 0; i < side.count; i++) {
        const TspTensor *tensor = side.entries[i].tensor = tensors->pdata[i];
        *has_one_step &= tensor->op->step == side.entries[0].tensor->op->step;
        *has_one_rank &= tensor->op->rank == side.entries[0].tensor->op->rank;
    }
    return side;
}

void
pairing_set_sides(Pairing *pairing, const GPtrArray *references, const GPtrArray *actuals)
{
    pairing->reference = side_of(references, &pairing->ignores_step, &pairing->ignores_rank);
    pairing->actual = side_of(actuals, &pairing->ignores_step, &pairing->ignores_rank);
}

void
pairing_free(Pairing *pairing)
{
    g_free(pairing->reference.entries);
    g_free(pairing->actual.entries);
    g_free(pairing);
}

void
pairing_join(PairingEntry *reference, PairingEntry *actual, PairingMethod method)
{
    reference->partner = actual;
    actual->partner = reference;
    reference->method = actual->method = method;
}

char *
pairing_scope(const Pairing *pairing, const TspTensor *tensor)
{
    return g_strdup_printf("%" PRId64 " %" PRId64 " ", pairing->ignores_rank ? 0 : tensor->op->rank,
                           pairing->ignores_step ? 0 : tensor->op->step);
}

char *
pairing_label(const TspTensor *tensor)
{
    return g_str_equal(tensor->op->name, tensor->name)
               ? g_strdup(tensor->name)
               : g_strconcat(tensor->op->name, "/", tensor->name, NULL);
}

int
pairing_order_of(const PairingSide *side)
{
    uint32_t flags = side->count > 0 ? side->entries[0].tensor->op->flags : 0;
    return flags & TSP_OP_UNORDERED ? 0 : flags & TSP_OP_SAVED_ORDER ? 1 : 2;
}
