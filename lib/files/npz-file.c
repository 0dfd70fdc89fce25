#include "lib/files/npz-file.h"

#include "lib/base/format.h"
#include "lib/files/file-source.h"
#include "lib/files/npy-file.h"
#include "lib/files/zip.h"

static gboolean
read_member(Contents *contents, const Zip *zip, const ZipMember *member, const char *prefix,
            GError **error)
{
    g_autofree char *stem = g_strndup(member->name, strlen(member->name) - strlen(".npy"));
    g_autofree char *key = key_join(prefix, stem);
    g_autoptr(GError) problem = NULL;
    guint before = contents->entries->len;
    g_autoptr(Blob) npy = zip_open_member(zip, member, &problem);
    if (npy != NULL && npy_file_read(contents, npy, key, &problem))
        return TRUE;
    if (problem->code == FILES_OVER_LIMIT)
        return refuse_excess(error, "%s: %s", key, problem->message);
    g_array_set_size(contents->entries, before);
    return contents_add_problem(contents, key, problem->message, error);
}

static gboolean
skip_member(Contents *contents, G_GNUC_UNUSED const Zip *zip, const ZipMember *member,
            const char *prefix, GError **error)
{
    g_autofree char *key = key_join(prefix, member->name);
    if (request_has_extension(&(TspRequest){.path = member->name}, TENSOR_EXTENSIONS))
        return contents_add_problem(contents, key, "it is no .npy; unpack it first", error);
    contents->host->notice(contents->host, "skipped '%s' in an archive: it is no .npy",
                           member->name);
    return TRUE;
}

gboolean
npz_file_recognize(Blob *file)
{
    g_autoptr(Zip) zip = zip_read(file, NULL);
    guint arrays = 0;
    for (guint i = 0; zip != NULL && i < zip->members->len; i++) {
        const ZipMember *member = &g_array_index(zip->members, ZipMember, i);
        if (!zip_is_metadata(member) && !g_str_has_suffix(member->name, ".npy"))
            return FALSE;
        arrays += !zip_is_metadata(member);
    }
    return arrays > 0;
}

gboolean
npz_file_read(Contents *contents, Blob *file, const char *prefix, GError **error)
{
    g_autoptr(Zip) zip = zip_read(file, error);
    if (zip == NULL)
        return FALSE;
    for (guint i = 0; i < zip->members->len; i++) {
        const ZipMember *member = &g_array_index(zip->members, ZipMember, i);
        if (zip_is_metadata(member))
            continue;
        gboolean is_npy = g_str_has_suffix(member->name, ".npy");
        if (!(is_npy ? read_member : skip_member)(contents, zip, member, prefix, error))
            return FALSE;
    }
    if (zip->is_unfinished) {
        g_free(contents->unfinished);
        contents->unfinished =
            g_strdup_printf("the archive was never finished, or was cut; read %s",
                            format_count(zip->members->len, "whole member").text);
    }
    return TRUE;
}
