/* Decodes one block of each of ggml's quantized types, to the bits that ggml gives. */
#pragma once

#include <stdint.h>

enum {
    LONGEST_BLOCK = 256 /* Elements. No row of the table may have more. */
};

void decode_q8_0(const uint8_t *block, float *values);
void decode_q4_0(const uint8_t *block, float *values);
void decode_mxfp4(const uint8_t *block, float *values);
