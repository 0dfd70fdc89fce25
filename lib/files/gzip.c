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
} Reading;

static Reading *
reading_new(Blob *file)
{
    Reading *reading = g_new0(Reading, 1);
    reading->file = file;
    /* If this fails, so does inflate(). */
    (void)inflateInit2(&reading->zlib, ANY_HEADER);
    return reading;
}

static void
reading_free(Reading *reading)
{
    inflateEnd(&reading->zlib);
    g_free(reading);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reading, reading_free)

/* Fills the stream's output, unless the file ends first. */
static gboolean
fill(Reading *reading, GError **error)
{
    z_stream *zlib = &reading->zlib;
    while (zlib->avail_out > 0 && !reading->is_finished) {
        if (zlib->avail_in == 0) {
            zlib->next_in = reading->input;
            zlib->avail_in = (uInt)MIN(PIECE, blob_size(reading->file) - reading->consumed);
            if (!blob_get(reading->file, reading->consumed, zlib->avail_in, reading->input,
                          "the compressed data", error))
                return FALSE;
            reading->consumed += zlib->avail_in;
        }
        int status = inflate(zlib, Z_NO_FLUSH);
        if (status == Z_BUF_ERROR)
            return refuse_truncated(error, "the compressed data ends early");
        if (status != Z_OK && status != Z_STREAM_END)
            return refuse(error, "the compressed data is damaged: %s", zlib->msg ?: "no reason");
        /* Each time that a file is appended to, it gets another stream. */
        if (status == Z_STREAM_END) {
            reading->is_finished =
                zlib->avail_in == 0 && reading->consumed == blob_size(reading->file);
            inflateReset(zlib);
        }
    }
    return TRUE;
}

size_t
gzip_peek(Blob *file, unsigned char *out, size_t size)
{
    g_autoptr(Reading) reading = reading_new(file);
    reading->zlib.next_out = out;
    reading->zlib.avail_out = (uInt)size;
    fill(reading, NULL);
    return size - reading->zlib.avail_out;
}

Blob *
gzip_open(Blob *file, uint64_t limit, GError **error)
{
    g_autoptr(Reading) reading = reading_new(file);
    g_autofree unsigned char *dropped = g_malloc(PIECE);
    uint64_t size = 0;
    while (!reading->is_finished) {
        reading->zlib.next_out = dropped;
        reading->zlib.avail_out = PIECE;
        if (!fill(reading, error))
            return NULL;
        size += PIECE - reading->zlib.avail_out;
        if (size > limit) {
            (void)refuse_excess(error, "it expands to over the limit of %" PRIu64 " MiB",
                                limit >> 20);
            return NULL;
        }
    }
    return blob_inflate_gzip(file, size);
}
