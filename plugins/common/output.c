#include "plugins/common/output.h"

#include "plugins/common/tensor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 64 << 10
};

struct Output {
    const TspHost *host;
    char *path;
    char *temporary; /* NULL once committed, and for a pipe or a device, which a rename would
                        replace. */
    int descriptor;
    GString *buffer;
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
    *output = (Output){
        .host = host, .path = g_strdup(path), .descriptor = -1, .buffer = g_string_new(NULL)};
    if (path == NULL)
        return g_steal_pointer(&output);
    struct stat status;
    if (stat(path, &status) == 0 &&
        (!S_ISREG(status.st_mode) || g_str_equal(path, "/dev/stdout"))) {
        output->descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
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

static int
write_through(Output *output, const void *data, size_t size)
{
    if (output->path == NULL) {
        output->host->print(output->host, "%.*s", (int)size, (const char *)data);
        return 0;
    }
    for (size_t done = 0; done < size;) {
        ssize_t written = write(output->descriptor, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return fail_with_errno(output);
        done += MAX(written, 0);
    }
    return 0;
}

static int
flush(Output *output)
{
    int status = write_through(output, output->buffer->str, output->buffer->len);
    g_string_truncate(output->buffer, 0);
    return status;
}

int
output_write(Output *output, const void *data, size_t size)
{
    if (output->buffer->len + size > BUFFER_BYTES && flush(output) < 0)
        return -1;
    if (size > BUFFER_BYTES)
        return write_through(output, data, size);
    g_string_append_len(output->buffer, data, (gssize)size);
    return 0;
}

int
output_write_values(Output *output, const TspTensor *tensor)
{
    const TspHost *host = output->host;
    uint64_t size = host->dtype(tensor->view.dtype)->size, count = tsp_view_count(&tensor->view);
    uint64_t capacity = MAX(tensor_piece_elements(tensor), MIN(count, BUFFER_BYTES * 4));
    g_autofree void *piece = g_malloc(capacity * size);
    for (uint64_t first = 0; first < count; first += capacity) {
        uint64_t length = MIN(capacity, count - first);
        if (host->read(host, tensor, first, length, tensor->view.dtype, piece) < 0)
            return host->fail(host, "'%s' cannot be read, so %s was not written", tensor->name,
                              output->path);
        if (output_write(output, piece, length * size) < 0)
            return -1;
    }
    return 0;
}

int
output_commit(Output *output)
{
    int status = flush(output);
    if (status < 0 || output->path == NULL)
        return status;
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
    g_string_free(output->buffer, TRUE);
    g_free(output);
}
