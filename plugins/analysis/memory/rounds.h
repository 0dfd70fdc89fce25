/* Finds the main loop of a program that marks no steps. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* An outermost op. */
typedef struct {
    const char *name;  /* Interned. */
    uint64_t position; /* Among all ops. */
    uint64_t shapes;   /* A hash of those of its tensors. */
} OuterOp;

/* `count` rounds of `length` outermost ops each, from the one at `first` on. */
typedef struct {
    guint first, length, count;
} Rounds;

/* There are none unless the same names repeat through most of the later half. */
Rounds rounds_find(const GArray *all);
