/* Two tensors that should be equal, and the rule that they are held to. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

typedef struct {
    const TspHost *host;
    const TspTensor *reference, *actual;
    TspTolerance tolerance;
    gboolean is_automatic; /* The tolerance is ours, not the user's. */
    TspComparison comparison;
} Pair;

const TspDtypeInfo *pair_coarser_type(const Pair *pair);

/* Whether an element is inside the tolerance, by the same rule as TspHost.compare. */
gboolean pair_accepts(const TspTolerance *tolerance, double reference, double actual);

/* Walks both tensors in step. */
typedef struct {
    const Pair *pair;
    uint64_t first, count, capacity;
    double *reference, *actual;
    double values[];
} Piece;

/* Free it with g_free(). */
Piece *piece_new(const Pair *pair);
/* FALSE at the end, or where a side cannot be read. */
gboolean piece_next(Piece *piece);
gboolean piece_at_end(const Piece *piece);
