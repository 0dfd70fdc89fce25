/*
 * The vector loops, included once for each element type REAL, with BITS an integer of its size.
 * Each goes through whole strides from `at` for as long as it can be sure, and returns where it
 * stopped. The caller does the rest in doubles.
 */

typedef REAL TYPED(Reals) __attribute__((vector_size(VECTOR_BYTES)));
typedef BITS TYPED(Masks) __attribute__((vector_size(VECTOR_BYTES)));

#define Reals TYPED(Reals)
#define Masks TYPED(Masks)
#define LANES (VECTOR_BYTES / sizeof(REAL))
#define STRIDE (VECTORS * LANES)
#define LOAD(base, at, v) AT(Reals, (const char *)(base) + (at) * sizeof(REAL), v)
#define MAGNITUDES(x) ((Reals)((Masks)(x) & ~(Masks)(-(Reals){0})))

HELPER void
TYPED(look_ahead)(const void *base, size_t at)
{
    for (size_t line = 0; line < VECTORS * VECTOR_BYTES; line += 64)
        __builtin_prefetch((const void *)((uintptr_t)base + at * sizeof(REAL) + AHEAD_BYTES + line),
                           0, 2);
}

/* `start` and `end` are rounded inwards, so the count is exact. */
HELPER size_t
TYPED(count)(LoopInput piece, REAL start, REAL end, uint64_t *count)
{
    Masks inside = {0};
    size_t at = 0;
    for (; at + STRIDE <= piece.count; at += STRIDE) {
        TYPED(look_ahead)(piece.now, at);
        UNROLLED
        for (size_t v = 0; v < VECTORS; v++)
            inside -= (LOAD(piece.now, at, v) >= start) & (LOAD(piece.now, at, v) <= end);
    }
    for (size_t lane = 0; lane < LANES; lane++)
        *count += inside[lane];
    return at;
}

/* A lane adds only a few elements before its sum goes into a double. */
HELPER size_t
TYPED(add_changes)(LoopInput piece, size_t at, ChangeSums *sums)
{
    for (; at + BLOCK <= piece.count; at += BLOCK) {
        Reals changes[VECTORS] = {{0}}, befores[VECTORS] = {{0}};
        for (size_t next = at; next < at + BLOCK; next += STRIDE) {
            TYPED(look_ahead)(piece.now, next);
            TYPED(look_ahead)(piece.before, next);
            UNROLLED
            for (size_t v = 0; v < VECTORS; v++) {
                Reals before = LOAD(piece.before, next, v);
                changes[v] += MAGNITUDES(LOAD(piece.now, next, v) - before);
                befores[v] += MAGNITUDES(before);
            }
        }
        Reals change = (changes[0] + changes[1]) + (changes[2] + changes[3]);
        Reals before = (befores[0] + befores[1]) + (befores[2] + befores[3]);
        double change_sum = 0, before_sum = 0;
        UNROLLED
        for (size_t lane = 0; lane < LANES; lane += 2) {
            change_sum += change[lane] + change[lane + 1];
            before_sum += before[lane] + before[lane + 1];
        }
        if (!isfinite(change_sum + before_sum))
            break;
        sums->change += change_sum;
        sums->before += before_sum;
        sums->finite += BLOCK;
    }
    return at;
}

/* The tolerance is a little too tight, so that rounding here lets no change pass. */
HELPER size_t
TYPED(skip_unchanged)(LoopInput piece, size_t at, const TspTolerance *tolerance)
{
    REAL rtol = tolerance->rtol < FLT_MIN ? 0 : (REAL)(MIN(tolerance->rtol, 1) * (1 - 0x1p-20));
    REAL atol =
        tolerance->atol < FLT_MIN ? 0 : (REAL)(MIN(tolerance->atol, FLT_MAX) * (1 - 0x1p-20));
    for (; at + STRIDE <= piece.count; at += STRIDE) {
        TYPED(look_ahead)(piece.now, at);
        TYPED(look_ahead)(piece.before, at);
        Masks within = ~(Masks){0};
        UNROLLED
        for (size_t v = 0; v < VECTORS; v++) {
            Reals now = LOAD(piece.now, at, v), before = LOAD(piece.before, at, v);
            within &=
                (now == before) | (MAGNITUDES(now - before) < atol + rtol * MAGNITUDES(before));
        }
        WordVector words = (WordVector)within;
        if (~(words[0] & words[1] & words[2] & words[3]) != 0)
            break;
    }
    return at;
}

#undef Reals
#undef Masks
#undef LANES
#undef STRIDE
#undef LOAD
#undef MAGNITUDES
#undef REAL
#undef BITS
#undef TYPED
