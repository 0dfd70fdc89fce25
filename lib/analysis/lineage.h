/* Follows faults from the op that wrote a tensor to the ops that read it. */
#pragma once

#include <glib.h>
#include <tenspect/host.h>

/* What is known of an op that has begun and not ended. */
typedef struct {
    uint64_t id;
    GPtrArray *inputs;      /* Kept without values, where the analysis adds them. */
    uint64_t inherited;     /* The finding behind the first of its inputs that is faulty. */
    uint64_t own;           /* The first error that was reported on it. */
    uint64_t own_nonfinite; /* The latest error of that kind, if it is about a result. */
    gboolean explained;     /* A finding on it already names a cause. */
    gboolean has_outputs;   /* The analysis has looked at one of its outputs. */
    uint64_t passed_on;     /* The finding behind the first of its outputs that is faulty. */
    void *detail;           /* Private data of the analysis. */
    GDestroyNotify free_detail;
} OpState;

typedef struct Lineage Lineage;

Lineage *lineage_new(const TspHost *host);
void lineage_free(Lineage *lineage);

/* Call with every event. Pass an op's end last, since that drops its state. */
void lineage_observe(Lineage *lineage, const TspEvent *event);
/* NULL for an op that is not open. */
OpState *lineage_op(Lineage *lineage, const TspOp *op);
OpState *lineage_parent(Lineage *lineage, const TspOp *op);

/* Marks what the tensor now holds as following from a finding; 0 marks it as sound. */
void lineage_mark(Lineage *lineage, const TspTensor *tensor, uint64_t finding);
/* For a write that leaves some of the memory as it was. */
void lineage_keep_mark(Lineage *lineage, const TspTensor *tensor);
/* The mark of this very version of the tensor, or 0. */
uint64_t lineage_cause(const Lineage *lineage, const TspTensor *tensor);

/* Counts a note on a fault's consequence. FALSE once the limit on such notes is reached. */
gboolean lineage_admit_note(Lineage *lineage);
