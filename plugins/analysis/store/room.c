#include "plugins/analysis/store/room.h"

#include "lib/run/folder.h"

#include <sys/statvfs.h>

enum {
    LEAST_TRUSTED = 4 << 10,
    MOST_TRUSTED = 64 << 20,
    /* These are parts of what is free. */
    TRUSTED_PART = 64,
    NEGLIGIBLE_PART = 4096,
    SUMMARIES_PART = 16
};

/* The size at which this shard has its part of `spare`, which is negative if some must go. */
static uint64_t
limit_for(const Room *room, double spare)
{
    return (uint64_t)CLAMP((double)room->size + spare / (double)room->ranks, 0, 0x1p62);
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
    double left = (double)disk.f_bavail * (double)disk.f_frsize, ranks = (double)room->ranks;
    double unbounded = left - (double)room->leave_free, wanted = (double)needed * ranks;
    room->trusted = (uint64_t)CLAMP(left / TRUSTED_PART / ranks, LEAST_TRUSTED, MOST_TRUSTED);

    /* Adding up all shards takes quadratic time in a job with thousands of small processes. */
    double negligible = left / NEGLIGIBLE_PART - (double)(room->size + needed);
    double taken = (double)room->size;
    if (negligible > 0)
        room->trusted = (uint64_t)CLAMP(negligible, LEAST_TRUSTED, (double)room->trusted);
    else if (unbounded < wanted + (double)room->trusted * ranks)
        taken = MAX(taken, (double)run_folder_bytes(room->run));

    /* Of what would be free without the run, values get two fifths and summaries half. */
    room->for_values = limit_for(room, MAX(unbounded, (taken + left) * 2 / 5 - taken));
    room->for_summaries = MAX(limit_for(room, MAX(unbounded, (taken + left) / 2 - taken)),
                              (uint64_t)(left / SUMMARIES_PART / ranks));
}

void
room_update(Room *room, uint64_t size, uint64_t needed)
{
    uint64_t growth = size - MIN(size, room->size);
    room->size = size;
    if (growth + needed < room->trusted)
        room->trusted -= growth;
    else
        measure(room, needed);
}
