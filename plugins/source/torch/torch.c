/* Reads what torch.save() writes. */
#include "lib/files/file-source.h"
#include "lib/files/torch-file.h"
#include "lib/files/zip.h"

static TspProbe
torch_probe(const TspRequest *request)
{
    /* A distributed checkpoint concatenates archives, and keeps their names elsewhere. */
    if (request_has_extension(request, ".distcp"))
        return TSP_PROBE_NO;
    g_autofree char *first = zip_first_name(request->head, request->head_size);
    gboolean starts_alike = first != NULL && g_str_has_suffix(first, "/data.pkl");
    gboolean is_named_so = request_has_extension(request, ".pt|.pth");
    if (starts_alike && (is_named_so || request_has_extension(request, ".bin")))
        return TSP_PROBE_YES;
    /* Older versions, TorchScript and repacking tools start an archive with other members. */
    g_autoptr(Blob) file = first != NULL ? blob_open(request->path, NULL)
                                         : blob_of_memory(request->head, request->head_size);
    if (file != NULL && torch_file_recognize(file))
        return TSP_PROBE_YES;
    return starts_alike || is_named_so ? TSP_PROBE_MAYBE : TSP_PROBE_NO;
}

static int
torch_next(const TspHost *host, void *state, const TspRequest *request)
{
    return file_source_next(host, state, request, torch_file_read);
}

TSP_SOURCE(.name = "torch", .summary = "reads PyTorch .pt, .pth and .bin files",
           FILE_SOURCE_MEMBERS, .extensions = "pt|pth|bin|ckpt", .probe = torch_probe,
           .next = torch_next);
