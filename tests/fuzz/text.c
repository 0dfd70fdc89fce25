/* Fuzzes the reader of CSV, its numbers, and the tables that they make. */
#include "lib/files/text-file.h"
#include "tests/fuzz/harness.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    text_file_has_floats(
        &(TspRequest){.path = "x.txt", .size = size, .head = data, .head_size = size});
    return fuzz_reader(text_file_read, data, size);
}
