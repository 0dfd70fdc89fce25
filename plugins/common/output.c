#include "plugins/common/output.h"

#include "plugins/common/temporary.h"
#include "plugins/common/tensor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 64 << 10
};

struct Output {
    const TspHost *host;
    char *path;
    Temporary temporary; /* Not made for a draft, a pipe or a device. */
    int descriptor;
    struct stat opened;
    uint64_t length;
    GString *buffer;
};

static int
refuse(const Output *output, int code)
{
    return output->host->fail(output->host, "cannot write %s: %s", output->path, g_strerror(code));
}

static Output *
output_new(const TspHost *host, const char *path)
{
    Output output = {host, g_strdup(path), .descriptor = -1, .buffer = g_string_new(NULL)};
    return g_memdup2(&output, sizeof output);
}

/* With the `descriptor` that open() has just returned. Frees `output` on failure. */
static Output *
attach(Output *output, int descriptor)
{
    output->descriptor = descriptor;
    if (descriptor >= 0 && fstat(descriptor, &output->opened) == 0)
        return output;
    refuse(output, errno);
    output_free(output);
    return NULL;
}

/* As /dev/stderr is, also where that is a plain file. A rename would replace the link. */
static gboolean
is_link_to_stream(const char *path)
{
    return (g_str_has_prefix(path, "/dev/") || g_str_has_prefix(path, "/proc/")) &&
           g_file_test(path, G_FILE_TEST_IS_SYMLINK);
}

Output *
output_open(const TspHost *host, const char *path)
{
    Output *output = output_new(host, path);
    if (path == NULL)
        return output;
    struct stat older;
    gboolean exists = stat(path, &older) == 0;
    if (exists && (!S_ISREG(older.st_mode) || is_link_to_stream(path)))
        return attach(output, open(path, O_WRONLY | O_APPEND | O_CLOEXEC));

    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    int code = temporary_make_file(&output->temporary, folder, name);
    /* A private file stays private. */
    if (code == 0 && exists)
        fchmod(output->temporary.descriptor, older.st_mode & 0666);
    errno = code;
    return attach(output, output->temporary.descriptor);
}

Output *
output_open_draft(const TspHost *host, const char *path, const char *draft)
{
    Output *output = output_new(host, path);
    return attach(output, open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
}

/* A captured program may have closed it, and have opened a file of its own under that number. */
static gboolean
is_still_ours(const Output *output)
{
    struct stat status;
    return fstat(output->descriptor, &status) == 0 && status.st_dev == output->opened.st_dev &&
           status.st_ino == output->opened.st_ino;
}

static int
write_through(Output *output, const void *data, size_t size)
{
    if (output->path == NULL) {
        output->host->print(output->host, "%.*s", (int)size, (const char *)data);
        return 0;
    }
    if (!is_still_ours(output))
        return refuse(output, EBADF);
    /* Going past this limit would end a captured program with SIGXFSZ. */
    struct rlimit limit;
    output->length += size;
    if (S_ISREG(output->opened.st_mode) && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
        output->length > limit.rlim_cur)
        return refuse(output, EFBIG);
    for (size_t done = 0; done < size;) {
        ssize_t written = write(output->descriptor, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return refuse(output, errno);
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
    if (output->temporary.stem != NULL) {
        int code = temporary_rename(&output->temporary, output->path);
        return code == 0 ? 0 : refuse(output, code);
    }
    int closed = close(output->descriptor);
    output->descriptor = -1;
    return closed == 0 ? 0 : refuse(output, errno);
}

int
output_conclude(Output *output, const TspResult *result)
{
    return result_broke_off(result) && output->temporary.stem != NULL ? 0 : output_commit(output);
}

void
output_free(Output *output)
{
    if (!is_still_ours(output))
        output->temporary.descriptor = -1;
    else if (output->temporary.stem == NULL)
        close(output->descriptor);
    temporary_clear(&output->temporary);
    g_free(output->path);
    g_string_free(output->buffer, TRUE);
    g_free(output);
}
