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
} Ledger;

Ledger *ledger_new(guint most_ops, gboolean is_verbatim);
void ledger_free(Ledger *ledger);

/* Thinning frees entries, so the caller drops its pointers to them first. */
gboolean ledger_is_full(const Ledger *ledger);
void ledger_thin(Ledger *ledger);

void ledger_begin(Ledger *ledger, const TspOp *op);
void ledger_end(Ledger *ledger, const TspOp *op);
/* Links an input to its producer. Where it is that output unchanged, `same` gets its entry. */
TensorEntry *ledger_add_tensor(Ledger *ledger, const TspHost *host, OpEntry *op,
                               const TspTensor *tensor, const TensorEntry **same);

/* NULL for an op that was left out, or that is one of a reference. */
OpEntry *ledger_find(const Ledger *ledger, const TspOp *op);
/* Takes back an op that was left out, without its tensors. NULL if it was not. */
OpEntry *ledger_restore(Ledger *ledger, const TspOp *op);
/* Spares an op with a finding from thinning, and before the first error its neighbours too. */
void ledger_flag(Ledger *ledger, OpEntry *op, gboolean is_error);
