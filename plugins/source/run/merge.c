#include "plugins/source/run/merge.h"

#include "lib/base/communication.h"
#include "plugins/source/run/decode.h"
#include "plugins/source/run/ending.h"

enum {
    RECORDS_AT_A_TIME = 1024
};

typedef struct {
    Player *player;
    gboolean has_record; /* That is decoded and not yet played. */
    gboolean ended;
    gboolean goes_anyway;
    char *arriving; /* The communication whose inputs it is playing. */
} Lane;

struct Merge {
    Lane *lanes;
    guint count, live, current;
    guint idle;          /* Lanes in a row that could not move. */
    int64_t horizon;     /* No op of a later step begins yet. */
    GHashTable *awaited; /* How many ranks have yet to give their inputs, by communication. */
};

static void
add_awaited(Merge *merge, char *key, int change)
{
    int count = GPOINTER_TO_INT(g_hash_table_lookup(merge->awaited, key)) + change;
    if (count > 0) {
        g_hash_table_insert(merge->awaited, key, GINT_TO_POINTER(count));
        return;
    }
    g_hash_table_remove(merge->awaited, key);
    g_free(key);
}

static void
expect(void *context, Record *record)
{
    TspOp op = decode_op(record);
    if (op.group != NULL)
        add_awaited(context, communication_key(&op), 1);
}

Merge *
merge_new(const GPtrArray *players)
{
    Merge *merge = g_new(Merge, 1);
    *merge = (Merge){g_new0(Lane, players->len), players->len, players->len,
                     .horizon = players->len > 1 ? INT64_MIN : INT64_MAX,
                     .awaited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (guint i = 0; i < players->len; i++) {
        merge->lanes[i].player = players->pdata[i];
        if (players->len > 1)
            shard_survey(merge->lanes[i].player->shard, expect, merge);
    }
    return merge;
}

void
merge_free(Merge *merge)
{
    for (guint i = 0; i < merge->count; i++)
        g_free(merge->lanes[i].arriving);
    g_hash_table_unref(merge->awaited);
    g_free(merge->lanes);
    g_free(merge);
}

static const Record *
record_of(const Lane *lane)
{
    return &lane->player->shard->record;
}

static gboolean
begins_op(const Lane *lane)
{
    return record_of(lane)->type == RECORD_OP || record_of(lane)->type == RECORD_COMMUNICATION;
}

static gboolean
is_output(const Record *record)
{
    return record->type == RECORD_TENSOR && record_integer(record, KEY_DIRECTION) == TSP_OUTPUT;
}

/* A rank has arrived once it does anything but give that op's inputs. */
static void
note_arrival(Merge *merge, Lane *lane)
{
    const Record *record = record_of(lane);
    if (lane->arriving != NULL &&
        (lane->ended || begins_op(lane) || is_output(record) || record->type == RECORD_OP_END)) {
        add_awaited(merge, g_steal_pointer(&lane->arriving), -1);
        merge->idle = 0;
    }
}

static gboolean
must_wait(const Merge *merge, const Lane *lane)
{
    if (begins_op(lane))
        return record_integer(record_of(lane), KEY_STEP) > merge->horizon;
    if (g_hash_table_size(merge->awaited) == 0 || lane->goes_anyway || !is_output(record_of(lane)))
        return FALSE;
    const TspOp *op = player_current_op(lane->player);
    g_autofree char *key = op != NULL && op->group != NULL ? communication_key(op) : NULL;
    return key != NULL && g_hash_table_contains(merge->awaited, key);
}

/* Returns 1 if it moved, 0 if it cannot, or -1. */
static int
advance(Merge *merge, Lane *lane)
{
    if (!lane->has_record) {
        int status = shard_next(lane->player->shard);
        if (status < 0)
            return -1;
        lane->has_record = status > 0;
        lane->ended = status == 0;
        note_arrival(merge, lane);
        merge->live -= lane->ended;
        if (lane->ended)
            return ending_report_process(lane->player);
    }
    if (must_wait(merge, lane))
        return 0;

    lane->has_record = lane->goes_anyway = FALSE;
    Record *record = &lane->player->shard->record;
    if (record->type == RECORD_COMMUNICATION && record_integer(record, KEY_REPEATED) == 0) {
        TspOp op = decode_op(record);
        lane->arriving = op.group != NULL ? communication_key(&op) : NULL;
    }
    return player_play(lane->player) < 0 ? -1 : 1;
}

/* All wait. The next step begins, or else the ranks disagree on the order and one goes ahead. */
static void
break_standstill(Merge *merge)
{
    Lane *first = NULL;
    gboolean has_step = FALSE;
    int64_t step = INT64_MAX;
    for (guint i = merge->count; i-- > 0;) {
        Lane *lane = &merge->lanes[i];
        first = lane->ended ? first : lane;
        if (!lane->ended && begins_op(lane)) {
            step = MIN(step, record_integer(record_of(lane), KEY_STEP));
            has_step = TRUE;
        }
    }
    if (has_step)
        merge->horizon = step;
    else if (first != NULL)
        first->goes_anyway = TRUE;
    merge->idle = merge->current = 0;
}

int
merge_next(Merge *merge)
{
    for (int done = 0; merge->live > 0 && done < RECORDS_AT_A_TIME; done++) {
        Lane *lane = &merge->lanes[merge->current];
        int status = lane->ended ? 0 : advance(merge, lane);
        if (status < 0)
            return -1;
        if (status > 0) {
            merge->idle = 0;
            continue;
        }
        merge->current = (merge->current + 1) % merge->count;
        if (++merge->idle >= merge->count)
            break_standstill(merge);
    }
    return merge->live > 0;
}
