#include "lib/base/directory.h"

#include <dirent.h>
#include <errno.h>

GPtrArray *
directory_list(const char *path)
{
    DIR *folder = opendir(path);
    if (folder == NULL)
        return NULL;
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; errno = 0, (entry = readdir(folder)) != NULL;) {
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            g_ptr_array_add(names, g_strdup(entry->d_name));
    }
    int code = errno;
    closedir(folder);
    if (code != 0)
        g_clear_pointer(&names, g_ptr_array_unref);
    errno = code;
    return names;
}
