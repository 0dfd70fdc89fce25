/* Python's own floats in a pickle: which of them are values to check, and which are settings. */
#pragma once

#include "lib/files/contents.h"
#include "lib/files/pickle.h"

/* Whether a key or a class name marks its contents as settings. */
gboolean floats_holds_settings(const char *name);

typedef enum {
    LIST_OTHER,    /* It is ragged, or holds more than numbers. */
    LIST_INTEGERS, /* None can be NaN. */
    LIST_FLOATS
} ListKind;

/*
 * Describes a number, or nested lists of equal length, as a tensor. Unless the result is
 * LIST_OTHER, the caller owns the description's bytes. Adds the objects visited to `visits`.
 */
ListKind floats_describe(const PyObject *object, Description *description, uint64_t *visits);

/* Of dense f32 or f64 elements: NaN if any is, or else the first infinity, or else 0. */
double floats_worst(const Description *description);
