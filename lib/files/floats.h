/* Python's own floats in a pickle: which of them are values to check, and which are settings. */
#pragma once

#include "lib/files/contents.h"
#include "lib/files/pickle.h"

/* Whether a key, or the name of a class, says that what is in it are settings. */
gboolean floats_holds_settings(const char *name);

typedef enum {
    LIST_OTHER,    /* It is ragged, or holds more than numbers. */
    LIST_INTEGERS, /* None can be NaN. */
    LIST_FLOATS
} ListKind;

/*
 * Takes a number, or lists of equal length with numbers in them, for a tensor. Unless LIST_OTHER,
 * the caller owns the description's bytes. Adds the objects that it looked at to `visits`.
 */
ListKind floats_describe(const PyObject *object, Description *description, uint64_t *visits);

/* Of dense f32 or f64 elements: NaN if any is, or else the first infinity, or else 0. */
double floats_worst(const Description *description);
