/*
 * The files are written to a temporary folder that mirrors the nearest existing one. So a new
 * folder appears in one rename, and only additions to an existing one are moved one by one.
 */
#include "lib/analysis/output-folder.h"

#include "lib/base/directory.h"
#include "lib/base/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct OutputFolder {
    const TspHost *host;
    char *path;
    char *existing; /* `path`, or a folder above it. */
    char *draft;    /* The counterpart of `path` in the temporary folder. */
    Temporary temporary;
};

typedef struct {
    char *from, *to;
    unsigned flags;
} FileMove;

static int
refuse(const OutputFolder *folder, const char *path, int code)
{
    return folder->host->fail(folder->host, "cannot write %s: %s", path, g_strerror(code));
}

/* Returns the rest of `path` after `*existing`. */
static char *
split_at_existing(const char *path, char **existing)
{
    g_autofree char *above = g_strdup(path);
    char *missing = g_strdup("");
    while (*above != '\0' && access(above, F_OK) != 0 && errno == ENOENT) {
        char *slash = strrchr(above, '/');
        g_autofree char *below = missing;
        missing = g_build_filename(slash != NULL ? slash + 1 : above, below, NULL);
        *(slash == NULL ? above : slash == above ? slash + 1 : slash) = '\0';
    }
    *existing = g_strdup(*above != '\0' ? above : ".");
    return missing;
}

OutputFolder *
output_folder_open(const TspHost *host, const char *path)
{
    g_autoptr(OutputFolder) folder = g_new(OutputFolder, 1);
    *folder = (OutputFolder){host, g_strdup(path)};
    g_autofree char *missing = split_at_existing(path, &folder->existing);
    g_auto(GStrv) parts = g_strsplit(missing, "/", -1);
    /* As in the kernel's path lookup, ".." after a missing folder is an error. */
    int code = g_strv_contains((const char *const *)parts, "..")
                   ? ENOENT
                   : temporary_make_folder(&folder->temporary, folder->existing, missing, 0777);
    if (code == 0) {
        folder->draft = g_build_filename(folder->temporary.path, missing, NULL);
        code = g_mkdir_with_parents(folder->draft, 0777) == 0 ? 0 : errno;
    }
    return code == 0 || refuse(folder, path, code) == 0 ? g_steal_pointer(&folder) : NULL;
}

char *
output_folder_draft(const OutputFolder *folder, const char *name)
{
    return g_build_filename(folder->draft, name, NULL);
}

Output *
output_folder_add(OutputFolder *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    g_autofree char *draft = output_folder_draft(folder, name);
    g_autofree char *parent = g_path_get_dirname(draft);
    if (g_mkdir_with_parents(parent, 0777) == 0)
        return output_open_draft(folder->host, path, draft);
    refuse(folder, path, errno);
    return NULL;
}

static void
move_clear(void *move)
{
    g_free(((FileMove *)move)->from);
    g_free(((FileMove *)move)->to);
}

static int merge(const OutputFolder *folder, const char *from, const char *to, GArray *moves);

/* An existing file is swapped with the new one, so that a failure can restore it. */
static int
move_entry(const OutputFolder *folder, const char *from, const char *to, GArray *moves)
{
    gboolean is_folder = g_file_test(from, G_FILE_TEST_IS_DIR);
    if (g_file_test(to, G_FILE_TEST_IS_DIR))
        return is_folder ? merge(folder, from, to, moves) : refuse(folder, to, EISDIR);
    struct stat status;
    unsigned flags = !is_folder && lstat(to, &status) == 0 ? RENAME_EXCHANGE : 0;
    int moved = renameat2(AT_FDCWD, from, AT_FDCWD, to, flags);
    /* Not every file system supports an atomic exchange. */
    if (moved != 0 && errno == EINVAL)
        return rename(from, to) == 0 ? 0 : refuse(folder, to, errno);
    /* Another process has just made it. */
    if (moved != 0 && is_folder && (errno == ENOTEMPTY || errno == EEXIST))
        return merge(folder, from, to, moves);
    if (moved != 0)
        return refuse(folder, to, errno);
    g_array_append_vals(moves, &(FileMove){g_strdup(from), g_strdup(to), flags}, 1);
    return 0;
}

static int
merge(const OutputFolder *folder, const char *from, const char *to, GArray *moves)
{
    g_autoptr(GPtrArray) names = directory_list(from);
    if (names == NULL)
        return refuse(folder, to, errno);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *drafted = g_build_filename(from, names->pdata[i], NULL);
        g_autofree char *final = g_build_filename(to, names->pdata[i], NULL);
        if (move_entry(folder, drafted, final, moves) < 0)
            return -1;
    }
    return 0;
}

int
output_folder_commit(OutputFolder *folder)
{
    g_auto(HeldSignals) held = signals_hold();
    g_autoptr(GArray) moves = g_array_new(FALSE, FALSE, sizeof(FileMove));
    g_array_set_clear_func(moves, move_clear);
    int status = merge(folder, folder->temporary.path, folder->existing, moves);
    for (guint i = moves->len; status < 0 && i-- > 0;) {
        const FileMove *move = &g_array_index(moves, FileMove, i);
        renameat2(AT_FDCWD, move->to, AT_FDCWD, move->from, move->flags);
    }
    return status;
}

void
output_folder_free(OutputFolder *folder)
{
    temporary_clear(&folder->temporary);
    g_free(folder->path);
    g_free(folder->existing);
    g_free(folder->draft);
    g_free(folder);
}
