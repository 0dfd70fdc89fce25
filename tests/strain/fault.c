/*
 * Preloaded, it numbers the calls that touch a file below FAULT_FOLDER, across all processes, and
 * spoils the one with the number FAULT_AT. FAULT_LOG gets a line for each, and is the counter.
 *
 * FAULT_CALLS  "writes" or "reads"
 * FAULT        "once", "always" (from then on), "short" (half of the bytes), or a signal's number,
 *              which goes to the process FAULT_TARGET
 * FAULT_UNLINK if set, unlink() counts too; no command could tidy up where that fails
 * FAULT_NFS    if set, there are no files without a name, and none can change places
 */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

enum {
    LINE_BYTES = 128
};

typedef enum {
    PASS,
    FAIL,
    SHORTEN
} Fate;

static bool
is_set_to(const char *variable, const char *value)
{
    const char *actual = getenv(variable);
    return actual != NULL && strcmp(actual, value) == 0;
}

static long
number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text != NULL ? strtol(text, NULL, 10) : 0;
}

static long
count(const char *call, const char *path)
{
    char line[LINE_BYTES + 1];
    snprintf(line, sizeof line, "%-12s%-*.*s\n", call, LINE_BYTES - 13, LINE_BYTES - 13, path);
    long log = syscall(SYS_openat, AT_FDCWD, getenv("FAULT_LOG"), O_WRONLY | O_APPEND);
    if (syscall(SYS_write, log, line, LINE_BYTES) != LINE_BYTES)
        abort();
    long number = lseek((int)log, 0, SEEK_CUR) / LINE_BYTES;
    syscall(SYS_close, log);
    return number;
}

/* `name` is relative to `descriptor`, or NULL for that itself. */
static Fate
judge(bool writes, const char *call, int descriptor, const char *name)
{
    const char *folder = getenv("FAULT_FOLDER");
    if (folder == NULL || !is_set_to("FAULT_CALLS", writes ? "writes" : "reads"))
        return PASS;
    char link[64] = "/proc/self/cwd", base[PATH_MAX] = "", path[2 * PATH_MAX];
    if (descriptor != AT_FDCWD)
        snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if ((name == NULL || *name != '/') && readlink(link, base, sizeof base - 1) < 0)
        return PASS;
    snprintf(path, sizeof path, "%s%s%s", base, *base && name ? "/" : "", name ?: "");
    if (strncmp(path, folder, strlen(folder)) != 0)
        return PASS;

    long number = count(call, path + strlen(folder)), at = number_in("FAULT_AT");
    if (number < at || (number > at && !is_set_to("FAULT", "always")))
        return PASS;
    if (number_in("FAULT") > 0) {
        kill((pid_t)number_in("FAULT_TARGET"), (int)number_in("FAULT"));
        return PASS;
    }
    errno = writes && is_set_to("FAULT", "always") ? ENOSPC : EIO;
    return is_set_to("FAULT", "short") ? SHORTEN : FAIL;
}

#define SPOIL(writes, name, descriptor, path, parameters, ...)                                     \
    int name parameters                                                                            \
    {                                                                                              \
        return judge(writes, #name, descriptor, path) == FAIL ? -1 : REAL(name)(__VA_ARGS__);      \
    }

#define SPOIL_TRANSFER(writes, name, parameters, ...)                                              \
    ssize_t name parameters                                                                        \
    {                                                                                              \
        Fate fate = judge(writes, #name, file, NULL);                                              \
        size = fate == SHORTEN ? (size + 1) / 2 : size;                                            \
        return fate == FAIL ? -1 : REAL(name)(__VA_ARGS__);                                        \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
SPOIL(true, mkdir, AT_FDCWD, path, (const char *path, mode_t mode), path, mode)
SPOIL(true, rename, AT_FDCWD, to, (const char *from, const char *to), from, to)
SPOIL(true, linkat, at, to, (int from_at, const char *from, int at, const char *to, int flags),
      from_at, from, at, to, flags)
SPOIL(true, fsync, file, NULL, (int file), file)
SPOIL(true, fdatasync, file, NULL, (int file), file)
SPOIL(true, ftruncate64, file, NULL, (int file, off64_t size), file, size)
SPOIL(true, fallocate64, file, NULL, (int file, int mode, off64_t at, off64_t size), file, mode, at,
      size)
SPOIL_TRANSFER(true, write, (int file, const void *data, size_t size), file, data, size)
SPOIL_TRANSFER(true, pwrite64, (int file, const void *data, size_t size, off64_t at), file, data,
               size, at)
SPOIL_TRANSFER(false, read, (int file, void *data, size_t size), file, data, size)
SPOIL_TRANSFER(false, pread64, (int file, void *data, size_t size, off64_t at), file, data, size,
               at)

ssize_t
pwritev64(int file, const struct iovec *parts, int part_count, off64_t at)
{
    Fate fate = judge(true, "pwritev", file, NULL);
    return fate == FAIL ? -1 : REAL(pwritev64)(file, parts, fate == SHORTEN ? 1 : part_count, at);
}

int
renameat2(int from_at, const char *from, int at, const char *to, unsigned flags)
{
    if (flags != 0 && getenv("FAULT_NFS") != NULL) {
        errno = EINVAL;
        return -1;
    }
    return judge(true, "renameat2", at, to) == FAIL ? -1
                                                    : REAL(renameat2)(from_at, from, at, to, flags);
}

int
unlink(const char *path)
{
    bool fails = getenv("FAULT_UNLINK") != NULL && judge(true, "unlink", AT_FDCWD, path) == FAIL;
    return fails ? -1 : REAL(unlink)(path);
}

int
open64(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    if ((flags & O_TMPFILE) == O_TMPFILE && getenv("FAULT_NFS") != NULL) {
        errno = EOPNOTSUPP;
        return -1;
    }
    bool writes = (flags & O_ACCMODE) != O_RDONLY;
    return judge(writes, "open", AT_FDCWD, path) == FAIL ? -1 : REAL(open64)(path, flags, mode);
}

/* As on Linux, the descriptor is gone even where this fails. */
int
close(int file)
{
    bool writes = (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY;
    bool fails = writes && judge(true, "close", file, NULL) == FAIL;
    int code = errno, status = REAL(close)(file);
    errno = fails ? code : errno;
    return fails ? -1 : status;
}

FILE *
fopen64(const char *path, const char *mode)
{
    return judge(*mode != 'r', "fopen", AT_FDCWD, path) == FAIL ? NULL : REAL(fopen64)(path, mode);
}

DIR *
opendir(const char *path)
{
    return judge(false, "opendir", AT_FDCWD, path) == FAIL ? NULL : REAL(opendir)(path);
}

struct dirent64 *
readdir64(DIR *folder)
{
    struct dirent64 *entry = REAL(readdir64)(folder);
    int code = errno;
    if (entry != NULL && entry->d_name[0] != '.' &&
        judge(false, "readdir", dirfd(folder), NULL) == FAIL)
        return NULL;
    errno = code;
    return entry;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
