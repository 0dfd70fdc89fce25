#include "plugins/analysis/watchpoints/loops.h"

#include <float.h>
#include <math.h>

/* Static, or GCC would export the clones. Their resolver would run before TSan is ready. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__)
#define WIDEST static __attribute__((target_clones("avx2", "default")))
#else
#define WIDEST static
#endif
/* Inlined, so that each clone has its own. */
#define HELPER static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 4")

/* The `index`th object of `type` from `base`, which needs no alignment. */
#define AT(type, base, index)                                                                      \
    (((const struct __attribute__((packed, may_alias)) { type item; } *)(base))[index].item)

enum {
    VECTOR_BYTES = 32,
    VECTORS = 4, /* In a stride. Independent sums hide the latency of an addition. */
    BLOCK = 256,
    AHEAD_BYTES = 8192
};

typedef uint64_t WordVector __attribute__((vector_size(VECTOR_BYTES)));

#define REAL float
#define BITS int32_t
#define TYPED(name) name##_f32
#include "plugins/analysis/watchpoints/loops-typed.h"

#define REAL double
#define BITS int64_t
#define TYPED(name) name##_f64
#include "plugins/analysis/watchpoints/loops-typed.h"

HELPER double
element(const LoopInput *piece, const void *base, size_t at)
{
    return piece->dtype == TSP_F32 ? AT(float, base, at) : AT(double, base, at);
}

/* The least float that is not below `bound`. */
static float
round_up(double bound)
{
    float near = isinf(bound) ? (float)bound : (float)CLAMP(bound, -FLT_MAX, FLT_MAX);
    return near < bound ? nextafterf(near, INFINITY) : near;
}

WIDEST uint64_t
count_widely(const LoopInput *piece, double start, double end)
{
    uint64_t count = 0;
    size_t at = piece->dtype == TSP_F32
                    ? count_f32(*piece, round_up(start), -round_up(-end), &count)
                    : count_f64(*piece, start, end, &count);
    for (; at < piece->count; at++)
        count += element(piece, piece->now, at) >= start && element(piece, piece->now, at) <= end;
    return count;
}

WIDEST void
add_widely(const LoopInput *piece, ChangeSums *sums)
{
    ChangeSums own = *sums;
    for (size_t at = 0; at < piece->count;) {
        at = piece->dtype == TSP_F32 ? add_changes_f32(*piece, at, &own)
                                     : add_changes_f64(*piece, at, &own);
        for (size_t end = MIN(at + BLOCK, piece->count); at < end; at++) {
            double now = element(piece, piece->now, at), before = element(piece, piece->before, at);
            if (isfinite(now) && isfinite(before)) {
                own.change += fabs(now - before);
                own.before += fabs(before);
                own.finite++;
            }
        }
    }
    *sums = own;
}

WIDEST gboolean
compare_widely(const LoopInput *piece, const TspTolerance *tolerance, gboolean equal_nan)
{
    for (size_t at = 0; at < piece->count;) {
        at = piece->dtype == TSP_F32 ? skip_unchanged_f32(*piece, at, tolerance)
                                     : skip_unchanged_f64(*piece, at, tolerance);
        for (size_t end = MIN(at + BLOCK, piece->count); at < end; at++) {
            double now = element(piece, piece->now, at), before = element(piece, piece->before, at);
            gboolean is_near =
                isfinite(now) && isfinite(before) &&
                fabs(now - before) <= tolerance->atol + tolerance->rtol * fabs(before);
            if (now != before && !is_near && !(equal_nan && isnan(now) && isnan(before)))
                return TRUE;
        }
    }
    return FALSE;
}

uint64_t
count_in_range(const LoopInput *piece, double start, double end)
{
    return count_widely(piece, start, end);
}

void
add_changes(const LoopInput *piece, ChangeSums *sums)
{
    add_widely(piece, sums);
}

gboolean
has_changed(const LoopInput *piece, const TspTolerance *tolerance, gboolean equal_nan)
{
    return compare_widely(piece, tolerance, equal_nan);
}
