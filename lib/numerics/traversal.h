/* The order in which one tensor, or two side by side, are read, and cursors that read in it. */
#pragma once

#include "layout.h"
#include "numerics.h"

typedef struct {
    const Values *values;
    StridedLayout layout;
    /* Elements gathered at a time: a power of two and whole blocks, or 0 if used where they lie. */
    uint64_t window;
} TraversalOperand;

typedef struct {
    uint64_t count;
    int operand_count;
    TraversalOperand operands[2];
    StridedLayout positions; /* The logical position of each of the traversal's elements. */
} Traversal;

/*
 * `second` may be NULL, and there must be elements. Unless the traversal has to be `logical`, it
 * takes the dimensions in the order that is cheapest to read.
 */
void traversal_init(Traversal *traversal, const Values *first, const Values *second, bool logical);

static inline void
keep_earlier(int64_t *first, int64_t position)
{
    if (position >= 0 && (*first < 0 || position < *first))
        *first = position;
}

/* Whether anything from element `start` on could come before the position `first`, or -1. */
static inline bool
traversal_may_precede(const Traversal *traversal, uint64_t start, int64_t first)
{
    return first < 0 || traversal->positions.ndim > 1 || start < (uint64_t)first;
}

/* Lowers `first` to the earliest position at which `x`, from element `start`, is `value` or both
 * are NaN. */
void traversal_find(const Traversal *traversal, uint64_t start, const double *x, size_t count,
                    double value, int64_t *first);

/* One thread's access to an operand. */
typedef struct {
    const TraversalOperand *operand;
    uint64_t total;
    uint64_t start, end; /* The elements that `buffer` holds. */
    char *buffer;
    char small[2048];
} OperandCursor;

/* Returns 0 or ENOMEM. Close it in either case. */
int cursor_open(OperandCursor *cursor, const Traversal *traversal, int operand);
void cursor_close(OperandCursor *cursor);

/*
 * Points `raw` to native-order elements from number `first` to the end of its block. A cursor only
 * moves forwards. Returns 0 or an errno value.
 */
int cursor_fetch(OperandCursor *cursor, uint64_t first, const char **raw);
