/* What stands in for the data flow where that is not seen: on one rank, and between ranks. */
#pragma once

#include "plugins/analysis/origin/account.h"

enum {
    RECENT_CONDITIONS = 4
};

/* What lately happened on a rank. */
typedef struct {
    int64_t rank;
    uint64_t fault; /* Behind the latest faulty tensor. */
    int64_t fault_step;
    gboolean last_was_faulty, last_was_suspect, last_was_ignored; /* The latest output. */
    uint64_t last_memory, last_count, suspect_memory;
    Account *suspect;
    struct {
        uint64_t memory_id, version;
    } conditions[RECENT_CONDITIONS]; /* Bools that were turned into numbers. */
    guint condition_count;
} Trail;

/* What the ranks bring to one communication. */
typedef struct {
    uint64_t cause;
    Account *doubt;   /* An input of unknown origin, which may be a buffer to receive into. */
    Account *suspect; /* A computed -Inf, which is a fault if it ends up as a number. */
} Meeting;

typedef struct Trails Trails;

Trails *trails_new(void);
void trails_free(Trails *trails);

Trail *trail_of(Trails *trails, int64_t rank);
Meeting *meeting_of(Trails *trails, const TspOp *op);

/* Whether an op has inputs, and each is of bools or was lately made from nothing else. */
gboolean trail_are_conditions(const Trail *trail, const GPtrArray *inputs);
void trail_add_condition(Trail *trail, const TspTensor *tensor);

/* The latest fault of the op's step or the one before, or 0. */
static inline uint64_t
trail_recent_fault(const Trail *trail, const TspOp *op)
{
    return op->step - 1 <= trail->fault_step ? trail->fault : 0;
}
