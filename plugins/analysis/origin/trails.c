#include "plugins/analysis/origin/trails.h"

#include "plugins/common/communication.h"

enum {
    MOST_MEETINGS = 1 << 16
};

struct Trails {
    GHashTable *by_rank, *meetings;
    Trail *latest;
};

static void
trail_free(Trail *trail)
{
    account_unref(trail->suspect);
    g_free(trail);
}

static void
meeting_free(Meeting *meeting)
{
    account_unref(meeting->doubt);
    account_unref(meeting->suspect);
    g_free(meeting);
}

Trails *
trails_new(void)
{
    Trails *trails = g_new0(Trails, 1);
    trails->by_rank =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)trail_free);
    trails->meetings =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)meeting_free);
    return trails;
}

void
trails_free(Trails *trails)
{
    g_hash_table_unref(trails->by_rank);
    g_hash_table_unref(trails->meetings);
    g_free(trails);
}

Trail *
trail_of(Trails *trails, int64_t rank)
{
    if (trails->latest != NULL && trails->latest->rank == rank)
        return trails->latest;
    Trail *trail = g_hash_table_lookup(trails->by_rank, &rank);
    if (trail == NULL) {
        trail = g_memdup2(&(Trail){rank}, sizeof *trail);
        g_hash_table_insert(trails->by_rank, &trail->rank, trail);
    }
    return trails->latest = trail;
}

static gboolean
is_condition(const Trail *trail, const TspTensor *tensor)
{
    for (guint i = 0; i < RECENT_CONDITIONS && tensor->memory_id != 0; i++) {
        if (trail->conditions[i].memory_id == tensor->memory_id &&
            trail->conditions[i].version == tensor->version)
            return TRUE;
    }
    return tensor->view.dtype == TSP_BOOL;
}

gboolean
trail_are_conditions(const Trail *trail, const GPtrArray *inputs)
{
    for (guint i = 0; i < inputs->len; i++) {
        if (!is_condition(trail, inputs->pdata[i]))
            return FALSE;
    }
    return inputs->len > 0;
}

void
trail_add_condition(Trail *trail, const TspTensor *tensor)
{
    guint place = trail->condition_count++ % RECENT_CONDITIONS;
    trail->conditions[place].memory_id = tensor->memory_id;
    trail->conditions[place].version = tensor->version;
}

Meeting *
meeting_of(Trails *trails, const TspOp *op)
{
    g_autofree char *key = communication_key(op);
    Meeting *meeting = g_hash_table_lookup(trails->meetings, key);
    if (meeting == NULL && g_hash_table_size(trails->meetings) >= MOST_MEETINGS)
        g_hash_table_remove_all(trails->meetings);
    if (meeting == NULL)
        g_hash_table_insert(trails->meetings, g_steal_pointer(&key), meeting = g_new0(Meeting, 1));
    return meeting;
}
