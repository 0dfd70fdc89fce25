/* Reads .safetensors files. */
#include "lib/files/file-source.h"
#include "lib/files/safetensors-file.h"

static TspProbe
safetensors_probe(const TspRequest *request)
{
    g_autoptr(Blob) head = blob_of_memory(request->head, request->head_size);
    if (safetensors_recognize(head))
        return TSP_PROBE_YES;
    return request_has_extension(request, ".safetensors") ? TSP_PROBE_MAYBE : TSP_PROBE_NO;
}

static int
safetensors_next(const TspHost *host, void *state, const TspRequest *request)
{
    return file_source_next(host, state, request, safetensors_read);
}

TSP_SOURCE(.name = "safetensors", .summary = "reads .safetensors files", FILE_SOURCE_MEMBERS,
           .probe = safetensors_probe, .next = safetensors_next);
