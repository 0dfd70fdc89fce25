#include "lib/run/folder.h"

#include "lib/base/directory.h"
#include "lib/run/record.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARKER_TEXT "This folder is a Tenspect run. `tenspect check` and `tenspect ls` read it.\n"

gboolean
run_refuse(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(RUN_ERROR, 0, format, arguments));
    va_end(arguments);
    return FALSE;
}

GPtrArray *
run_folder_list(const char *path)
{
    return directory_list(path) ?: g_ptr_array_new();
}

gboolean
run_folder_is_run(const char *path)
{
    g_autofree char *marker = g_build_filename(path, RUN_MARKER, NULL);
    return access(marker, F_OK) == 0;
}

gboolean
run_is_shard_name(const char *name)
{
    size_t digits = g_str_has_prefix(name, "rank") ? strspn(name + 4, "0123456789") : 0;
    return digits > 0 && name[4 + digits] == '-' && strstr(name, "-pid") != NULL;
}

gboolean
run_is_claim_name(const char *name)
{
    return g_str_has_prefix(name, RUN_CLAIM_PREFIX);
}

gboolean
run_file_is_locked(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return FALSE;
    gboolean locked = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(descriptor);
    return locked;
}

/* The marker is written first, so a folder with files and no marker is not a run. */
gboolean
run_folder_create(const char *path, GError **error)
{
    g_autofree char *marker = g_build_filename(path, RUN_MARKER, NULL);
    int descriptor = g_mkdir_with_parents(path, 0777) == 0
                         ? open(marker, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)
                         : -1;
    if (descriptor < 0) {
        int code = errno;
        return (code == EEXIST && run_folder_is_run(path)) ||
               run_refuse(error, "cannot write %s: %s", path, g_strerror(code));
    }
    /* Only its presence counts. */
    G_GNUC_UNUSED ssize_t written = write(descriptor, MARKER_TEXT, strlen(MARKER_TEXT));
    close(descriptor);
    return TRUE;
}

static gboolean
delete_shard(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return unlink(path) == 0 || errno == ENOENT;
    g_autoptr(GPtrArray) names = run_folder_list(path);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *file = g_build_filename(path, names->pdata[i], NULL);
        if (g_str_has_suffix(file, ".tsp") && unlink(file) != 0)
            return FALSE;
    }
    return rmdir(path) == 0;
}

gboolean
run_folder_delete_named(const char *path, const GPtrArray *names, GError **error)
{
    /* Delete the indexes first, so that an interrupted deletion never looks like a complete run. */
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *shard = g_build_filename(path, names->pdata[i], NULL);
        g_autofree char *index = g_build_filename(shard, RUN_INDEX, NULL);
        if (run_is_shard_name(names->pdata[i]) && !g_file_test(shard, G_FILE_TEST_IS_SYMLINK) &&
            unlink(index) != 0 && errno != ENOENT && errno != ENOTDIR)
            return run_refuse(error, "cannot delete %s: %s", index, g_strerror(errno));
    }
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *entry = g_build_filename(path, names->pdata[i], NULL);
        if ((run_is_shard_name(names->pdata[i]) && !delete_shard(entry)) ||
            (run_is_claim_name(names->pdata[i]) && unlink(entry) != 0 && errno != ENOENT))
            return run_refuse(error, "cannot delete %s: %s", entry, g_strerror(errno));
    }
    return TRUE;
}

gboolean
run_folder_empty(const char *path, GError **error)
{
    g_autoptr(GPtrArray) names = directory_list(path);
    return names != NULL ? run_folder_delete_named(path, names, error)
                         : run_refuse(error, "cannot delete %s: %s", path, g_strerror(errno));
}

char *
run_folder_pending(const char *path)
{
    char *pending = g_build_filename(path, RUN_PENDING, NULL);
    struct stat status;
    /* Do not follow a link, which could lead to files outside the run. */
    if (lstat(pending, &status) != 0 || !S_ISDIR(status.st_mode))
        g_clear_pointer(&pending, g_free);
    return pending;
}

gboolean
run_folder_delete_pending(const char *path, GError **error)
{
    g_autofree char *pending = run_folder_pending(path);
    if (pending == NULL)
        return TRUE;
    g_autofree char *waiting = g_build_filename(pending, RUN_TO_REPLACE, NULL);
    g_autofree char *replaced = g_build_filename(pending, RUN_REPLACED, NULL);
    /* Delete the lists last: without them, the other files would look like part of the run. */
    if (!run_folder_empty(pending, error))
        return FALSE;
    unlink(waiting);
    unlink(replaced);
    return rmdir(pending) == 0 ||
           run_refuse(error, "cannot delete %s: %s", pending, g_strerror(errno));
}

gboolean
run_folder_delete(const char *path, GError **error)
{
    g_autofree char *marker = g_build_filename(path, RUN_MARKER, NULL);
    if (!run_folder_delete_pending(path, error) || !run_folder_empty(path, error))
        return FALSE;
    return (unlink(marker) == 0 && (rmdir(path) == 0 || errno == ENOTEMPTY || errno == EINVAL)) ||
           run_refuse(error, "cannot delete %s: %s", path, g_strerror(errno));
}

gboolean
run_folder_create_unless_foreign(const char *path, GError **error)
{
    g_autoptr(GPtrArray) names = directory_list(path);
    if (names == NULL && errno != ENOENT)
        return run_refuse(error, "cannot write %s: %s", path, g_strerror(errno));
    if (names != NULL && names->len > 0 && !run_folder_is_run(path))
        return run_refuse(error, "%s holds other files and is not a run; choose another folder",
                          path);
    return run_folder_create(path, error);
}

typedef struct {
    int64_t started, rank;
    char *job;
    gboolean ended, has_stopped;
    uint64_t ops, errors;
} IndexSummary;

static void
index_summary_clear(IndexSummary *summary)
{
    g_free(summary->job);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(IndexSummary, index_summary_clear)

static IndexSummary
read_index_summary(const char *index)
{
    IndexSummary summary = {0};
    g_autofree char *bytes = NULL;
    gsize size = 0;
    if (!g_file_test(index, G_FILE_TEST_IS_REGULAR) ||
        !g_file_get_contents(index, &bytes, &size, NULL))
        return summary;
    g_auto(Record) record = {0};
    Frame frame;
    for (gsize at = 0; size - at >= FRAME_HEAD_BYTES; at += FRAME_HEAD_BYTES + frame.size) {
        const unsigned char *head = (unsigned char *)bytes + at;
        if (!frame_read_head(head, &frame) || frame.size > size - at - FRAME_HEAD_BYTES ||
            !frame_is_intact(head, &frame, at) || !record_decode(&record, &frame))
            break;
        if (frame.type == RECORD_SHARD && at == 0) {
            TspValue process = record_map(&record, KEY_ATTRIBUTES);
            summary.started = record_integer(&record, KEY_TIME);
            summary.rank = record_integer(&record, KEY_RANK);
            summary.job = g_strdup(tsp_value_get(&process, "job")->text);
            summary.ended = tsp_value_get(&process, "expendable")->integer != 0;
        } else if (frame.type == RECORD_END) {
            summary.has_stopped = !summary.ended && record_text(&record, KEY_MESSAGE) != NULL;
            summary.ended = record_text(&record, KEY_MESSAGE) == NULL;
            summary.ops = (uint64_t)record_integer(&record, KEY_COUNT);
            summary.errors = (uint64_t)record_integer(&record, KEY_ERRORS);
        }
    }
    return summary;
}

gboolean
run_folder_has_other_job(const char *path, int64_t rank, const char *job)
{
    g_autofree char *prefix = g_strdup_printf("rank%" PRId64 "-", rank);
    g_autoptr(GPtrArray) names = run_folder_list(path);
    for (guint i = 0; i < names->len; i++) {
        if (!g_str_has_prefix(names->pdata[i], prefix))
            continue;
        /* Check only one shard: a job with thousands of children would take quadratic time. */
        g_autofree char *index = g_build_filename(path, names->pdata[i], RUN_INDEX, NULL);
        g_auto(IndexSummary) summary = read_index_summary(index);
        return summary.started != 0 && g_strcmp0(summary.job, job) != 0 &&
               !run_file_is_locked(index);
    }
    return FALSE;
}

gboolean
run_folder_has_stopped(const char *path, int64_t rank)
{
    g_autofree char *prefix = g_strdup_printf("rank%" PRId64 "-", rank);
    g_autoptr(GPtrArray) names = run_folder_list(path);
    for (guint i = names->len; i-- > 0;) {
        if (!g_str_has_prefix(names->pdata[i], prefix))
            continue;
        g_autofree char *index = g_build_filename(path, names->pdata[i], RUN_INDEX, NULL);
        g_auto(IndexSummary) summary = read_index_summary(index);
        if (summary.has_stopped)
            return TRUE;
    }
    return FALSE;
}

static void
count_file(const char *path, RunInfo *info)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    info->bytes += (uint64_t)status.st_size;
    info->modified =
        MAX(info->modified, status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000);
}

static void
count_files(const char *path, RunInfo *info)
{
    g_autoptr(GPtrArray) names = run_folder_list(path);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *file = g_build_filename(path, names->pdata[i], NULL);
        count_file(file, info);
    }
}

static void
inspect_shard(const char *path, RunInfo *info)
{
    count_files(path, info);
    g_autofree char *index = g_build_filename(path, RUN_INDEX, NULL);
    gboolean running = run_file_is_locked(index);
    g_auto(IndexSummary) summary = read_index_summary(index);
    info->state = MAX(info->state, running         ? RUN_RUNNING
                                   : summary.ended ? RUN_FINISHED
                                                   : RUN_INCOMPLETE);
    if (summary.started != 0 && (info->started == 0 || summary.started < info->started))
        info->started = summary.started;
    info->shards++;
    info->ops += summary.ops;
    info->errors += summary.errors;
}

RunInfo
run_folder_inspect(const char *path)
{
    g_autoptr(GPtrArray) names = directory_list(path);
    /* An unreadable folder must not count as empty, or it could be deleted. */
    if (names == NULL && errno != ENOENT)
        return (RunInfo){.state = RUN_INCOMPLETE, .shards = 1};
    RunInfo info = {0};
    for (guint i = 0; names != NULL && i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *entry = g_build_filename(path, name, NULL);
        if (run_is_shard_name(name))
            inspect_shard(entry, &info);
        else if (run_is_claim_name(name) || g_str_equal(name, RUN_MARKER))
            count_file(entry, &info);
        if (run_is_claim_name(name) && run_file_is_locked(entry))
            info.state = RUN_RUNNING;
    }
    g_autofree char *pending = run_folder_pending(path);
    if (pending != NULL && run_folder_inspect(pending).state == RUN_RUNNING)
        info.state = RUN_RUNNING;
    info.started = info.started ?: info.modified;
    return info;
}

RunLock
run_folder_lock(const char *path)
{
    g_autofree char *marker = g_build_filename(path, RUN_MARKER, NULL);
    /* NFS locks only what is open for writing. */
    int descriptor = open(marker, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    while (descriptor >= 0 && flock(descriptor, LOCK_EX) != 0 && errno == EINTR)
        continue;
    return descriptor;
}

void
run_folder_unlock(RunLock lock)
{
    if (lock < 0)
        return;
    /* Unlock explicitly, or a child that was forked meanwhile would keep the lock. */
    flock(lock, LOCK_UN);
    close(lock);
}
