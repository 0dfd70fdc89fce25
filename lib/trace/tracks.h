/* Finds a row of the timeline for each slice. On one row, slices must nest or lie apart. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    int64_t begin, end;
} Span;

/* The rows of one thread or queue. */
typedef struct {
    GPtrArray *lanes;
    int64_t offset; /* From the device's clock to the trace's. */
    int64_t end;    /* Of the latest slice. */
    gboolean is_aligned;
} Track;

Track *track_new(void);
void track_free(Track *track);

/*
 * Slices come in the order of their ends. `is_outermost` says that no later one will enclose this
 * one. Returns the lane's number, which is 0 in a new lane and is the caller's to set.
 */
int64_t *track_place(Track *track, Span span, gboolean is_outermost);
