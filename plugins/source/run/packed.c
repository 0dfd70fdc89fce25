#include "plugins/source/run/packed.h"

#include "lib/run/folder.h"
#include "lib/run/format.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 256 << 10,
    ENTRIES_PROBED = 16,
    MOST_ENTRIES = 1000000,
    /* Above what deflate can reach. It stops a sparse tar, or one that is packed twice. */
    MOST_EXPANSION = 1100,
    TAR_MAGIC_AT = 257
};

typedef struct archive Archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_read_free)

static gboolean
has_at(const TspRequest *request, size_t offset, const char *magic)
{
    return request->head_size >= offset + strlen(magic) &&
           memcmp(request->head + offset, magic, strlen(magic)) == 0;
}

static Archive *
open_archive(const char *path)
{
    Archive *archive = archive_read_new();
    archive_read_support_filter_gzip(archive);
    archive_read_support_format_tar(archive);
    archive_read_support_format_zip(archive);
    archive_read_open_filename(archive, path, BLOCK_BYTES);
    return archive;
}

/* Gives the run's own path, the shard ("" for a claim) and the file, or else NULL. */
static GStrv
split_entry(struct archive_entry *entry)
{
    const char *path = archive_entry_pathname(entry) ?: archive_entry_pathname_utf8(entry) ?: "";
    g_autofree char *forward = g_strdelimit(g_strdup(path), "\\", '/');
    g_autofree char *folder = g_path_get_dirname(forward);
    g_autofree char *file = g_path_get_basename(forward), *shard = g_path_get_basename(folder);
    g_autofree char *run = g_path_get_dirname(folder);
    g_autofree char *run_name = g_path_get_basename(run);
    if (archive_entry_filetype(entry) != AE_IFREG || g_str_equal(shard, RUN_PENDING) ||
        g_str_equal(run_name, RUN_PENDING))
        return NULL;
    if (run_is_claim_name(file))
        return g_strdupv((char *[]){folder, "", file, NULL});
    /* macOS adds a "._NAME" beside each file. */
    if (!g_str_has_suffix(file, ".tsp") || *file == '.' || !run_is_shard_name(shard))
        return NULL;
    return g_strdupv((char *[]){run, shard, file, NULL});
}

gboolean
packed_holds_run(const TspRequest *request)
{
    if (!has_at(request, 0, "\x1f\x8b") && !has_at(request, 0, "PK\3\4") &&
        !has_at(request, TAR_MAGIC_AT, "ustar"))
        return FALSE;
    g_autoptr(Archive) archive = open_archive(request->path);
    struct archive_entry *entry = NULL;
    for (int i = 0; i < ENTRIES_PROBED &&
                    archive_read_next_header(archive, &entry) >= ARCHIVE_WARN && entry != NULL;
         i++) {
        const char *path = archive_entry_pathname(entry) ?: "";
        g_auto(GStrv) parts = split_entry(entry);
        if (parts != NULL || g_str_has_suffix(path, RUN_MARKER))
            return TRUE;
        /* Skipping a large member would mean unpacking it. */
        if (archive_entry_size(entry) > (int64_t)BLOCK_BYTES * ENTRIES_PROBED)
            break;
        entry = NULL;
    }
    return FALSE;
}

typedef struct {
    Archive *archive;
    int descriptor;
    uint64_t length, limit;
    char *damage;
} Unpacking;

static void
note_damage(Unpacking *unpacking)
{
    if (unpacking->damage == NULL)
        unpacking->damage = g_strdup(archive_error_string(unpacking->archive) ?: "it is damaged");
}

static gboolean
copy_member(Unpacking *unpacking, GError **error)
{
    g_autofree char *block = g_malloc(BLOCK_BYTES);
    for (;;) {
        ssize_t got = archive_read_data(unpacking->archive, block, BLOCK_BYTES);
        if (got < 0)
            note_damage(unpacking);
        if (got <= 0)
            return TRUE;
        if ((unpacking->length += (uint64_t)got) > unpacking->limit) {
            g_set_error(error, RUN_ERROR, 0,
                        "it expands to over %d times its size; unpack it first", MOST_EXPANSION);
            return FALSE;
        }
        errno = ENOSPC;
        if (write(unpacking->descriptor, block, (size_t)got) != got) {
            g_set_error(error, RUN_ERROR, 0, "cannot unpack it in %s: %s; set TMPDIR",
                        g_get_tmp_dir(), g_strerror(errno));
            return FALSE;
        }
    }
}

static gboolean
copy_members(Unpacking *unpacking, Files *files, GError **error)
{
    g_autofree char *run = NULL;
    for (int count = 0; count < MOST_ENTRIES; count++) {
        struct archive_entry *entry = NULL;
        int status = archive_read_next_header(unpacking->archive, &entry);
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN) {
            if (status != ARCHIVE_EOF)
                note_damage(unpacking);
            return TRUE;
        }
        g_auto(GStrv) parts = split_entry(entry);
        if (parts == NULL)
            continue;
        run = run ?: g_strdup(parts[0]);
        if (!g_str_equal(run, parts[0])) {
            g_set_error(error, RUN_ERROR, 0, "it holds more than one run (%s, %s); unpack it first",
                        run, parts[0]);
            return FALSE;
        }
        uint64_t start = unpacking->length;
        if (!copy_member(unpacking, error))
            return FALSE;
        if (*parts[1] == '\0')
            files_add_claim(files, parts[2], start, unpacking->length - start);
        else
            files_add(files, parts[1], parts[2], start, unpacking->length - start);
    }
    g_set_error(error, RUN_ERROR, 0, "it has over %d entries; unpack it first", MOST_ENTRIES);
    return FALSE;
}

/* Unpacks into one unnamed file, so that the archive cannot choose where bytes are written. */
Files *
packed_open(const TspRequest *request, char **damage, GError **error)
{
    g_autofree char *temporary = NULL;
    int descriptor = g_file_open_tmp("tenspect-XXXXXX", &temporary, error);
    if (descriptor < 0)
        return NULL;
    unlink(temporary);
    g_autoptr(Files) files = files_of_archive(descriptor);
    g_autoptr(Archive) archive = open_archive(request->path);
    Unpacking unpacking = {archive, descriptor, .limit = request->size * MOST_EXPANSION};
    gboolean copied = copy_members(&unpacking, files, error);
    *damage = unpacking.damage;
    return copied ? g_steal_pointer(&files) : NULL;
}
