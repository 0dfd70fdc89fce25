/* Which parts of an allocation nothing has written, so that a NaN there is nobody's fault. */
#pragma once

#include <glib.h>
#include <tenspect/types.h>

/* All zero, it says that everything has been written. */
typedef struct {
    uint64_t size;
    uint64_t count; /* Of the 2-byte words that may hold junk. */
    uint64_t *bits; /* One for each word; NULL until only some may. */
} Junk;

/* A copy of the bytes from `offset` on. */
typedef struct {
    unsigned char *data;
    uint64_t offset, size;
    TspDtype dtype;
    gboolean has_padding; /* Every fourth element is that of a 3-vector. */
} Snapshot;

/* Bytes of an allocation. */
typedef struct {
    uint64_t start, end;
} Span;

typedef struct {
    uint64_t junk;           /* Elements that are not finite, and that nothing has written. */
    uint64_t nan, nonfinite; /* Among the others. */
    uint64_t count;
    Span doubtful; /* Around the junk whose bits are those that arithmetic makes. */
} Census;

Junk junk_new(uint64_t size);
void junk_clear(Junk *junk);
void junk_write(Junk *junk, uint64_t offset, uint64_t size);
/* The opposite, in an allocation of `room` bytes. */
void junk_spoil(Junk *junk, uint64_t room, uint64_t offset, uint64_t size);
/* A copy of junk is junk. `to` is of an allocation of `room` bytes. */
void junk_copy(Junk *to, uint64_t room, uint64_t to_offset, const Junk *from, uint64_t offset,
               uint64_t size);
/* Whether all of that may be junk. */
gboolean junk_is_fresh(const Junk *junk, uint64_t offset, uint64_t size);
/* Whether any of it may be. */
gboolean junk_is_within(const Junk *junk, uint64_t start, uint64_t end);
/* What a kernel changed was written, and what is finite in any type does no harm. */
void junk_learn(Junk *junk, const Snapshot *before, const Snapshot *after);

Census junk_count(const Junk *junk, const Snapshot *snapshot);
/* Puts zeros in place of what junk_count() counts as junk. */
void junk_hide(const Junk *junk, const Snapshot *snapshot);
/* For an unknown type: whether a kernel wrote what arithmetic gives as NaN or +Inf in f32 or f64.
 */
gboolean junk_looks_nonfinite(const Snapshot *before, const Snapshot *after);
