/* Reads NumPy's .npy files. */
#include "lib/npy/npy.h"
#include "lib/files/file-source.h"
#include "lib/files/npy-file.h"

static TspProbe
npy_probe(const TspRequest *request)
{
    if (request_starts_with(request, NPY_MAGIC, NPY_MAGIC_BYTES))
        return TSP_PROBE_YES;
    /* A damaged .npy is an error to report, not a stray file to skip. */
    return request_has_extension(request, ".npy") ? TSP_PROBE_MAYBE : TSP_PROBE_NO;
}

static int
npy_next(const TspHost *host, void *state, const TspRequest *request)
{
    return file_source_next(host, state, request, npy_file_read);
}

TSP_SOURCE(.name = "npy", .summary = "reads NumPy .npy files", FILE_SOURCE_MEMBERS,
           .probe = npy_probe, .next = npy_next);
