#include "lib/base/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define DESCRIPTORS "/proc/self/fd"

HeldSignals
signals_hold(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

void
signals_release(HeldSignals *held)
{
    pthread_sigmask(SIG_SETMASK, held, NULL);
}

/* Unlike readdir(), this allocates nothing. */
static void
visit_entries(int parent, const char *name, void (*visit)(int folder, const char *name))
{
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return;
    _Alignas(struct dirent64) char entries[1024];
    for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (void *)(entries + at);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                visit(folder, entry->d_name);
            at += entry->d_reclen;
        }
    }
    close(folder);
}

static void
remove_tree(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0)
        return;
    visit_entries(parent, name, remove_tree);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static gboolean
is_at(int descriptor, const char *path)
{
    struct stat opened, named;
    return fstat(descriptor, &opened) == 0 && lstat(path, &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino &&
           opened.st_uid == geteuid();
}

static gboolean
remove_if_abandoned(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return FALSE;
    gboolean is_abandoned = flock(descriptor, LOCK_EX | LOCK_NB) == 0 && is_at(descriptor, path);
    if (is_abandoned)
        remove_tree(AT_FDCWD, path);
    close(descriptor);
    return is_abandoned && access(path, F_OK) != 0;
}

/* Takes `descriptor`, and sets its owner so that temporary_remove_all() can recognise it. */
static int
adopt(Temporary *temporary, int descriptor)
{
    if (descriptor < 0)
        return errno;
    /* Avoid descriptors 0 to 2, or output to a closed standard stream would land here. */
    temporary->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int code = temporary->descriptor < 0 ? errno : 0;
    close(descriptor);
    fcntl(temporary->descriptor, F_SETOWN, getpid());
    /* On a file system without locks, nothing is ever removed as abandoned. */
    flock(temporary->descriptor, LOCK_EX);
    return code;
}

/* Fails with EEXIST where the name is taken. */
typedef int Make(Temporary *temporary, const char *path, mode_t mode);

/* Another process may have removed it as abandoned before it was locked. */
static int
adopt_named(Temporary *temporary, const char *path, int descriptor)
{
    int code = adopt(temporary, descriptor);
    struct stat status;
    if (code == 0 && fstat(temporary->descriptor, &status) == 0 && status.st_nlink == 0) {
        close(temporary->descriptor);
        temporary->descriptor = -1;
        return EEXIST;
    }
    if (code != 0 && code != ENOENT)
        remove(path);
    return code == ENOENT ? EEXIST : code;
}

static int
make_folder(Temporary *temporary, const char *path, mode_t mode)
{
    if (mkdir(path, mode) != 0)
        return errno;
    return adopt_named(temporary, path, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

static int
make_file(Temporary *temporary, const char *path, mode_t mode)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return descriptor < 0 ? errno : adopt_named(temporary, path, descriptor);
}

static int
make_link(Temporary *temporary, const char *path, G_GNUC_UNUSED mode_t mode)
{
    g_autofree char *unnamed = g_strdup_printf(DESCRIPTORS "/%d", temporary->descriptor);
    return linkat(AT_FDCWD, unnamed, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
}

static int
take_name(Temporary *temporary, Make *make, mode_t mode)
{
    g_auto(HeldSignals) held = signals_hold();
    for (unsigned number = 0;; number++) {
        g_autofree char *path = g_strdup_printf("%s-%u", temporary->stem, number);
        int code = make(temporary, path, mode);
        if (code == EEXIST && remove_if_abandoned(path))
            code = make(temporary, path, mode);
        if (code == 0)
            temporary->path = g_steal_pointer(&path);
        if (code != EEXIST)
            return code;
    }
}

/* The name includes the host, since hosts that share a file system may not share locks. */
static Temporary
temporary_for(const char *parent, const char *purpose)
{
    g_autofree char *key = g_strconcat(g_get_host_name(), "/", purpose, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    return (Temporary){g_strdup_printf("%s/" TEMPORARY_PREFIX "%.12s", parent, digest), NULL, -1};
}

int
temporary_make_folder(Temporary *temporary, const char *parent, const char *purpose, mode_t mode)
{
    *temporary = temporary_for(parent, purpose);
    return take_name(temporary, make_folder, mode);
}

int
temporary_make_file(Temporary *temporary, const char *parent, const char *purpose)
{
    *temporary = temporary_for(parent, purpose);
    if (access(DESCRIPTORS, F_OK) != 0)
        return take_name(temporary, make_file, 0666);
    int code = adopt(temporary, open(parent, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
    return code == EOPNOTSUPP || code == EISDIR ? take_name(temporary, make_file, 0666) : code;
}

int
temporary_rename(Temporary *temporary, const char *path)
{
    /* Some file systems report a failed write only when a descriptor is closed. */
    int copy = fcntl(temporary->descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0 || close(copy) != 0)
        return errno;
    g_auto(HeldSignals) held = signals_hold();
    int code = temporary->path == NULL ? take_name(temporary, make_link, 0) : 0;
    if (code != 0)
        return code;
    if (rename(temporary->path, path) != 0) {
        code = errno;
        unlink(temporary->path);
    }
    g_clear_pointer(&temporary->path, g_free);
    return code;
}

void
temporary_clear(Temporary *temporary)
{
    if (temporary->path != NULL)
        remove_tree(AT_FDCWD, temporary->path);
    if (temporary->stem != NULL && temporary->descriptor >= 0)
        close(temporary->descriptor);
    g_free(temporary->path);
    g_free(temporary->stem);
    *temporary = (Temporary){0};
}

static void
remove_if_temporary(int descriptors, const char *number)
{
    int descriptor = 0;
    for (const char *digit = number; *digit != '\0'; digit++)
        descriptor = descriptor * 10 + (*digit - '0');
    char path[PATH_MAX] = "";
    if (fcntl(descriptor, F_GETOWN) != getpid() ||
        readlinkat(descriptors, number, path, sizeof path - 1) < 0)
        return;
    const char *name = strrchr(path, '/');
    if (name != NULL && strncmp(name + 1, TEMPORARY_PREFIX, strlen(TEMPORARY_PREFIX)) == 0)
        remove_tree(AT_FDCWD, path);
}

/* Each plugin links its own copy of this file, so use the kernel's list of descriptors. */
void
temporary_remove_all(void)
{
    visit_entries(AT_FDCWD, DESCRIPTORS, remove_if_temporary);
}
