#include "core/program/pattern.h"

#include "core/program/tensors.h"
#include "lib/numerics/numerics.h"

#include <math.h>

static void
store_bits(uint64_t bits, uint32_t size, unsigned char *element)
{
    memcpy(element, (char *)&bits + (G_BYTE_ORDER == G_BIG_ENDIAN ? 8 - size : 0), size);
}

static void
make_float(const TspDtypeInfo *info, PatternKind kind, uint64_t bits, unsigned char *element)
{
    if (kind != PATTERN_USUAL) {
        /* Beyond real data, with room to be added up. */
        double magnitude = pow(info->max, 0.75) * (1 + (double)(bits >> 11) * 0x1p-53);
        dtype_encode(info->dtype, kind == PATTERN_HIGH ? magnitude : -magnitude, element);
    } else if (info->size == 1) {
        dtype_encode(info->dtype, NAN, element);
    } else {
        uint64_t mantissa = (uint64_t)(1 / info->epsilon) - 1;
        uint64_t exponent = (G_MAXUINT64 >> (65 - 8 * info->size)) & ~mantissa;
        store_bits(exponent | (bits & (mantissa >> 1)) | 1, info->size, element);
    }
}

GuardPattern
pattern_make(const ProgramTensor *tensor, Zone zone, PatternKind kind)
{
    const TspDtypeInfo *part = tensors_part_type(tensor);
    uint64_t sign = (uint64_t)1 << (8 * part->size - 1);
    GuardPattern pattern = {{0}};
    for (uint32_t at = 0; at < PATTERN_BYTES; at += part->size) {
        uint64_t bits = random_bits(tensor->number * 4 + zone, at);
        if (part->type_class == TSP_CLASS_FLOAT)
            make_float(part, kind, bits, pattern.bytes + at);
        else if (kind != PATTERN_LOW)
            store_bits(kind == PATTERN_USUAL ? bits | sign : (bits & ~sign) | sign >> 1, part->size,
                       pattern.bytes + at);
    }
    return pattern;
}

void
pattern_fill(const GuardPattern *pattern, unsigned char *zone, uint64_t from, uint64_t to)
{
    while (from < to) {
        uint64_t phase = from % PATTERN_BYTES, length = MIN(PATTERN_BYTES - phase, to - from);
        memcpy(zone + from, pattern->bytes + phase, length);
        from += length;
    }
}
