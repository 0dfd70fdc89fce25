/* The ops of a run in their order, thinned out where there are too many for a page. */
#pragma once

#include "plugins/analysis/html/entries.h"

/* Over all ops of one name, whether they were left out or not. */
typedef struct {
    char *name;
    double calls, total, longest; /* In nanoseconds, less those of the ops within them. */
} TimeTotal;

typedef struct {
    GPtrArray *ops;        /* OpEntry, by id. */
    GHashTable *totals;    /* TimeTotal, by name. */
    GHashTable *producers; /* By memory id. */
    uint64_t op_count, omitted;
    guint most_ops, size, size_limit, kept[2];
    gboolean is_verbatim; /* Nothing is redacted. */
} OpTable;

OpTable *op_table_new(guint most_ops, gboolean is_verbatim);
void op_table_free(OpTable *op_table);

/* Thinning frees entries, so the caller drops its pointers to them first. */
gboolean op_table_is_full(const OpTable *op_table);
void op_table_thin(OpTable *op_table);

void op_table_begin(OpTable *op_table, const TspOp *op);
void op_table_end(OpTable *op_table, const TspOp *op);
/* Links an input to its producer. Where it is that output unchanged, `same` gets its entry. */
TensorEntry *op_table_add_tensor(OpTable *op_table, const TspHost *host, OpEntry *op,
                                 const TspTensor *tensor, const TensorEntry **same);

/* NULL for an op that was left out, or that is one of a reference. */
OpEntry *op_table_find(const OpTable *op_table, const TspOp *op);
/* Restores an op that was left out, without its tensors. NULL if it was not left out. */
OpEntry *op_table_restore(OpTable *op_table, const TspOp *op);
/* Spares an op with a finding from thinning, and before the first error its neighbours too. */
void op_table_flag(OpTable *op_table, OpEntry *op, gboolean is_error);
