/* Reads tables of numbers in text. */
#include "lib/files/file-source.h"
#include "lib/files/text-file.h"

/* Never TSP_PROBE_YES, so that a source that knows the table's columns wins. */
static TspProbe
text_probe(const TspRequest *request)
{
    TspRequest longer = *request;
    g_autoptr(Blob) file = !request->is_folder && text_file_needs_more(request)
                               ? blob_open(request->path, NULL)
                               : NULL;
    size_t size = file != NULL ? MIN(blob_size(file), TEXT_LONG_HEAD) : 0;
    g_autofree unsigned char *head = g_malloc(size);
    if (size > 0 && blob_read(file, 0, size, head) == 0) {
        longer.head = head;
        longer.head_size = size;
    }
    return text_file_recognize(&longer) ? TSP_PROBE_MAYBE : TSP_PROBE_NO;
}

static int
text_next(const TspHost *host, void *state, const TspRequest *request)
{
    return file_source_next(host, state, request, text_file_read);
}

TSP_SOURCE(.name = "text", .summary = "reads numbers in text, as from np.savetxt or CSV",
           FILE_SOURCE_MEMBERS, .probe = text_probe, .next = text_next);
