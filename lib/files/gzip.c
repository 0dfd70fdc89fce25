#include "lib/files/gzip.h"

#include "lib/files/inflate.h"

#include <inttypes.h>
#include <zlib.h>

enum {
    PIECE = 64 << 10,
    ANY_HEADER = 32 + MAX_WBITS
};

typedef struct {
    z_stream zlib;
    Blob *file;
    uint64_t consumed;
    gboolean is_finished;
    unsigned char input[PIECE];
} GzipReader;

static GzipReader *
reader_new(Blob *file)
{
    GzipReader *reader = g_new0(GzipReader, 1);
    reader->file = file;
    /* If this fails, so does inflate(). */
    (void)inflateInit2(&reader->zlib, ANY_HEADER);
    return reader;
}

static void
reader_free(GzipReader *reader)
{
    inflateEnd(&reader->zlib);
    g_free(reader);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GzipReader, reader_free)

/* Fills the stream's output, unless the file ends first. */
static gboolean
fill(GzipReader *reader, GError **error)
{
    z_stream *zlib = &reader->zlib;
    while (zlib->avail_out > 0 && !reader->is_finished) {
        if (zlib->avail_in == 0) {
            zlib->next_in = reader->input;
            zlib->avail_in = (uInt)MIN(PIECE, blob_size(reader->file) - reader->consumed);
            if (!blob_get(reader->file, reader->consumed, zlib->avail_in, reader->input,
                          "the compressed data", error))
                return FALSE;
            reader->consumed += zlib->avail_in;
        }
        int status = inflate(zlib, Z_NO_FLUSH);
        if (status == Z_BUF_ERROR)
            return refuse_truncated(error, "the compressed data ends early");
        if (status != Z_OK && status != Z_STREAM_END)
            return refuse(error, "the compressed data is damaged: %s", zlib->msg ?: "no reason");
        /* Appending to a gzip file adds another stream. */
        if (status == Z_STREAM_END) {
            reader->is_finished =
                zlib->avail_in == 0 && reader->consumed == blob_size(reader->file);
            inflateReset(zlib);
        }
    }
    return TRUE;
}

size_t
gzip_peek(Blob *file, unsigned char *out, size_t size)
{
    g_autoptr(GzipReader) reader = reader_new(file);
    reader->zlib.next_out = out;
    reader->zlib.avail_out = (uInt)size;
    fill(reader, NULL);
    return size - reader->zlib.avail_out;
}

Blob *
gzip_open(Blob *file, uint64_t limit, GError **error)
{
    g_autoptr(GzipReader) reader = reader_new(file);
    g_autofree unsigned char *dropped = g_malloc(PIECE);
    uint64_t size = 0;
    while (!reader->is_finished) {
        reader->zlib.next_out = dropped;
        reader->zlib.avail_out = PIECE;
        if (!fill(reader, error))
            return NULL;
        size += PIECE - reader->zlib.avail_out;
        if (size > limit) {
            (void)refuse_excess(error, "it expands to over the limit of %" PRIu64 " MiB",
                                limit >> 20);
            return NULL;
        }
    }
    return blob_inflate_gzip(file, size);
}
