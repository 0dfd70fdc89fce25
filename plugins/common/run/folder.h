/* A run's folder as a whole: who may write there, what state it is in, and deleting it. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define RUN_ERROR (g_quark_from_static_string("tenspect-run"))

typedef enum {
    RUN_FINISHED,
    RUN_INCOMPLETE, /* A process ended without closing its shard. */
    RUN_RUNNING
} RunState;

typedef struct {
    RunState state;
    int64_t started, modified; /* In microseconds since 1970. */
    uint64_t shards, ops, errors, bytes;
} RunInfo;

gboolean run_folder_is_run(const char *path);
gboolean run_is_shard_name(const char *name);
/* Whether a process holds the lock on an index or a claim. */
gboolean run_file_is_locked(const char *path);

/* Makes the folder and its marker where they are missing. */
gboolean run_folder_create(const char *path, GError **error);
/* Refuses a folder that holds anything, unless `overwrite` is set and that is a run at rest. */
gboolean run_folder_create_fresh(const char *path, gboolean overwrite, GError **error);
/* Whether a process of this rank, but of another job, has been here. */
gboolean run_folder_has_other_job(const char *path, int64_t rank, const char *job);

RunInfo run_folder_inspect(const char *path);
/* Removes only what Tenspect wrote, and the folder if that empties it. */
gboolean run_folder_delete(const char *path, GError **error);

/* One `tenspect record` among those that share a folder. */
typedef struct {
    const char *node; /* Unique within a job. */
    const char *job;  /* NULL where no launcher names one. */
    gboolean has_rank, overwrite, append;
} Claim;

/* Returns a descriptor that marks the run as running until it is closed, or -1. */
int run_folder_claim(const char *path, const Claim *claim, GError **error);
