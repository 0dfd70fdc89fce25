#include "core/program/dispatch.h"

#include "core/program/tensors.h"

gboolean
dispatch_poisons(const Dispatch *dispatch, guint slot)
{
    return dispatch->checks->poison && !launch_slot(dispatch->launch, slot)->reads;
}

uint64_t
dispatch_zone_count(const Dispatch *dispatch, guint slot, Zone zone)
{
    const ProgramTensor *tensor = launch_slot(dispatch->launch, slot)->tensor;
    if (zone == ZONE_POISON)
        return dispatch_poisons(dispatch, slot) ? tensor->count : 0;
    return tensor->guard / tensor->element_size;
}

static unsigned char *
zone_start(const Dispatch *dispatch, const Slot *slot, Zone zone)
{
    const ProgramTensor *tensor = slot->tensor;
    return dispatch->memory + slot->offset + (zone != ZONE_BEFORE ? tensor->guard : 0) +
           (zone == ZONE_AFTER ? tensor->bytes : 0);
}

static void
fill_zone(const Dispatch *dispatch, guint number, Zone zone, Variation variation)
{
    const Slot *slot = launch_slot(dispatch->launch, number);
    unsigned char *start = zone_start(dispatch, slot, zone);
    uint64_t bytes = dispatch_zone_count(dispatch, number, zone) * slot->tensor->element_size;
    GuardPattern pattern = pattern_make(slot->tensor, zone, variation.pattern);
    pattern_fill(&pattern, start, 0, bytes);
    if (variation.reach == 0 || variation.slot != number || variation.zone != zone)
        return;

    uint64_t reach = variation.reach * slot->tensor->element_size;
    pattern = pattern_make(slot->tensor, zone, PATTERN_USUAL);
    pattern_fill(&pattern, start, zone == ZONE_BEFORE ? bytes - reach : 0,
                 zone == ZONE_BEFORE ? bytes : reach);
}

static GuardDamage
inspect_guard(const Dispatch *dispatch, const Slot *slot, Zone zone, PatternKind kind)
{
    const ProgramTensor *tensor = slot->tensor;
    const unsigned char *start = zone_start(dispatch, slot, zone);
    GuardPattern pattern = pattern_make(tensor, zone, kind);
    GuardDamage damage = {.nearest = G_MAXUINT64};
    for (uint64_t block = 0; block < tensor->guard; block += PATTERN_BYTES) {
        if (pattern_holds(&pattern, start, block, PATTERN_BYTES))
            continue;
        for (uint64_t at = block; at < block + PATTERN_BYTES; at += tensor->element_size) {
            if (pattern_holds(&pattern, start, at, tensor->element_size))
                continue;
            uint64_t distance =
                (zone == ZONE_BEFORE ? tensor->guard - 1 - at : at) / tensor->element_size;
            damage.count++;
            damage.nearest = MIN(damage.nearest, distance);
            damage.farthest = MAX(damage.farthest, distance);
        }
    }
    return damage;
}

static GBytes *
collect_values(const Dispatch *dispatch, guint number, GError **error)
{
    const Slot *slot = launch_slot(dispatch->launch, number);
    const unsigned char *now = zone_start(dispatch, slot, ZONE_POISON);
    GBytes *before = dispatch->inputs->pdata[number];
    uint64_t bytes = slot->tensor->bytes;
    if (bytes == 0 || memcmp(now, g_bytes_get_data(before, NULL), bytes) == 0)
        return g_bytes_ref(before);

    void *copy = tensors_allocate(slot->tensor, error);
    return copy != NULL ? g_bytes_new_take(memcpy(copy, now, bytes), bytes) : NULL;
}

DispatchResult *
dispatch_run(const Dispatch *dispatch, Variation variation, GError **error)
{
    const ProgramLaunch *launch = dispatch->launch;
    for (guint i = 0; i < launch->slots->len; i++) {
        const Slot *slot = launch_slot(launch, i);
        for (Zone zone = ZONE_BEFORE; zone <= ZONE_POISON; zone++)
            fill_zone(dispatch, i, zone, variation);
        if (!dispatch_poisons(dispatch, i) && slot->tensor->bytes > 0)
            memcpy(zone_start(dispatch, slot, ZONE_POISON),
                   g_bytes_get_data(dispatch->inputs->pdata[i], NULL), slot->tensor->bytes);
    }

    g_autoptr(DispatchResult) outcome = g_new0(DispatchResult, 1);
    outcome->values = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    outcome->damage = g_malloc0_n(launch->slots->len, sizeof *outcome->damage);
    if (!worker_run(dispatch->worker, launch, dispatch->flags, dispatch->timeout, &outcome->times,
                    error))
        return NULL;

    for (guint i = 0; i < launch->slots->len; i++) {
        GBytes *values = collect_values(dispatch, i, error);
        if (values == NULL)
            return NULL;
        g_ptr_array_add(outcome->values, values);
        for (Zone zone = ZONE_BEFORE; zone <= ZONE_AFTER && variation.reach == 0; zone++)
            outcome->damage[i][zone] =
                inspect_guard(dispatch, launch_slot(launch, i), zone, variation.pattern);
    }
    return g_steal_pointer(&outcome);
}

void
dispatch_result_free(DispatchResult *outcome)
{
    g_ptr_array_unref(outcome->values);
    g_free(outcome->damage);
    g_free(outcome);
}
