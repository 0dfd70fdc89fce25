/* What guard bands and poisoned outputs are filled with. */
#pragma once

#include "core/program/program.h"

typedef enum {
    ZONE_BEFORE,
    ZONE_AFTER,
    ZONE_POISON
} Zone;

/*
 * The usual one is a signalling NaN, which any arithmetic changes and spreads. The others expose
 * what swallows a NaN, as fmax and fmin do. Integers are negative, positive and zero.
 */
typedef enum {
    PATTERN_USUAL,
    PATTERN_HIGH,
    PATTERN_LOW,
    PATTERN_COUNT
} PatternKind;

enum {
    PATTERN_BYTES = 256
};

/* Repeats from the start of its zone. */
typedef struct {
    unsigned char bytes[PATTERN_BYTES];
} GuardPattern;

/* Each tensor, zone and element has its own bits, so that copying one over another shows. */
GuardPattern pattern_make(const ProgramTensor *tensor, Zone zone, PatternKind kind);
/* Fills the bytes from `from` up to `to` of a zone. */
void pattern_fill(const GuardPattern *pattern, unsigned char *zone, uint64_t from, uint64_t to);

static inline gboolean
pattern_holds(const GuardPattern *pattern, const unsigned char *zone, uint64_t at, uint64_t size)
{
    const unsigned char *expected = pattern->bytes + at % PATTERN_BYTES;
    return zone[at] == expected[0] && memcmp(zone + at, expected, size) == 0;
}
