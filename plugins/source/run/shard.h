/* Reads the records of one process, and knows what became of it. */
#pragma once

#include "lib/run/record.h"
#include "plugins/source/run/frames.h"

#include <tenspect/host.h>

/* Of tensors' values. Those that were refused never reached the disk. */
typedef struct {
    uint64_t count, bytes, flagged, refused;
} Dropped;

typedef struct {
    const TspHost *host;
    Files *files;
    GHashTable *members;
    char *label; /* Its path, for messages. */
    gboolean is_running;

    /* From the index. */
    int64_t rank, ranks, started;
    gboolean is_swapped, is_expendable;
    gboolean has_end;
    uint64_t end_log, end_offset;
    char *trouble;       /* Why storing stopped early. */
    GHashTable *kept;    /* ValuePlace, by the position of a tensor's record. */
    GHashTable *dropped; /* Segments. */
    Dropped dropped_for[DROP_LIMIT];
    uint64_t budget, overwritten;

    GArray *logs; /* Their numbers. The index is read before them. */
    uint64_t dropped_below;
    int64_t first_kept_step;

    int log;            /* In `logs`; -1 for the index. */
    gboolean log_ended; /* The current log ended with RECORD_LOG_END. */
    gboolean is_cut;    /* The last log stops before its end. */
    gboolean after_gap; /* Logs before the current record were dropped. */
    guint damage_count;
    Frames frames;
    Record record;
    uint64_t position; /* Of `record`. */
} Shard;

/* Fails through the host. */
Shard *shard_open(const TspHost *host, Files *files, const char *run, const char *name);
void shard_free(Shard *shard);

/* Decodes the next record. Returns 1, 0 at the end, or -1. */
int shard_next(Shard *shard);
/* Calls `see` with each op that communicates, without moving. */
void shard_visit_communications(Shard *shard, void (*see)(void *context, Record *record),
                                void *context);

/* Reports a finding of the kind `unreadable`. Returns 0 or -1. */
int shard_report_damage(Shard *shard, const char *format, ...) G_GNUC_PRINTF(2, 3);
