#include "plugins/analysis/compare/pairing/pairing.h"

#include "plugins/analysis/compare/pairing/map.h"
#include "plugins/analysis/compare/pairing/names.h"
#include "plugins/analysis/compare/pairing/similarity.h"
#include "plugins/analysis/compare/results.h"

static guint
count_compiled(const PairingSide *side)
{
    guint count = 0;
    for (guint i = 0; i < side->count; i++) {
        const TspTensor *tensor = side->entries[i].tensor;
        count += tensor_is_compiled(tensor) &&
                 (i == 0 || side->entries[i - 1].tensor->op->id != tensor->op->id);
    }
    return count;
}

Pairing *
pairing_new(const TspHost *host, const GPtrArray *references, const GPtrArray *actuals)
{
    g_autoptr(Pairing) pairing = g_new(Pairing, 1);
    *pairing = (Pairing){host, .ignores_step = TRUE, .ignores_rank = TRUE};
    pairing_set_sides(pairing, references, actuals);
    if (map_pair(pairing, host->option(host, "map")) < 0)
        return NULL;
    pairing->differs_in_compilation =
        count_compiled(&pairing->reference) != count_compiled(&pairing->actual);
    names_pair(pairing);
    similarity_pair(pairing);
    return g_steal_pointer(&pairing);
}

Pairing *
pairing_new_for_reads(const Pairing *others, const GPtrArray *references, const GPtrArray *actuals)
{
    Pairing *pairing = g_memdup2(others, sizeof *others);
    pairing_set_sides(pairing, references, actuals);
    names_pair_reads(pairing);
    return pairing;
}
