/*
 * Runs one launch once, on given values. A worker keeps nothing between dispatches, so the same
 * launch can be tried again on other guards, on other inputs or on the other backend.
 */
#pragma once

#include "core/program/pattern.h"
#include "core/worker/worker.h"

typedef struct {
    const Checks *checks;
    Worker *worker;
    unsigned char *memory; /* Shared with the worker. */
    const ProgramLaunch *launch;
    uint32_t flags; /* TSP_LAUNCH_* */
    double timeout;
    const GPtrArray *inputs; /* GBytes, for each slot. */
} Dispatch;

/* All zones hold `pattern`, except that in one the `reach` nearest elements hold the usual. */
typedef struct {
    PatternKind pattern;
    guint slot;
    Zone zone;
    uint64_t reach;
} Variation;

/* Changed elements of a guard, by their distance from the tensor: its neighbour is at 0. */
typedef struct {
    uint64_t count, nearest, farthest;
} GuardDamage;

typedef struct {
    GPtrArray *values;        /* GBytes, for each slot: the very input where that did not change. */
    GuardDamage (*damage)[2]; /* For each slot, before and after. */
    TspOp times;
} DispatchResult;

DispatchResult *dispatch_run(const Dispatch *dispatch, Variation variation, GError **error);
void dispatch_result_free(DispatchResult *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DispatchResult, dispatch_result_free)

gboolean dispatch_poisons(const Dispatch *dispatch, guint slot);
/* The size of a zone, in elements; 0 where the slot has none. */
uint64_t dispatch_zone_count(const Dispatch *dispatch, guint slot, Zone zone);
