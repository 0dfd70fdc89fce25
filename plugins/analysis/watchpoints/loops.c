/* All in doubles, so that a limit is not rounded and sums of f32 cannot overflow. */
#include "plugins/analysis/watchpoints/loops.h"

#include <math.h>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__) &&                  \
    !defined(__clang__)
#define WIDEST __attribute__((target_clones("avx2", "default")))
#else
#define WIDEST
#endif
/* Inlined, so that a constant dtype selects the code. */
#define HELPER static inline __attribute__((always_inline))

enum {
    LANES = 4,
    STRIDE = 4 * LANES, /* Independent sums hide the latency of an addition. */
    AHEAD_BYTES = 2048
};

typedef double Doubles __attribute__((vector_size(LANES * sizeof(double))));
typedef int64_t Longs __attribute__((vector_size(LANES * sizeof(int64_t))));

#define AT(type, base, index)                                                                      \
    (((const struct __attribute__((packed, may_alias)) { type item; } *)(base))[index].item)
#define ELEMENT(base, dtype, index)                                                                \
    ((dtype) == TSP_F32 ? (double)AT(float, base, index) : AT(double, base, index))
#define LOAD(base, dtype, index)                                                                   \
    ((Doubles){ELEMENT(base, dtype, index), ELEMENT(base, dtype, (index) + 1),                     \
               ELEMENT(base, dtype, (index) + 2), ELEMENT(base, dtype, (index) + 3)})
#define MAGNITUDES(x) ((Doubles)((Longs)(x)&INT64_MAX))
#define TOTAL(x) (((x)[0] + (x)[1]) + ((x)[2] + (x)[3]))
#define EACH_VECTOR(v) _Pragma("GCC unroll 4") for (size_t v = 0; (v) < STRIDE / LANES; (v)++)

HELPER void
look_ahead(const void *base, TspDtype dtype, size_t index)
{
    __builtin_prefetch(
        (const void *)((uintptr_t)base + index * (dtype == TSP_F32 ? 4 : 8) + AHEAD_BYTES));
}

HELPER uint64_t
count_as(TspDtype dtype, const Piece *piece, double start, double end)
{
    Longs inside = {0};
    size_t at = 0;
    for (; at + STRIDE <= piece->count; at += STRIDE) {
        look_ahead(piece->now, dtype, at);
        EACH_VECTOR(v)
        {
            Doubles x = LOAD(piece->now, dtype, at + v * LANES);
            inside -= (Longs)((x >= start) & (x <= end));
        }
    }
    uint64_t count = TOTAL(inside);
    for (; at < piece->count; at++)
        count += ELEMENT(piece->now, dtype, at) >= start && ELEMENT(piece->now, dtype, at) <= end;
    return count;
}

WIDEST uint64_t
count_in_range(const Piece *piece, double start, double end)
{
    return piece->dtype == TSP_F32 ? count_as(TSP_F32, piece, start, end)
                                   : count_as(TSP_F64, piece, start, end);
}

/* Returns how many elements it has added: none, if one of them is not finite. */
HELPER size_t
add_finite_changes(TspDtype dtype, const Piece *piece, ChangeSums *sums)
{
    Doubles changes[STRIDE / LANES] = {{0}}, befores[STRIDE / LANES] = {{0}};
    size_t at = 0;
    for (; at + STRIDE <= piece->count; at += STRIDE) {
        look_ahead(piece->now, dtype, at);
        look_ahead(piece->before, dtype, at);
        EACH_VECTOR(v)
        {
            Doubles before = LOAD(piece->before, dtype, at + v * LANES);
            changes[v] += MAGNITUDES(LOAD(piece->now, dtype, at + v * LANES) - before);
            befores[v] += MAGNITUDES(before);
        }
    }
    Doubles change = (changes[0] + changes[1]) + (changes[2] + changes[3]);
    Doubles before = (befores[0] + befores[1]) + (befores[2] + befores[3]);
    if (!isfinite(TOTAL(change)))
        return 0;
    sums->change += TOTAL(change);
    sums->before += TOTAL(before);
    sums->finite += at;
    return at;
}

WIDEST void
add_changes(const Piece *piece, ChangeSums *sums)
{
    size_t at = piece->dtype == TSP_F32 ? add_finite_changes(TSP_F32, piece, sums)
                                        : add_finite_changes(TSP_F64, piece, sums);
    for (; at < piece->count; at++) {
        double now = ELEMENT(piece->now, piece->dtype, at);
        double before = ELEMENT(piece->before, piece->dtype, at);
        if (isfinite(now) && isfinite(before)) {
            sums->change += fabs(now - before);
            sums->before += fabs(before);
            sums->finite++;
        }
    }
}

/* Returns how many elements from `at` on are finite and within the tolerance, in whole strides. */
HELPER size_t
skip_unchanged(TspDtype dtype, const Piece *piece, size_t at, const TspTolerance *tolerance)
{
    double rtol = tolerance->rtol, atol = tolerance->atol;
    for (; at + STRIDE <= piece->count; at += STRIDE) {
        look_ahead(piece->now, dtype, at);
        look_ahead(piece->before, dtype, at);
        Longs within = ~(Longs){0};
        EACH_VECTOR(v)
        {
            Doubles before = LOAD(piece->before, dtype, at + v * LANES);
            Doubles change = MAGNITUDES(LOAD(piece->now, dtype, at + v * LANES) - before);
            /* As a difference, which two infinities make NaN. */
            within &= (Longs)(change - (atol + rtol * MAGNITUDES(before)) <= 0);
        }
        if (TOTAL(within) != -LANES)
            break;
    }
    return at;
}

WIDEST gboolean
has_changed(const Piece *piece, const TspTolerance *tolerance, gboolean equal_nan)
{
    for (size_t at = 0; at < piece->count;) {
        at = piece->dtype == TSP_F32 ? skip_unchanged(TSP_F32, piece, at, tolerance)
                                     : skip_unchanged(TSP_F64, piece, at, tolerance);
        for (size_t end = MIN(at + STRIDE, piece->count); at < end; at++) {
            double now = ELEMENT(piece->now, piece->dtype, at);
            double before = ELEMENT(piece->before, piece->dtype, at);
            gboolean is_near =
                fabs(now - before) - (tolerance->atol + tolerance->rtol * fabs(before)) <= 0;
            if (now != before && !is_near && !(equal_nan && isnan(now) && isnan(before)))
                return TRUE;
        }
    }
    return FALSE;
}
