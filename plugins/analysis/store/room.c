#include "plugins/analysis/store/room.h"

#include "lib/run/usage.h"

#include <math.h>
#include <sys/statvfs.h>

enum {
    LEAST_TRUSTED = 4 << 10,
    MOST_TRUSTED = 64 << 20,
    /* These are parts of what is free. */
    TRUSTED_PART = 64,
    NEGLIGIBLE_PART = 1024,
    SUMMARIES_PART = 16
};

/* The size at which this shard has its part of `spare`, which is negative if some must go. */
static uint64_t
limit_for(const Room *room, uint64_t size, double spare)
{
    return (uint64_t)CLAMP((double)size + spare / (double)room->ranks, 0, 0x1p62);
}

static void
trust_at_most(Room *room, double bytes)
{
    room->trusted = (uint64_t)CLAMP(bytes, LEAST_TRUSTED, (double)room->trusted);
}

/* What the whole run takes, or only this shard where the others cannot matter yet. */
static RunUsage
find_usage(Room *room, double left, uint64_t needed)
{
    RunUsage own = {.bytes = room->size, .summary_bytes = room->summary_size};
    if (left - (double)room->leave_free >= (double)(needed + room->trusted) * (double)room->ranks)
        return own;
    /*
     * Adding up all shards takes quadratic time in a job with thousands of small processes. Each
     * further one may do less without it, so that their sum stays small too.
     */
    double shards = (double)MAX(run_usage_count_shards(room->run), room->ranks);
    double negligible = left / NEGLIGIBLE_PART / MAX(shards, 4) - (double)(room->size + needed);
    if (negligible > 0) {
        trust_at_most(room, negligible);
        return own;
    }
    RunUsage all = run_usage_measure(room->run);
    all.bytes = MAX(all.bytes, own.bytes);
    all.summary_bytes = MAX(all.summary_bytes, own.summary_bytes);
    /* Any of them may be writing too, with or without a rank. */
    trust_at_most(room, fabs(left - (double)all.bytes) / 4 / shards);
    return all;
}

static void
measure(Room *room, uint64_t needed)
{
    struct statvfs disk;
    room->for_values = room->for_summaries = UINT64_MAX;
    room->trusted = MOST_TRUSTED;
    /* Some file systems have no size. */
    if (statvfs(room->run, &disk) != 0 || disk.f_blocks == 0)
        return;
    double left = (double)disk.f_bavail * (double)disk.f_frsize;
    trust_at_most(room, left / TRUSTED_PART / (double)room->ranks);
    RunUsage usage = find_usage(room, left, needed);
    double unbounded = left - (double)room->leave_free, taken = (double)usage.bytes;

    /* Of what would be free without the run, values get two fifths and summaries half. */
    room->for_values = limit_for(room, room->size, MAX(unbounded, (taken + left) * 2 / 5 - taken));
    /* Other shards' values, which this one cannot drop, must not keep out a few summaries. */
    room->for_summaries = MAX(
        limit_for(room, room->size, MAX(unbounded, (taken + left) / 2 - taken)),
        limit_for(room, room->summary_size, left / SUMMARIES_PART - (double)usage.summary_bytes));
}

void
room_update(Room *room, uint64_t summaries, uint64_t values, uint64_t needed)
{
    uint64_t size = summaries + values, growth = size - MIN(size, room->size);
    room->size = size;
    room->summary_size = summaries;
    if (growth + needed < room->trusted)
        room->trusted -= growth;
    else
        measure(room, needed);
}
