/* The smallest box around some elements of a tensor. */
#pragma once

#include <glib.h>
#include <tenspect/types.h>

/* Start from {.view = view}. */
typedef struct {
    const TspView *view;
    uint64_t count;
    int64_t first; /* The position added first. */
    int64_t row;   /* Where the row of the latest one starts. */
    int64_t start[TSP_MAX_DIMS], end[TSP_MAX_DIMS];
} Region;

void region_add(Region *region, int64_t position);
/* The number of elements in the box, added or not. */
uint64_t region_volume(const Region *region);
gboolean region_contains(const Region *region, int64_t position);
/* "[992:1024, 0:8]" */
char *region_format(const Region *region);
