/* A finding that is worded, but perhaps not due yet. */
#pragma once

#include "plugins/analysis/origin/facts.h"

typedef struct {
    const TspHost *host;
    const TspTensor *tensor;
    const TspOp *op;
    TspSummary summary;
    Role role;
    Facts facts;
    uint64_t id; /* Once it has been reported. */
    gboolean is_error;
    GArray *inputs;
    gboolean has_reference, has_masked_row;
    double reference;
    GString *message;
    gsize bare_length; /* Without a remark. */
} Draft;

/* `inputs` are as for facts_at_birth(). */
Draft *draft_new(const TspHost *host, const TspTensor *tensor, const TspSummary *summary, Role role,
                 const GPtrArray *inputs);
/* Both accept NULL. */
Draft *draft_ref(Draft *draft);
void draft_unref(Draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Draft, draft_unref)
void draft_set(Draft **slot, Draft *draft);

/*
 * Reports it, unless that has been done; what was less may yet be reported as an error. `remark` is
 * an optional last line. Returns the finding's id, or 0 on failure.
 */
uint64_t draft_report(Draft *draft, TspSeverity severity, uint64_t cause, const char *remark);
