/* Reads a tensor file that gzip has compressed, without unpacking it to the disk. */
#include "lib/files/gzip.h"
#include "lib/base/names.h"
#include "lib/files/cells.h"
#include "lib/files/file-source.h"
#include "lib/files/npy-file.h"
#include "lib/files/objects.h"
#include "lib/files/safetensors-file.h"
#include "lib/files/text-file.h"
#include "lib/npy/npy.h"

enum {
    HEAD_BYTES = 4096,
    TAR_MAGIC_AT = 257
};

/* NULL if it is no tensor file, or is a zip archive, which needs random access. */
static ContentsReader
find_reader(Blob *file, const char *path)
{
    unsigned char start[HEAD_BYTES];
    size_t size = gzip_peek(file, start, sizeof start);
    g_autoptr(Blob) head = blob_of_memory(start, size);
    g_autofree char *inner = g_strndup(path, names_stem_length(path));
    TspRequest request = {
        .path = inner, .size = size + (size == sizeof start), .head = start, .head_size = size};
    if (blob_has_at(head, TAR_MAGIC_AT, "ustar", 5))
        return NULL;
    g_autofree unsigned char *longer =
        text_file_needs_more(&request) ? g_malloc(TEXT_LONG_HEAD) : NULL;
    if (longer != NULL) {
        request.head = longer;
        request.head_size = gzip_peek(file, longer, TEXT_LONG_HEAD);
        request.size = request.head_size + (request.head_size == TEXT_LONG_HEAD);
    }
    return blob_has_at(head, 0, NPY_MAGIC, NPY_MAGIC_BYTES) ? npy_file_read
           : safetensors_recognize(head)                    ? safetensors_read
           : pickle_starts_at(head, 0)                      ? pickles_read
           : text_file_recognize(&request)                  ? text_file_read
                                                            : NULL;
}

static TspProbe
gzip_probe(const TspRequest *request)
{
    g_autoptr(Blob) file = request_starts_with(request, GZIP_MAGIC, strlen(GZIP_MAGIC))
                               ? blob_open(request->path, NULL)
                               : NULL;
    return file != NULL && find_reader(file, request->path) != NULL ? TSP_PROBE_MAYBE
                                                                    : TSP_PROBE_NO;
}

static gboolean
read_file(Contents *contents, const char *path, GError **error)
{
    g_autoptr(Blob) file = blob_open(path, error);
    if (file == NULL)
        return FALSE;
    ContentsReader reader = find_reader(file, path);
    if (reader == NULL)
        return refuse(error, "not a .npy, a pickle, a safetensors file or a table in gzip");
    contents_allow_for(contents, file);
    g_autoptr(Blob) inner =
        gzip_open(file, reader == text_file_read ? LARGEST_TABLE : contents->allowance, error);
    gboolean read = inner != NULL && reader(contents, inner, "", error);
    blob_rest(file);
    return read;
}

static int
gzip_next(const TspHost *host, void *state, const TspRequest *request)
{
    FileSource *source = state;
    if (source->contents == NULL) {
        g_autoptr(GError) error = NULL;
        source->contents = contents_new(host);
        if (!read_file(source->contents, request->path, &error))
            return host->fail(host, "%s", error->message);
    }
    /* "x.npy.gz" has the names that "x.npy" has. */
    TspRequest inner = *request;
    gboolean has_extension = request_has_extension(&(TspRequest){.path = request->name},
                                                   TENSOR_EXTENSIONS "|.txt|.csv|.tsv|.dat|.out");
    g_autofree char *name = g_strndup(request->name, names_stem_length(request->name));
    inner.name = has_extension ? name : request->name;
    return file_source_next(host, source, &inner, NULL);
}

TSP_SOURCE(.name = "gzip", .summary = "reads a tensor file that gzip has compressed",
           FILE_SOURCE_MEMBERS, .probe = gzip_probe, .next = gzip_next);
