#include "lib/run/overwrite.h"

#include "lib/base/directory.h"
#include "lib/run/format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static char *
pending_path(const char *run, const char *name)
{
    return g_build_filename(run, RUN_PENDING, name, NULL);
}

static gboolean
refuse_write(GError **error, const char *path)
{
    return run_refuse(error, "cannot write %s: %s", path, g_strerror(errno));
}

/* Lists the old shards by name, so that a faster process's new shard is never taken for old. */
static gboolean
write_list(const char *run, GError **error)
{
    g_autoptr(GPtrArray) names = directory_list(run);
    g_autofree char *pending = pending_path(run, NULL), *list = pending_path(run, RUN_TO_REPLACE);
    if (names == NULL || (mkdir(pending, 0777) != 0 && errno != EEXIST))
        return refuse_write(error, run);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++) {
        if (run_is_shard_name(names->pdata[i]) || run_is_claim_name(names->pdata[i]))
            g_string_append_printf(text, "%s\n", (char *)names->pdata[i]);
    }
    int descriptor = open(list, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    size_t done = 0;
    for (ssize_t written; descriptor >= 0 && done < text->len; done += (size_t)written) {
        if ((written = write(descriptor, text->str + done, text->len - done)) <= 0)
            break;
    }
    gboolean is_whole = descriptor >= 0 && close(descriptor) == 0 && done == text->len;
    if (!is_whole) {
        refuse_write(error, list);
        run_folder_delete_pending(run, NULL);
    }
    return is_whole;
}

gboolean
overwrite_begin(const char *run, GError **error)
{
    if (!overwrite_settle(run, error))
        return FALSE;
    RunInfo info = run_folder_inspect(run);
    if (info.state == RUN_RUNNING)
        return run_refuse(error, "%s is still being written, so it is not overwritten", run);
    g_autofree char *pending = pending_path(run, NULL);
    if (g_file_test(pending, G_FILE_TEST_IS_SYMLINK))
        return run_refuse(error, "%s is a link, so the run is not overwritten", pending);
    return info.shards > 0 ? write_list(run, error) : run_folder_empty(run, error);
}

gboolean
overwrite_is_pending(const char *run)
{
    g_autofree char *pending = run_folder_pending(run), *list = pending_path(run, RUN_TO_REPLACE);
    return pending != NULL && access(list, F_OK) == 0;
}

static gboolean
delete_replaced(const char *run, GError **error)
{
    g_autofree char *list = pending_path(run, RUN_REPLACED), *text = NULL;
    if (!g_file_test(list, G_FILE_TEST_IS_REGULAR))
        return TRUE;
    if (!g_file_get_contents(list, &text, NULL, error))
        return FALSE;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (char **line = lines; *line != NULL; line++) {
        /* The list is untrusted, and must not name files outside the run. */
        if (strchr(*line, '/') == NULL)
            g_ptr_array_add(names, *line);
    }
    return run_folder_delete_named(run, names, error) &&
           (unlink(list) == 0 || refuse_write(error, list));
}

static gboolean
move_out(const char *run, const char *name, GError **error)
{
    g_autofree char *from = pending_path(run, name), *to = g_build_filename(run, name, NULL);
    return rename(from, to) == 0 || refuse_write(error, to);
}

static gboolean
move_all_out(const char *run, gboolean (*is_wanted)(const char *name), GError **error)
{
    g_autofree char *pending = pending_path(run, NULL);
    g_autoptr(GPtrArray) names = directory_list(pending);
    if (names == NULL)
        return refuse_write(error, pending);
    for (guint i = 0; i < names->len; i++) {
        if (is_wanted(names->pdata[i]) && !move_out(run, names->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

gboolean
overwrite_commit(const char *run, char **shard, GError **error)
{
    g_autofree char *list = pending_path(run, RUN_TO_REPLACE);
    g_autofree char *decided = pending_path(run, RUN_REPLACED);
    /* The rename succeeds in only one process, with or without locks. */
    gboolean is_first = rename(list, decided) == 0;
    if (!is_first && errno != ENOENT)
        return refuse_write(error, decided);
    /* Move it before deleting: this unfinished shard keeps a mix of both runs from being clean. */
    g_autofree char *name = g_path_get_basename(*shard);
    if (!move_out(run, name, error))
        return FALSE;
    g_free(*shard);
    *shard = g_build_filename(run, name, NULL);
    return !is_first ||
           (delete_replaced(run, error) && move_all_out(run, run_is_claim_name, error));
}

gboolean
overwrite_settle(const char *run, GError **error)
{
    g_autofree char *pending = run_folder_pending(run);
    if (pending == NULL || run_folder_inspect(pending).state == RUN_RUNNING)
        return TRUE;
    return (overwrite_is_pending(run) ||
            (move_all_out(run, run_is_shard_name, error) && delete_replaced(run, error) &&
             move_all_out(run, run_is_claim_name, error))) &&
           run_folder_delete_pending(run, error);
}
