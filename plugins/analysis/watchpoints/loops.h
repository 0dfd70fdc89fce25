/* The loops for what a summary does not hold. Elements are TSP_F32 or TSP_F64, at any alignment. */
#pragma once

#include <glib.h>
#include <tenspect/statistics.h>

typedef struct {
    const void *now, *before;
    size_t count;
    TspDtype dtype;
} Piece;

/* Over the pairs in which both elements are finite. */
typedef struct {
    double change, before; /* Sums of magnitudes. */
    uint64_t finite;
} ChangeSums;

uint64_t count_in_range(const Piece *piece, double start, double end);
void add_changes(const Piece *piece, ChangeSums *sums);
/* Whether |now - before| <= atol + rtol * |before| fails anywhere. An infinity equals itself. */
gboolean has_changed(const Piece *piece, const TspTolerance *tolerance, gboolean equal_nan);
