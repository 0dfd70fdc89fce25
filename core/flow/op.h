/* The core's own copy of an op, which findings and kept tensors hold on to. */
#pragma once

#include <glib.h>
#include <tenspect/events.h>

typedef struct {
    TspOp public;
    size_t references;
    gboolean hidden;  /* Left out by a selector, with all its events. */
    gboolean foreign; /* From a stage's own cursor, so its id is no position in the run. */
                      /* For live capture. */
    uint64_t session;
    gboolean has_children;
    int64_t spent_before; /* By its thread on nested ops, when its own time began. */
    int32_t slots[2];     /* The next one, by direction. */
} Op;

Op *op_new(const TspOp *original);
gboolean op_is_ours(const TspOp *op);
void op_annotate(TspOp *op, const TspValue *attribute);
/* These take what op_new() made, and NULL. */
const TspOp *op_ref(const TspOp *op);
void op_unref(const TspOp *op);
