#include "lib/run/usage.h"

#include "lib/run/folder.h"
#include "lib/run/format.h"

#include <sys/stat.h>

/* The blocks include preallocated space, and the size includes data not yet on the disk. */
static void
add_entry(RunUsage *usage, const char *shard, const char *name)
{
    g_autofree char *path = g_build_filename(shard, name, NULL);
    struct stat status;
    if (lstat(path, &status) != 0)
        return;
    uint64_t bytes = (uint64_t)MAX(status.st_size, status.st_blocks * S_BLKSIZE);
    usage->bytes += bytes;
    if (strncmp(name, RUN_SEGMENT, strcspn(RUN_SEGMENT, "%")) != 0)
        usage->summary_bytes += bytes;
}

RunUsage
run_usage_measure(const char *run)
{
    RunUsage usage = {0};
    g_autoptr(GPtrArray) shards = run_folder_list(run);
    for (guint i = 0; i < shards->len; i++) {
        if (!run_is_shard_name(shards->pdata[i]))
            continue;
        g_autofree char *shard = g_build_filename(run, shards->pdata[i], NULL);
        g_autoptr(GPtrArray) names = run_folder_list(shard);
        add_entry(&usage, shard, ".");
        for (guint j = 0; j < names->len; j++)
            add_entry(&usage, shard, names->pdata[j]);
    }
    return usage;
}

uint64_t
run_usage_count_shards(const char *run)
{
    g_autoptr(GPtrArray) names = run_folder_list(run);
    uint64_t count = 0;
    for (guint i = 0; i < names->len; i++)
        count += run_is_shard_name(names->pdata[i]);
    return count;
}
