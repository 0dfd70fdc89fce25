/* Puts the records of a capture together as the calls of nodes, in the order of time. */
#pragma once

#include "plugins/source/ninodes/records.h"

typedef struct {
    const Record *input, *output, *timing; /* At least one is set. */
    int64_t begin, end;                    /* From `timing`. */
    TspOp *op;                             /* For the caller, between its two moments. */
} NodeCall;

typedef enum {
    MOMENT_BEGIN,
    MOMENT_END,
    MOMENT_MEMORY
} MomentKind;

typedef struct {
    MomentKind kind;
    int64_t time;
    guint position; /* Settles ties. */
    NodeCall *call;
    const Record *memory;
} Moment;

typedef struct {
    GPtrArray *calls;
    GArray *moments;
} Timeline;

/* Reports the timing records that cannot be read. NULL on failure. */
Timeline *timeline_new(const TspHost *host, const Records *records);
void timeline_free(Timeline *timeline);
