/* Reads NumPy's .npz archives. */
#include "plugins/common/files/file-source.h"
#include "plugins/common/files/npz-file.h"
#include "plugins/common/files/zip.h"

static TspProbe
npz_probe(const TspRequest *request)
{
    /* Other archives may start with a .npy too, so the content alone leaves a doubt. */
    g_autofree char *first = zip_first_name(request->head, request->head_size);
    gboolean holds_npy = first != NULL && g_str_has_suffix(first, ".npy");
    gboolean is_named_so = request_has_extension(request, ".npz");
    return holds_npy && is_named_so   ? TSP_PROBE_YES
           : holds_npy || is_named_so ? TSP_PROBE_MAYBE
                                      : TSP_PROBE_NO;
}

static int
npz_next(const TspHost *host, void *state, const TspRequest *request)
{
    return file_source_next(host, state, request, npz_file_read);
}

TSP_SOURCE(.name = "npz", .summary = "reads NumPy .npz archives", FILE_SOURCE_MEMBERS,
           .probe = npz_probe, .next = npz_next);
