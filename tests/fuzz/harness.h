/* What the libFuzzer targets share. */
#pragma once

#include "lib/files/contents.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Reads `data` as a file. Aborts if an entry reaches outside its bytes, or an error has no text. */
int fuzz_reader(ContentsReader reader, const uint8_t *data, size_t size);
