/* Fuzzes the safetensors header, and the walk through JSON that index files share. */
#include "lib/files/safetensors-file.h"
#include "tests/fuzz/harness.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_reader(safetensors_read, data, size);
}
