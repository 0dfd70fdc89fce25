#include "plugins/analysis/store/destination.h"

#include "lib/run/claim.h"
#include "lib/run/overwrite.h"

int
destination_open(Destination *destination, const TspHost *host)
{
    *destination = (Destination){host, host->option(host, "path")->text,
                                 host->option(host, "append")->integer != 0,
                                 host->option(host, "overwrite")->integer != 0};
    /* With both, the overwriting was begun by `record`, or by the parent of a forked process. */
    if (destination->appends)
        return 0;
    g_autoptr(GError) error = NULL;
    if (!claim_fresh(destination->path, destination->overwrites, &error))
        return host->fail(host, "%s", error->message);
    if (overwrite_is_pending(destination->path))
        destination->old_start = run_folder_inspect(destination->path).started;
    return 0;
}

gboolean
destination_holds_old(const Destination *destination)
{
    return destination->old_start != 0 &&
           (overwrite_is_pending(destination->path) ||
            run_folder_inspect(destination->path).started == destination->old_start);
}

gboolean
destination_has_stopped(const Destination *destination, int64_t rank)
{
    return destination->appends && !overwrite_is_pending(destination->path) &&
           run_folder_has_stopped(destination->path, rank);
}

int
destination_add_shard(Destination *destination, ShardWriter *shard, const ShardHeader *header,
                      int *code)
{
    const TspHost *host = destination->host;
    const char *path = destination->path;
    g_autoptr(GError) error = NULL;
    if (!run_folder_create(path, &error))
        return host->fail(host, "%s; nothing is stored", error->message);
    g_auto(RunLock) lock = destination->overwrites ? run_folder_lock(path) : -1;
    /* Another process with the same aim may have had no op, and have tidied up. */
    if (!overwrite_is_pending(path) && destination_holds_old(destination) &&
        !overwrite_begin(path, &error))
        return host->fail(host, "%s; nothing is stored", error->message);
    destination->is_pending = destination->overwrites && overwrite_is_pending(path);

    const TspValue *process = header->process;
    if (!destination->is_pending && process->count > 0 &&
        run_folder_has_other_job(path, tsp_value_get(process, "rank")->integer,
                                 tsp_value_get(process, "job")->text))
        host->notice(host, "%s holds an earlier capture, and this one is added to it", path);
    *code = shard_open(shard, path, destination->is_pending, header);
    return 0;
}

int
destination_take_over(Destination *destination, ShardWriter *shard)
{
    if (!destination->is_pending)
        return 0;
    g_auto(RunLock) lock = run_folder_lock(destination->path);
    g_autoptr(GError) error = NULL;
    destination->is_pending = FALSE;
    if (!overwrite_commit(destination->path, &shard->path, &error))
        return destination->host->fail(destination->host, "%s; nothing more is stored",
                                       error->message);
    destination->old_start = 0;
    return 0;
}

void
destination_close(const Destination *destination, gboolean is_void)
{
    g_autofree char *pending = run_folder_pending(destination->path);
    gboolean is_ours = !destination->appends && !destination_holds_old(destination);
    if (pending != NULL && destination->overwrites && !destination->appends) {
        g_auto(RunLock) lock = run_folder_lock(destination->path);
        overwrite_settle(destination->path, NULL);
    }
    if (is_void && is_ours)
        run_folder_delete(destination->path, NULL);
}
