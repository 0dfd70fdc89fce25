/* An archive has one folder, with the pickle in data.pkl and each storage in data/KEY. */
#include "lib/files/torch-file.h"

#include "lib/files/objects.h"
#include "lib/files/zip.h"

#define PICKLE_NAME "data.pkl"

enum {
    TAR_MAGIC_AT = 257
};

typedef struct {
    const Zip *zip;
    GHashTable *members, *opened; /* By their names within the folder. */
    const char *storage_folder;
} TorchArchive;

static gboolean
has_member(const Zip *zip, const char *folder, size_t length, const char *name)
{
    for (guint i = 0; i < zip->members->len; i++) {
        const char *own = g_array_index(zip->members, ZipMember, i).name;
        if (strncmp(own, folder, length) == 0 && g_str_equal(own + length, name))
            return TRUE;
    }
    return FALSE;
}

/*
 * The length of the folder's name with its slash, or -1 if the archive is not PyTorch's. Other
 * archives may have a data.pkl too, so the version file is required, unless it was cut off.
 */
static gssize
find_folder(const Zip *zip, const char **name)
{
    for (guint i = 0; i < zip->members->len; i++) {
        *name = g_array_index(zip->members, ZipMember, i).name;
        const char *slash = strchr(*name, '/'), *base = slash != NULL ? slash + 1 : *name;
        if (!g_str_equal(base, PICKLE_NAME))
            continue;
        gssize length = base - *name;
        return zip->is_unfinished || has_member(zip, *name, length, "version") ||
                       has_member(zip, *name, length, ".data/version")
                   ? length
                   : -1;
    }
    return -1;
}

static Blob *
open_member(TorchArchive *archive, const char *name, GError **error)
{
    const ZipMember *member = g_hash_table_lookup(archive->members, name);
    if (member == NULL) {
        (void)refuse(error, "%s'%s' is missing from the archive",
                     archive->zip->is_unfinished ? "truncated: " : "", name);
        return NULL;
    }
    Blob *blob = g_hash_table_lookup(archive->opened, member);
    if (blob == NULL && (blob = zip_open_member(archive->zip, member, error)) != NULL)
        g_hash_table_insert(archive->opened, (void *)member, blob);
    return blob;
}

static Blob *
find_storage(void *context, const char *key, GError **error)
{
    TorchArchive *archive = context;
    g_autofree char *name = key_join(archive->storage_folder, key);
    return open_member(archive, name, error);
}

/* Reads PART.pkl, whose storages are in the folder PART. */
static gboolean
read_part(Contents *contents, TorchArchive *archive, const char *part, const char *prefix,
          GError **error)
{
    Blob *order = open_member(archive, "byteorder", NULL);
    gboolean is_big = order != NULL && blob_has_at(order, 0, "big", 3);
    StorageIndex storage_index = {find_storage, archive, is_big != (G_BYTE_ORDER == G_BIG_ENDIAN)};
    archive->storage_folder = part;

    g_autofree char *name = g_strconcat(part, ".pkl", NULL);
    Blob *blob = open_member(archive, name, error);
    g_autoptr(Pickle) pickle = blob != NULL ? pickle_read(blob, 0, error) : NULL;
    return pickle != NULL &&
           objects_collect(contents, pickle, pickle->root, &storage_index, prefix, error);
}

static gboolean
read_archive(Contents *contents, const Zip *zip, const char *prefix, GError **error)
{
    const char *folder = NULL;
    gssize length = find_folder(zip, &folder);
    if (length < 0)
        return refuse(error, "the archive has no " PICKLE_NAME
                             " with a version, so torch.save() did not write it");

    g_autoptr(GHashTable) members = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) opened =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)blob_unref);
    for (guint i = 0; i < zip->members->len; i++) {
        ZipMember *member = &g_array_index(zip->members, ZipMember, i);
        if (strncmp(member->name, folder, length) == 0)
            g_hash_table_insert(members, member->name + length, member);
    }
    if (zip->is_unfinished) {
        g_free(contents->unfinished);
        contents->unfinished = g_strdup("the archive was never finished, or was cut");
    }

    /* TorchScript keeps the tensors that its code refers to apart from those of its modules. */
    TorchArchive archive = {zip, members, opened};
    g_autofree char *constants = key_join(prefix, "constants");
    return read_part(contents, &archive, "data", prefix, error) &&
           (!g_hash_table_contains(members, "constants.pkl") ||
            read_part(contents, &archive, "constants", constants, error));
}

gboolean
torch_file_recognize(Blob *file)
{
    if (!blob_has_at(file, 0, ZIP_MAGIC, 4))
        return pickle_starts_at(file, 0) && legacy_starts_at(file, 0);
    const char *folder = NULL;
    g_autoptr(Zip) zip = zip_read(file, NULL);
    return zip != NULL && find_folder(zip, &folder) >= 0;
}

gboolean
torch_file_read(Contents *contents, Blob *file, const char *prefix, GError **error)
{
    if (pickle_starts_at(file, 0))
        return pickles_read(contents, file, prefix, error);
    if (blob_has_at(file, TAR_MAGIC_AT, "ustar", 5) && !blob_has_at(file, 0, ZIP_MAGIC, 4))
        return refuse(error, "PyTorch's earliest format, a tar archive, is not read; load it and "
                             "save it again");
    if (!blob_has_at(file, 0, ZIP_MAGIC, 4))
        return refuse(error, "not a PyTorch file: it is neither a zip archive nor a pickle");
    g_autoptr(Zip) zip = zip_read(file, error);
    if (zip == NULL)
        return FALSE;
    /* PyTorch does not verify checksums, and can be told to write none. */
    zip->trusts_stored = TRUE;
    return read_archive(contents, zip, prefix, error);
}
