#include "attach/opencl/junk.h"

#include "lib/numerics/numerics.h"

enum {
    WORD_BYTES = 2,
    /* The top word of an f16, a bf16, an f32 or an f64 that is not finite has these bits. */
    EXPONENT_BITS = 0x7c00,
    BLOCK_BYTES = 1024
};

typedef uint16_t Lanes __attribute__((vector_size(16)));

typedef struct {
    uint64_t size; /* 0 for a type that has no infinity to look for. */
    uint64_t exponent;
} Format;

static Format
format_of(TspDtype dtype)
{
    switch (dtype) {
    case TSP_F16:
        return (Format){2, 0x7c00};
    case TSP_BF16:
        return (Format){2, 0x7f80};
    case TSP_F32:
    case TSP_C64:
        return (Format){4, 0x7f800000};
    case TSP_F64:
    case TSP_C128:
        return (Format){8, 0x7ff0000000000000};
    default:
        return (Format){0};
    }
}

static uint64_t
load(const unsigned char *data, uint64_t size)
{
    union {
        uint16_t half;
        uint32_t single;
        uint64_t wide;
    } bits;
    memcpy(&bits, data, size);
    return size == 2 ? bits.half : size == 4 ? bits.single : bits.wide;
}

/* +Inf, a quiet NaN with no payload, or the positive one with a full payload that some GPUs make.
 */
static gboolean
is_computed_nonfinite(Format format, uint64_t bits)
{
    uint64_t sign = (uint64_t)1 << (8 * format.size - 1);
    uint64_t quiet = (format.exponent & -format.exponent) >> 1;
    /* An f64 that was an f32 has no more than that one's payload. */
    uint64_t ignored = format.size == 8 ? ((uint64_t)1 << 29) - 1 : 0;
    return bits == format.exponent || (bits & ~sign) == (format.exponent | quiet) ||
           (bits | ignored) == sign - 1;
}

Junk
junk_new(uint64_t size)
{
    return (Junk){size, size / WORD_BYTES};
}

void
junk_clear(Junk *junk)
{
    g_free(junk->bits);
    *junk = (Junk){0};
}

static uint64_t
bytes_of_bits(uint64_t size)
{
    return (size / WORD_BYTES / 64 + 1) * sizeof(uint64_t);
}

static void
clear_words(Junk *junk, uint64_t first, uint64_t end)
{
    uint64_t words = junk->size / WORD_BYTES, bytes = bytes_of_bits(junk->size);
    end = MIN(end, words);
    if (junk->count == 0 || first >= end)
        return;
    if (junk->bits == NULL && end - first < words && (junk->bits = g_try_malloc(bytes)) != NULL)
        memset(junk->bits, 0xff, bytes);
    for (uint64_t length = 0; junk->bits != NULL && first < end; first += length) {
        length = MIN(end - first, 64 - first % 64);
        uint64_t mask = UINT64_MAX >> (64 - length) << first % 64;
        junk->count -= __builtin_popcountll(junk->bits[first / 64] & mask);
        junk->bits[first / 64] &= ~mask;
    }
    if (junk->bits == NULL || junk->count == 0)
        junk_clear(junk);
}

void
junk_write(Junk *junk, uint64_t offset, uint64_t size)
{
    clear_words(junk, offset / WORD_BYTES, (offset + size + 1) / WORD_BYTES);
}

void
junk_spoil(Junk *junk, uint64_t room, uint64_t offset, uint64_t size)
{
    if (size == room) {
        junk_clear(junk);
        *junk = junk_new(room);
    } else if (junk->count == 0) {
        junk_clear(junk);
        *junk = (Junk){room, 0, g_try_malloc0(bytes_of_bits(room))};
    }
    uint64_t first = offset / WORD_BYTES, end = (offset + size) / WORD_BYTES;
    for (uint64_t length = 0; junk->bits != NULL && first < end; first += length) {
        length = MIN(end - first, 64 - first % 64);
        uint64_t mask = UINT64_MAX >> (64 - length) << first % 64;
        junk->count += __builtin_popcountll(~junk->bits[first / 64] & mask);
        junk->bits[first / 64] |= mask;
    }
}

static gboolean
may_be_junk(const Junk *junk, uint64_t word)
{
    return junk->count > 0 && (junk->bits == NULL || (junk->bits[word / 64] >> word % 64 & 1));
}

void
junk_copy(Junk *to, uint64_t room, uint64_t to_offset, const Junk *from, uint64_t offset,
          uint64_t size)
{
    junk_write(to, to_offset, size);
    for (uint64_t at = 0; from->count > 0 && at + WORD_BYTES <= size; at += WORD_BYTES) {
        uint64_t word = (to_offset + at) / WORD_BYTES;
        if (!may_be_junk(from, (offset + at) / WORD_BYTES) || may_be_junk(to, word))
            continue;
        if (to->bits == NULL && (to->bits = g_try_malloc0(bytes_of_bits(room))) == NULL)
            return;
        to->size = room;
        to->bits[word / 64] |= (uint64_t)1 << word % 64;
        to->count++;
    }
}

gboolean
junk_is_fresh(const Junk *junk, uint64_t offset, uint64_t size)
{
    uint64_t end = (offset + size) / WORD_BYTES;
    for (uint64_t word = offset / WORD_BYTES; junk->bits != NULL && word < end; word++) {
        if (!may_be_junk(junk, word))
            return FALSE;
    }
    return junk->count > 0;
}

gboolean
junk_is_within(const Junk *junk, uint64_t start, uint64_t end)
{
    for (uint64_t at = start; junk->count > 0 && at + WORD_BYTES <= end; at += WORD_BYTES) {
        if (may_be_junk(junk, at / WORD_BYTES))
            return TRUE;
    }
    return FALSE;
}

/* Whether no word of a block has all the bits that `lanes` has in its place. Most are so. */
static gboolean
is_plain_block(const unsigned char *data, Lanes lanes)
{
    /* A lane with no bits to look for must never match. */
    Lanes wanted = lanes | (Lanes)(lanes == 0), found = {0}, words;
#pragma GCC unroll 8
    for (size_t at = 0; at < BLOCK_BYTES; at += sizeof words) {
        memcpy(&words, data + at, sizeof words);
        found |= (Lanes)((words & lanes) == wanted);
    }
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    return (halves[0] | halves[1]) == 0;
}

static Lanes
lanes_of(Format format)
{
    uint64_t pattern[2] = {0};
    for (uint64_t bit = 0; bit < 64; bit += 8 * format.size)
        pattern[0] = pattern[1] |= format.exponent << bit;
    Lanes lanes;
    memcpy(&lanes, pattern, sizeof lanes);
    return lanes;
}

void
junk_learn(Junk *junk, const Snapshot *before, const Snapshot *after)
{
    uint64_t size = MAX(dtype_info(after->dtype)->size, WORD_BYTES), harmless = 0;
    for (uint64_t at = 0; junk->count > 0 && at + size <= after->size; at += size) {
        gboolean is_suspect = FALSE;
        for (uint64_t word = at; word < at + size; word += WORD_BYTES)
            is_suspect |= (load(after->data + word, WORD_BYTES) & EXPONENT_BITS) == EXPONENT_BITS;
        if (is_suspect && memcmp(before->data + at, after->data + at, size) == 0) {
            junk_write(junk, after->offset + harmless, at - harmless);
            harmless = at + size;
        }
    }
    junk_write(junk, after->offset + harmless, after->size - harmless);
}

static Census
survey(const Junk *junk, const Snapshot *snapshot, gboolean hides)
{
    Format format = format_of(snapshot->dtype);
    if (format.size == 0 || snapshot->data == NULL)
        return (Census){0};
    Census census = {.count = snapshot->size / format.size};
    uint64_t fraction = (format.exponent & -format.exponent) - 1;
    Lanes lanes = lanes_of(format);
    for (uint64_t at = 0; at + format.size <= snapshot->size; at += format.size) {
        if (at % BLOCK_BYTES == 0 && at + BLOCK_BYTES <= snapshot->size &&
            is_plain_block(snapshot->data + at, lanes)) {
            at += BLOCK_BYTES - format.size;
            continue;
        }
        uint64_t bits = load(snapshot->data + at, format.size);
        if ((bits & format.exponent) != format.exponent)
            continue;
        uint64_t word =
            (snapshot->offset + at + (G_BYTE_ORDER == G_BIG_ENDIAN ? 0 : format.size - 1)) /
            WORD_BYTES;
        gboolean is_padding = snapshot->has_padding && at / format.size % 4 == 3;
        gboolean is_junk = is_padding || may_be_junk(junk, word);
        if (is_junk && !is_padding && is_computed_nonfinite(format, bits))
            census.doubtful =
                (Span){census.doubtful.end > 0 ? census.doubtful.start : snapshot->offset + at,
                       snapshot->offset + at + format.size};
        census.junk += is_junk;
        census.nonfinite += !is_junk;
        census.nan += !is_junk && (bits & fraction) != 0;
        if (is_junk && hides)
            memset(snapshot->data + at, 0, format.size);
    }
    return census;
}

Census
junk_count(const Junk *junk, const Snapshot *snapshot)
{
    return survey(junk, snapshot, FALSE);
}

void
junk_hide(const Junk *junk, const Snapshot *snapshot)
{
    survey(junk, snapshot, TRUE);
}

gboolean
junk_looks_nonfinite(const Snapshot *before, const Snapshot *after)
{
    const Format formats[] = {format_of(TSP_F32), format_of(TSP_F64)};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        uint64_t size = formats[i].size;
        for (uint64_t at = 0; at + size <= after->size; at += size) {
            uint64_t bits = load(after->data + at, size);
            if (is_computed_nonfinite(formats[i], bits) && bits != load(before->data + at, size))
                return TRUE;
        }
    }
    return FALSE;
}
