/* Fuzzes the zip directory, the salvage of archives without one, and both of their readers. */
#include "lib/files/npz-file.h"
#include "lib/files/torch-file.h"
#include "tests/fuzz/harness.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_reader(npz_file_read, data, size) | fuzz_reader(torch_file_read, data, size);
}
