/* Fuzzes the pickle machine, the search for tensors, and PyTorch's legacy stream. */
#include "lib/files/objects.h"
#include "tests/fuzz/harness.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_reader(pickles_read, data, size);
}
