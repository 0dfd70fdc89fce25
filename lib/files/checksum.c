#include "lib/files/checksum.h"

#include <errno.h>
#include <zlib.h>

typedef struct {
    Blob *bytes;
    uint64_t summed; /* How many bytes from the start are in `crc`. */
    uint32_t crc, wanted;
} Checker;

static void
add_bytes(Checker *checker, const unsigned char *bytes, size_t length)
{
    checker->crc = (uint32_t)crc32_z(checker->crc, bytes, length);
    checker->summed += length;
}

static int
catch_up(Checker *checker, uint64_t end)
{
    while (checker->summed < end) {
        unsigned char piece[32 << 10];
        size_t length = MIN(sizeof piece, end - checker->summed);
        int code = blob_read(checker->bytes, checker->summed, length, piece);
        if (code != 0)
            return code;
        add_bytes(checker, piece, length);
    }
    return 0;
}

static int
read_checked(void *context, uint64_t offset, size_t length, void *buffer)
{
    Checker *checker = context;
    uint64_t end = offset + length, size = blob_size(checker->bytes);
    int code = blob_read(checker->bytes, offset, length, buffer);
    if (code == 0 && end == size)
        code = catch_up(checker, offset);
    if (code != 0)
        return code;
    if (offset <= checker->summed && checker->summed < end)
        add_bytes(checker, (unsigned char *)buffer + (checker->summed - offset),
                  end - checker->summed);
    return checker->summed == size && checker->crc != checker->wanted ? EBADMSG : 0;
}

static void
free_checker(void *context)
{
    blob_unref(((Checker *)context)->bytes);
    g_free(context);
}

Blob *
blob_checksummed(Blob *bytes, uint32_t crc)
{
    Checker *checker = g_new(Checker, 1);
    *checker = (Checker){.bytes = blob_ref(bytes), .wanted = crc};
    return blob_new(blob_size(bytes), read_checked, free_checker, checker);
}
