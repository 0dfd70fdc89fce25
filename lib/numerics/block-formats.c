#include "block-formats.h"

#include <string.h>

static float
float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Quicker than dtype_decode(), and keeps the payload of a NaN. */
static float
load_f16(const uint8_t *bytes)
{
    uint16_t half;
    memcpy(&half, bytes, sizeof half);
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7fff;
    if (magnitude < 0x400)
        return (float)magnitude * (sign != 0 ? -0x1p-24f : 0x1p-24f);
    uint32_t rebias = magnitude < 0x7c00 ? 127 - 15 : 255 - 31;
    return float_from_bits(sign | ((magnitude << 13) + (rebias << 23)));
}

/* An f16 scale, and 32 signed bytes. */
void
decode_q8_0(const uint8_t *restrict block, float *restrict values)
{
    float scale = load_f16(block);
    for (int i = 0; i < 32; i++)
        values[i] = scale * (float)(int8_t)block[2 + i];
}

/* An f16 scale, and 16 bytes: the first 16 elements in their low halves, with 8 added to each. */
void
decode_q4_0(const uint8_t *restrict block, float *restrict values)
{
    float scale = load_f16(block);
    for (int i = 0; i < 16; i++) {
        values[i] = scale * (float)((block[2 + i] & 15) - 8);
        values[16 + i] = scale * (float)((block[2 + i] >> 4) - 8);
    }
}

/*
 * A scale of 2^(byte - 127), and 32 E2M1 floats packed as in q4_0. Unlike the OCP specification,
 * ggml has no -0, and takes a byte of 255 as 2^128 and not as NaN. That is beyond f32, so the scale
 * is halved and the elements are doubled.
 */
void
decode_mxfp4(const uint8_t *restrict block, float *restrict values)
{
    static const float doubled[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
    uint32_t exponent = block[0];
    float scale = float_from_bits(exponent >= 2 ? (exponent - 1) << 23 : 1u << (21 + exponent));
    for (int i = 0; i < 16; i++) {
        values[i] = scale * doubled[block[1 + i] & 15];
        values[16 + i] = scale * doubled[block[1 + i] >> 4];
    }
}
