/* Fuzzes gzip's streams, and reading back and forth in what they expand to. */
#include "lib/files/gzip.h"
#include "lib/files/npy-file.h"
#include "tests/fuzz/harness.h"

static gboolean
read_packed(Contents *contents, Blob *file, const char *prefix, GError **error)
{
    unsigned char start[64];
    gzip_peek(file, start, sizeof start);
    g_autoptr(Blob) inner = gzip_open(file, 1 << 20, error);
    return inner != NULL && npy_file_read(contents, inner, prefix, error);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_reader(read_packed, data, size);
}
