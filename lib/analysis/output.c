#include "lib/analysis/output.h"

#include "lib/analysis/tensor.h"
#include "lib/base/format.h"
#include "lib/base/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 64 << 10,
    MOST_LINKS = 40 /* Linux's own limit. */
};

struct Output {
    const TspHost *host;
    char *path;
    char *target;        /* `path` with its symbolic links resolved. */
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

static Output *
fail_and_free(Output *output, int code)
{
    refuse(output, code);
    output_free(output);
    return NULL;
}

/* Takes the `descriptor` that open() has just returned. Frees `output` on failure. */
static Output *
attach(Output *output, int descriptor)
{
    output->descriptor = descriptor;
    if (descriptor >= 0 && fstat(descriptor, &output->opened) == 0)
        return output;
    return fail_and_free(output, errno);
}

/* The name that a rename must replace. NULL where the links end at a descriptor, as /dev/stderr's
 * do. */
static char *
follow_links(const char *path)
{
    g_autofree char *name = g_strdup(path);
    for (int links = 0; links < MOST_LINKS; links++) {
        g_autofree char *target = g_file_read_link(name, NULL);
        if (target == NULL)
            break;
        g_autofree char *folder = g_path_get_dirname(name);
        struct statfs system;
        if (statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
            return NULL;
        g_free(name);
        name = *target == '/' ? g_steal_pointer(&target) : g_build_filename(folder, target, NULL);
    }
    return g_steal_pointer(&name);
}

static gboolean
is_open_as(int descriptor, const struct stat *file)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

static int
open_stream(const char *path, const struct stat *file)
{
    /* Reopening would give it a separate offset, and printed text would overwrite it. */
    for (int stream = STDOUT_FILENO; S_ISREG(file->st_mode) && stream <= STDERR_FILENO; stream++) {
        if (is_open_as(stream, file))
            return fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    }
    return open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
}

/*
 * rename() ignores the permissions of the file that it replaces, so check and copy them. Frees
 * `output` on failure.
 */
static Output *
inherit_permissions(Output *output, const char *name)
{
    struct stat older;
    if (lstat(name, &older) != 0 || !S_ISREG(older.st_mode))
        return output;
    if (faccessat(AT_FDCWD, name, W_OK, AT_EACCESS) != 0)
        return fail_and_free(output, errno);
    mode_t mode = older.st_mode & 0666;
    /* If the group cannot be kept, the new group gets only what others had. */
    if (fchown(output->descriptor, older.st_uid, older.st_gid) != 0 &&
        fchown(output->descriptor, (uid_t)-1, older.st_gid) != 0)
        mode &= ~S_IRWXG | mode << 3;
    fchmod(output->descriptor, mode);
    return output;
}

Output *
output_open(const TspHost *host, const char *path)
{
    Output *output = output_new(host, path);
    if (path == NULL)
        return output;
    struct stat older;
    gboolean exists = stat(path, &older) == 0;
    /* stat() also applies the kernel's rules on whose symbolic links may be followed. */
    if (!exists && errno != ENOENT)
        return fail_and_free(output, errno);
    output->target = follow_links(path);
    if (exists && (!S_ISREG(older.st_mode) || output->target == NULL))
        return attach(output, open_stream(path, &older));
    if (output->target == NULL)
        return fail_and_free(output, ENOENT);

    g_autofree char *folder = g_path_get_dirname(output->target);
    g_autofree char *name = g_path_get_basename(output->target);
    errno = temporary_make_file(&output->temporary, folder, name);
    output = attach(output, output->temporary.descriptor);
    return output != NULL ? inherit_permissions(output, output->target) : NULL;
}

Output *
output_open_draft(const TspHost *host, const char *path, const char *draft)
{
    Output *output = output_new(host, path);
    output = attach(output, open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    return output != NULL ? inherit_permissions(output, path) : NULL;
}

gboolean
output_is_printed(const Output *output)
{
    return output->path == NULL || is_open_as(STDOUT_FILENO, &output->opened);
}

gboolean
output_is_terminal(const Output *output)
{
    return output->path == NULL ? isatty(STDOUT_FILENO)
                                : S_ISCHR(output->opened.st_mode) && isatty(output->descriptor);
}

/* A captured program may have closed it, and have opened a file of its own under that number. */
static gboolean
descriptor_is_unchanged(const Output *output)
{
    return is_open_as(output->descriptor, &output->opened);
}

static int
write_through(Output *output, const void *data, size_t size)
{
    if (output->path == NULL) {
        output->host->print(output->host, "%.*s", (int)size, (const char *)data);
        return 0;
    }
    if (!descriptor_is_unchanged(output))
        return refuse(output, EBADF);
    g_autofree char *safe = output_is_terminal(output) ? format_for_terminal(data, size) : NULL;
    data = safe ?: data;
    size = safe != NULL ? strlen(safe) : size;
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
        int code = temporary_rename(&output->temporary, output->target);
        return code == 0 ? 0 : refuse(output, code);
    }
    int closed = close(output->descriptor);
    output->descriptor = -1;
    return closed == 0 ? 0 : refuse(output, errno);
}

int
output_conclude(Output *output, const TspResult *result)
{
    if (output->temporary.stem == NULL)
        return output_commit(output);
    /* Finding no tensors is a failure, except in a captured process. */
    gboolean is_empty =
        result->nothing_checked && result->unchecked == 0 && !result_is_process(result);
    return result_broke_off(result) || (is_empty && access(output->target, F_OK) == 0)
               ? 0
               : output_commit(output);
}

void
output_free(Output *output)
{
    if (!descriptor_is_unchanged(output))
        output->temporary.descriptor = -1;
    else if (output->temporary.stem == NULL)
        close(output->descriptor);
    temporary_clear(&output->temporary);
    g_free(output->path);
    g_free(output->target);
    g_string_free(output->buffer, TRUE);
    g_free(output);
}
