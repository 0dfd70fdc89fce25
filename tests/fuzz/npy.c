/* Fuzzes the .npy header, and the pickle after it. */
#include "lib/files/npy-file.h"
#include "tests/fuzz/harness.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_reader(npy_file_read, data, size);
}
