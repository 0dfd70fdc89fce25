#include "core/program/trial.h"

#include "core/program/tensors.h"

gboolean
trial_poisons(const Trial *trial, guint slot)
{
    return trial->checks->poison && !launch_slot(trial->launch, slot)->reads;
}

uint64_t
trial_zone_count(const Trial *trial, guint slot, Zone zone)
{
    const ProgramTensor *tensor = launch_slot(trial->launch, slot)->tensor;
    if (zone == ZONE_POISON)
        return trial_poisons(trial, slot) ? tensor->count : 0;
    return tensor->guard / tensor->element_size;
}

static unsigned char *
zone_start(const Trial *trial, const Slot *slot, Zone zone)
{
    const ProgramTensor *tensor = slot->tensor;
    return trial->memory + slot->offset + (zone != ZONE_BEFORE ? tensor->guard : 0) +
           (zone == ZONE_AFTER ? tensor->bytes : 0);
}

static void
fill_zone(const Trial *trial, guint number, Zone zone, Variation variation)
{
    const Slot *slot = launch_slot(trial->launch, number);
    unsigned char *start = zone_start(trial, slot, zone);
    uint64_t bytes = trial_zone_count(trial, number, zone) * slot->tensor->element_size;
    Pattern pattern = pattern_make(slot->tensor, zone, variation.pattern);
    pattern_fill(&pattern, start, 0, bytes);
    if (variation.reach == 0 || variation.slot != number || variation.zone != zone)
        return;

    uint64_t reach = variation.reach * slot->tensor->element_size;
    pattern = pattern_make(slot->tensor, zone, PATTERN_USUAL);
    pattern_fill(&pattern, start, zone == ZONE_BEFORE ? bytes - reach : 0,
                 zone == ZONE_BEFORE ? bytes : reach);
}

static Damage
inspect_guard(const Trial *trial, const Slot *slot, Zone zone, PatternKind kind)
{
    const ProgramTensor *tensor = slot->tensor;
    const unsigned char *start = zone_start(trial, slot, zone);
    Pattern pattern = pattern_make(tensor, zone, kind);
    Damage damage = {.nearest = G_MAXUINT64};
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
collect_values(const Trial *trial, guint number, GError **error)
{
    const Slot *slot = launch_slot(trial->launch, number);
    const unsigned char *now = zone_start(trial, slot, ZONE_POISON);
    GBytes *before = trial->inputs->pdata[number];
    uint64_t bytes = slot->tensor->bytes;
    if (bytes == 0 || memcmp(now, g_bytes_get_data(before, NULL), bytes) == 0)
        return g_bytes_ref(before);

    void *copy = tensors_allocate(slot->tensor, error);
    return copy != NULL ? g_bytes_new_take(memcpy(copy, now, bytes), bytes) : NULL;
}

Outcome *
trial_run(const Trial *trial, Variation variation, GError **error)
{
    const ProgramLaunch *launch = trial->launch;
    for (guint i = 0; i < launch->slots->len; i++) {
        const Slot *slot = launch_slot(launch, i);
        for (Zone zone = ZONE_BEFORE; zone <= ZONE_POISON; zone++)
            fill_zone(trial, i, zone, variation);
        if (!trial_poisons(trial, i) && slot->tensor->bytes > 0)
            memcpy(zone_start(trial, slot, ZONE_POISON),
                   g_bytes_get_data(trial->inputs->pdata[i], NULL), slot->tensor->bytes);
    }

    g_autoptr(Outcome) outcome = g_new0(Outcome, 1);
    outcome->values = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    outcome->damage = g_malloc0_n(launch->slots->len, sizeof *outcome->damage);
    if (!worker_run(trial->worker, launch, trial->flags, trial->timeout, &outcome->times, error))
        return NULL;

    for (guint i = 0; i < launch->slots->len; i++) {
        GBytes *values = collect_values(trial, i, error);
        if (values == NULL)
            return NULL;
        g_ptr_array_add(outcome->values, values);
        for (Zone zone = ZONE_BEFORE; zone <= ZONE_AFTER && variation.reach == 0; zone++)
            outcome->damage[i][zone] =
                inspect_guard(trial, launch_slot(launch, i), zone, variation.pattern);
    }
    return g_steal_pointer(&outcome);
}

void
outcome_free(Outcome *outcome)
{
    g_ptr_array_unref(outcome->values);
    g_free(outcome->damage);
    g_free(outcome);
}
