/* Shrinks a tensor, or its error, to a grid in which each cell is the worst of its elements. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

enum {
    PICTURE_SIDE = 128,
    PICTURE_BINS = 48
};

typedef struct {
    uint64_t width;                   /* The elements are laid out in rows of this many. */
    uint64_t cell_height, cell_width; /* In elements. */
    guint rows, columns;              /* In cells. */
    double cells[PICTURE_SIDE * PICTURE_SIDE];
    gboolean has_bins; /* Of the finite values, evenly from the least to the greatest. */
    double bins[PICTURE_BINS];
} Picture;

/*
 * The worst value is NaN, then an infinity, then the largest in size. With a `reference`, cells
 * hold the absolute error, which is infinite where the two differ in being finite. FALSE where a
 * side cannot be read.
 */
gboolean picture_draw(const TspHost *host, const TspTensor *tensor, const TspTensor *reference,
                      Picture *picture);
