/* The loops for what a summary does not hold. Elements are TSP_F32 or TSP_F64, at any alignment. */
#pragma once

#include <glib.h>
#include <tenspect/statistics.h>

typedef struct {
    const void *now, *before;
    size_t count;
    TspDtype dtype;
} LoopInput;

/* Over the pairs in which both elements are finite. */
typedef struct {
    double change, before; /* Sums of magnitudes. */
    uint64_t finite;
} ChangeSums;

uint64_t count_in_range(const LoopInput *piece, double start, double end);
void add_changes(const LoopInput *piece, ChangeSums *sums);
/* Whether |now - before| <= atol + rtol * |before| fails anywhere. An infinity equals itself. */
gboolean has_changed(const LoopInput *piece, const TspTolerance *tolerance, gboolean equal_nan);
