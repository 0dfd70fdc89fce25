/* Reads NumPy's .npz archives. */
#include "lib/files/file-source.h"
#include "lib/files/npz-file.h"
#include "lib/files/zip.h"

static TspProbe
npz_probe(const TspRequest *request)
{
    g_autofree char *first = zip_first_name(request->head, request->head_size);
    gboolean is_named_so = request_has_extension(request, ".npz");
    if (first != NULL && is_named_so && g_str_has_suffix(first, ".npy"))
        return TSP_PROBE_YES;
    /* Listing is slow, so skip it if the first member already rules the file out. */
    gboolean may_be =
        first != NULL && (g_str_has_suffix(first, ".npy") || g_str_has_suffix(first, "/"));
    g_autoptr(Blob) file = may_be ? blob_open(request->path, NULL) : NULL;
    if (file != NULL && npz_file_recognize(file))
        return TSP_PROBE_YES;
    return is_named_so ? TSP_PROBE_MAYBE : TSP_PROBE_NO;
}

static int
npz_next(const TspHost *host, void *state, const TspRequest *request)
{
    return file_source_next(host, state, request, npz_file_read);
}

TSP_SOURCE(.name = "npz", .summary = "reads NumPy .npz archives", FILE_SOURCE_MEMBERS,
           .probe = npz_probe, .next = npz_next);
