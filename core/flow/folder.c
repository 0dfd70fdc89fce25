#include "core/flow/folder.h"

#include "core/error.h"
#include "lib/base/names.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

/* The folders above the one being listed, so that a symbolic link cannot lead round in a circle. */
typedef struct Ancestor {
    struct stat status;
    const struct Ancestor *parent;
} Ancestor;

static gboolean
list_below(const char *top, const char *relative, const Ancestor *parent, GPtrArray *paths)
{
    g_autofree char *path = g_build_filename(top, relative, NULL);
    Ancestor self = {.parent = parent};
    if (stat(path, &self.status) != 0 || !S_ISDIR(self.status.st_mode))
        return FALSE;
    for (const Ancestor *above = parent; above != NULL; above = above->parent) {
        if (above->status.st_dev == self.status.st_dev &&
            above->status.st_ino == self.status.st_ino)
            return TRUE;
    }

    DIR *folder = opendir(path);
    if (folder == NULL)
        return FALSE;
    guint listed_before = paths->len;
    for (struct dirent *entry; errno = 0, (entry = readdir(folder)) != NULL;) {
        /* macOS puts a "._" file beside each one that it copies. */
        if (entry->d_name[0] == '.' && (entry->d_type != DT_REG || entry->d_name[1] == '_'))
            continue;
        g_autofree char *below = g_build_filename(relative, entry->d_name, NULL);
        if (entry->d_type == DT_REG || !list_below(top, below, &self, paths))
            g_ptr_array_add(paths, g_steal_pointer(&below));
    }
    int code = errno;
    closedir(folder);
    if (code != 0)
        g_ptr_array_set_size(paths, (int)listed_before);
    errno = code;
    return code == 0;
}

static int
compare_paths(const void *a, const void *b)
{
    /* Without extensions, so that "layer.npy" precedes "layer.1.npy" as their tensors' names do. */
    char *left = *(char *const *)a, *right = *(char *const *)b;
    char *left_dot = left + names_stem_length(left), *right_dot = right + names_stem_length(right);
    char left_was = *left_dot, right_was = *right_dot;
    *left_dot = *right_dot = '\0';
    int order = names_compare_natural(left, right);
    *left_dot = left_was;
    *right_dot = right_was;
    return order != 0 ? order : strcmp(left, right);
}

GPtrArray *
folder_list(const char *folder, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (!list_below(folder, "", NULL, paths)) {
        fail(error, "%s: %s", folder, g_strerror(errno));
        return NULL;
    }
    g_ptr_array_sort(paths, compare_paths);
    return g_steal_pointer(&paths);
}
