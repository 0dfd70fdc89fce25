#include "lib/files/npy-file.h"

#include "lib/files/objects.h"
#include "lib/npy/npy.h"

#include <inttypes.h>

enum {
    USUAL_HEADER = 128
};

static gboolean
read_header(Blob *file, uint64_t *at, NpyHeader *header, GError **error)
{
    unsigned char start[USUAL_HEADER];
    size_t available = MIN(sizeof start, blob_size(file) - *at), size = 0;
    if (!blob_get(file, *at, available, start, "its header", error))
        return FALSE;
    const char *problem = npy_header_size(start, available, &size);
    if (problem != NULL && *at > 0)
        return refuse(error,
                      "%" PRIu64 " bytes follow the array, so its shape or dtype may be wrong",
                      blob_size(file) - *at);
    if (problem != NULL)
        return refuse(error, "%s", problem);

    g_autofree unsigned char *longer = size > available ? g_malloc(size) : NULL;
    if (longer != NULL && !blob_get(file, *at, size, longer, "its header", error))
        return FALSE;
    problem = npy_parse_header(longer ?: start, size, header);
    *at += size;
    return problem == NULL || refuse(error, "%s", problem);
}

static gboolean
read_objects(Contents *contents, Blob *file, const char *prefix, uint64_t *at, GError **error)
{
    g_autoptr(Pickle) pickle = pickle_read(file, *at, error);
    if (pickle == NULL)
        return FALSE;
    *at = pickle->end;
    return objects_collect(contents, pickle, pickle->root, NULL, prefix, error);
}

/* From a type such as "<f4", "<U3" or "<M8[ns]". 0 for a record type, whose size is not worked out.
 */
static uint32_t
element_size(const char *descr)
{
    const char *code = descr + strspn(descr, "<>|=");
    uint64_t count = *code != '\0' ? g_ascii_strtoull(code + 1, NULL, 10) : 0;
    return count < G_MAXINT32 / 4 ? (uint32_t)count * (*code == 'U' ? 4 : 1) : 0;
}

static gboolean
read_array(Contents *contents, Blob *file, const char *prefix, uint64_t *at, GError **error)
{
    NpyHeader header;
    if (!read_header(file, at, &header, error))
        return FALSE;
    /* An array of objects is a pickle. */
    if (g_str_equal(header.descr, "|O"))
        return read_objects(contents, file, prefix, at, error);

    Description description = {.dtype = header.dtype,
                               .original_dtype = header.descr,
                               .raw_size = header.raw_size,
                               .has_no_numbers = header.has_no_numbers,
                               .swapped = header.swapped,
                               .ndim = header.ndim};
    memcpy(description.shape, header.shape, sizeof header.shape);
    if (header.fortran_order)
        description_transpose(&description);

    uint32_t size = element_size(header.descr);
    uint64_t bytes = description_bytes(&description, size), left = blob_size(file) - *at;
    if (bytes == G_MAXUINT64)
        return refuse(error, "the shape is impossibly large");
    g_autoptr(Blob) values = blob_part(file, *at, bytes);
    if (values == NULL)
        return refuse_truncated(
            error, "the header promises %" PRIu64 " bytes of data, and %" PRIu64 " are there",
            bytes, left);
    description.bytes = values;
    /* Without the size of an element, the next array cannot be located. */
    *at += size > 0 ? bytes : left;
    return contents_add(contents, prefix, &description, error);
}

/* numpy.save() on an open file appends, so a file may hold several arrays. */
gboolean
npy_file_read(Contents *contents, Blob *file, const char *prefix, GError **error)
{
    uint64_t at = 0;
    if (!read_array(contents, file, prefix, &at, error))
        return FALSE;
    while (at < blob_size(file)) {
        g_autoptr(GError) problem = NULL;
        if (read_array(contents, file, prefix, &at, &problem))
            continue;
        if (problem->code != FILES_TRUNCATED)
            return refuse(error, "%s", problem->message);
        g_free(contents->unfinished);
        contents->unfinished = g_strdup_printf("its last array is %s", problem->message);
        break;
    }
    return TRUE;
}
