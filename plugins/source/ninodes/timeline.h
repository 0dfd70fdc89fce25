/* Puts the records of a capture together as the calls of nodes, in the order of time. */
#pragma once

#include "plugins/source/ninodes/records.h"

typedef struct {
    const NodeRecord *input, *output, *timing; /* At least one is set. */
    int64_t begin, end;                        /* From `timing`. */
    /* For the caller, between the call's begin and end. */
    TspOp *op;
} NodeCall;

typedef enum {
    TIMELINE_BEGIN,
    TIMELINE_END,
    TIMELINE_MEMORY
} TimelineEventKind;

typedef struct {
    TimelineEventKind kind;
    int64_t time;
    guint position; /* Settles ties. */
    NodeCall *call;
    const NodeRecord *memory;
} TimelineEvent;

typedef struct {
    GPtrArray *calls;
    GArray *events;
} NodeTimeline;

/* Reports the timing records that cannot be read. NULL on failure. */
NodeTimeline *timeline_new(const TspHost *host, const NodeRecords *records);
void timeline_free(NodeTimeline *timeline);
