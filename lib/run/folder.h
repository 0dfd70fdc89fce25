/* A run's folder as a whole: making it, what state it is in, and deleting it. */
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

/* Sets a RUN_ERROR, and returns FALSE. */
gboolean run_refuse(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

gboolean run_folder_is_run(const char *path);
gboolean run_is_shard_name(const char *name);
gboolean run_is_claim_name(const char *name);
/* Whether a process holds the lock on an index or a claim. */
gboolean run_file_is_locked(const char *path);
/* The names in it. Empty where it cannot be read. */
GPtrArray *run_folder_list(const char *path);
/* The path of its RUN_PENDING, or NULL if it has none. */
char *run_folder_pending(const char *path);

/* Makes the folder and its marker where they are missing. */
gboolean run_folder_create(const char *path, GError **error);
gboolean run_folder_create_unless_foreign(const char *path, GError **error);
/* Whether a process of this rank, but of another job, has been here. */
gboolean run_folder_has_other_job(const char *path, int64_t rank, const char *job);

/* Makes processes take turns at changing the folder, where its file system has locks. */
typedef int RunLock;
RunLock run_folder_lock(const char *path);
void run_folder_unlock(RunLock lock);
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(RunLock, run_folder_unlock, -1)

RunInfo run_folder_inspect(const char *path);
/* Whether a shard of that rank says that storing stopped early, which makes the run incomplete. */
gboolean run_folder_has_stopped(const char *path, int64_t rank);

/* These remove only what Tenspect wrote: the shards and claims among `names`, or all of them. */
gboolean run_folder_delete_named(const char *path, const GPtrArray *names, GError **error);
gboolean run_folder_empty(const char *path, GError **error);
gboolean run_folder_delete_pending(const char *path, GError **error);
/* All of it, and the folder if that empties it. */
gboolean run_folder_delete(const char *path, GError **error);
