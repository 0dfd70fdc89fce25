/* Reads the PyTorch tensors and NumPy arrays in a plain pickle. */
#include "lib/files/file-source.h"
#include "lib/files/objects.h"

/* Two bytes are not enough: raw values start like a pickle once in 16,384 times. */
static gboolean
starts_like_pickle(const TspRequest *request)
{
    g_autoptr(Blob) head = blob_of_memory(request->head, request->head_size);
    if (!pickle_starts_at(head, 0) || legacy_starts_at(head, 0))
        return FALSE;
    g_autoptr(GError) error = NULL;
    g_autoptr(Pickle) pickle = pickle_read(head, 0, &error);
    /* Nor are a few more, if they are the whole of a file that has a raw file's name. */
    if (pickle == NULL)
        return error->code == FILES_TRUNCATED &&
               (request->size > request->head_size || !request_has_extension(request, ".bin|.raw"));
    return pickle->end == request->head_size || pickle_starts_at(head, pickle->end);
}

static TspProbe
pickle_probe(const TspRequest *request)
{
    gboolean is_named_so = request_has_extension(request, ".pkl|.pickle");
    gboolean is_alike = starts_like_pickle(request);
    return is_named_so && is_alike   ? TSP_PROBE_YES
           : is_named_so || is_alike ? TSP_PROBE_MAYBE
                                     : TSP_PROBE_NO;
}

static int
pickle_next(const TspHost *host, void *state, const TspRequest *request)
{
    return file_source_next(host, state, request, pickles_read);
}

TSP_SOURCE(.name = "pickle", .summary = "reads the tensors in a Python pickle, and runs nothing",
           FILE_SOURCE_MEMBERS, .extensions = "pkl", .probe = pickle_probe, .next = pickle_next);
