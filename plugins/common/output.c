#include "plugins/common/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct Output {
    const TspHost *host;
    char *path;
    char *temporary; /* NULL once committed, and for a pipe or a device, which a rename would
                        replace. */
    int descriptor;
};

static int
fail_with_errno(const Output *output)
{
    return output->host->fail(output->host, "cannot write %s: %s", output->path, g_strerror(errno));
}

Output *
output_open(const TspHost *host, const char *path)
{
    g_autoptr(Output) output = g_new(Output, 1);
    *output = (Output){.host = host, .path = g_strdup(path)};
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        output->descriptor = open(path, O_WRONLY | O_CLOEXEC);
    } else {
        g_autofree char *folder = g_path_get_dirname(path);
        output->temporary = g_build_filename(folder, ".tenspect-XXXXXX", NULL);
        output->descriptor = g_mkstemp_full(output->temporary, O_WRONLY | O_CLOEXEC, 0666);
    }
    if (output->descriptor >= 0)
        return g_steal_pointer(&output);
    fail_with_errno(output);
    g_clear_pointer(&output->temporary, g_free);
    return NULL;
}

int
output_write(Output *output, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(output->descriptor, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return fail_with_errno(output);
        done += MAX(written, 0);
    }
    return 0;
}

int
output_commit(Output *output)
{
    int closed = close(output->descriptor);
    output->descriptor = -1;
    if (closed != 0 || (output->temporary != NULL && rename(output->temporary, output->path) != 0))
        return fail_with_errno(output);
    g_clear_pointer(&output->temporary, g_free);
    return 0;
}

void
output_free(Output *output)
{
    if (output->descriptor >= 0)
        close(output->descriptor);
    if (output->temporary != NULL)
        unlink(output->temporary);
    g_free(output->temporary);
    g_free(output->path);
    g_free(output);
}
