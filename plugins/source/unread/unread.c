/* Knows tensor files that no other source reads, so that a folder with one is never clean. */
#include "plugins/common/files/file-source.h"
#include "plugins/common/files/zip.h"
#include "plugins/common/names.h"

#define TENSOR_FILES ".npy|.npz|.pt|.pth|.pkl|.pickle|.safetensors|.ckpt|.bin"
#define CONVERT "; save its tensors as .npz or .safetensors"

static const struct {
    const char *extensions, *magic, *reason;
} formats[] = {
    {".h5|.hdf5|.keras", "\x89HDF\r\n", "HDF5 and Keras files are not read" CONVERT},
    {".gguf", "GGUF", "GGUF files are not read" CONVERT},
    {".onnx", NULL, "ONNX files are not read" CONVERT},
    {".mat", NULL, "MATLAB files are not read" CONVERT},
    {".joblib", NULL, "joblib's files are not read" CONVERT},
    {".pt2|.distcp", NULL, "this form of PyTorch's is not read; use torch.save()"},
    {".ckpt", NULL, "not a PyTorch file: it is damaged, or another framework's checkpoint"},
};

static gboolean
is_tensor_file(const char *name)
{
    return request_has_extension(&(TspRequest){.path = name}, TENSOR_FILES);
}

static gboolean
packs_tensor_files(const TspRequest *request)
{
    g_autoptr(Blob) file =
        request_has_extension(request, ".zip") ? blob_open(request->path, NULL) : NULL;
    g_autoptr(Zip) zip = file != NULL ? zip_read(file, NULL) : NULL;
    for (guint i = 0; zip != NULL && i < zip->members->len; i++) {
        if (is_tensor_file(g_array_index(zip->members, ZipMember, i).name))
            return TRUE;
    }
    return FALSE;
}

/* NULL where nothing says that the file holds tensors. */
static const char *
find_reason(const TspRequest *request)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        const char *magic = formats[i].magic;
        if (request_has_extension(request, formats[i].extensions) ||
            (magic != NULL && request_starts_with(request, magic, strlen(magic))))
            return formats[i].reason;
    }
    if (request_has_extension(request, ".gz|.bz2|.xz|.zst|.lz4")) {
        g_autofree char *inner = g_strndup(request->path, names_stem_length(request->path));
        return is_tensor_file(inner) ? "it is compressed; unpack it first" : NULL;
    }
    return packs_tensor_files(request) ? "it is an archive of files; unpack it first" : NULL;
}

static TspProbe
unread_probe(const TspRequest *request)
{
    return find_reason(request) != NULL ? TSP_PROBE_MAYBE : TSP_PROBE_NO;
}

static int
unread_next(const TspHost *host, G_GNUC_UNUSED void *state, const TspRequest *request)
{
    const char *reason = find_reason(request) ?: "this source reads no file";
    if (!request->in_folder)
        return host->fail(host, "%s", reason);
    if (!host->option(host, "skip_unread")->integer)
        return host->fail(host, "%s (--set source.skip_unread=true passes over it)", reason);
    host->notice(host, "%s: skipped: %s", request->path, reason);
    return 0;
}

static const TspOption options[] = {
    {"skip_unread", TSP_OPTION_BOOL, "false", "in a folder, give such a file only a note"},
    {0},
};

TSP_SOURCE(.name = "unread", .summary = "reports tensor files that no other source reads",
           .options = options, .probe = unread_probe, .next = unread_next);
