/* The core's own copy of an op, which findings and kept tensors hold on to. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

typedef struct {
    TspOp public;
    gboolean hidden;  /* Left out by a selector, with all its events. */
    gboolean foreign; /* From a stage's own cursor, so its id is no position in the run. */
} Op;

Op *op_new(const TspOp *original);
/* These take what op_new() made, and NULL. */
const TspOp *op_ref(const TspOp *op);
void op_unref(const TspOp *op);
