/*
 * Takes events from a source or a program: numbers the ops, filters, and passes them on. A live
 * producer ends once `run->stop_requested` is set.
 */
#pragma once

#include "core/flow/run.h"

typedef gboolean (*FlowSink)(void *context, const TspEvent *event, GError **error);

typedef struct Flow {
    Run *run;
    FlowSink sink; /* NULL for the pipeline's own flow, which goes to the analyses. */
    void *context;
    const TspValue *select; /* As in TspRequest; may be NULL. */
    gboolean unordered;     /* While a folder is read in the order of its names. */
    gboolean sink_failed;   /* So the failure is no fault of the file being read. */
    uint64_t op_count;
    GHashTable *calls; /* RankCalls, by rank. */
    struct RankCalls *latest_calls;
    GHashTable *traits;
    GPtrArray *open_ops;
} Flow;

Flow *flow_new(Run *run, FlowSink sink, void *context);
void flow_free(Flow *flow);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flow, flow_free)

gboolean flow_selects(const TspValue *select, const TspOp *op);
/* Whether it is a device, an artifact or a measurement, with all that such a one must have. */
gboolean flow_is_named_event(const TspEvent *event);

TspOp *flow_op_begin(Flow *flow, const TspOp *op, GError **error);
gboolean flow_op_end(Flow *flow, TspOp *op, GError **error);
/* For any event but those of ops and findings. */
gboolean flow_emit(Flow *flow, const TspEvent *event, GError **error);
/* The finding as it is, or as a note if it is a gap in what the user has left out. */
TspFinding flow_demote_excluded_gap(const Flow *flow, const TspFinding *finding);
/* Returns the finding's id, or 0. */
uint64_t flow_report(Flow *flow, const char *plugin, const TspFinding *finding, GError **error);
/* Ends the ops that a source left open when it broke off. */
gboolean flow_end_open_ops(Flow *flow, GError **error);
