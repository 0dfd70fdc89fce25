/* Puts what the kernel checks saw into words and details. Each adds a LaunchFault to `faults`. */
#pragma once

#include "core/program/dispatch.h"
#include "lib/base/region.h"

typedef struct {
    const char *kind;
    const ProgramTensor *tensor;
    int64_t position; /* -1 for an element outside the tensor. */
    char *message;    /* Without a subject: "wrote 3 elements past ...". */
    TspValue details;
    gboolean ends_program;
} LaunchFault;

void fault_free(LaunchFault *fault);

void faults_add_stray_write(GPtrArray *faults, const Dispatch *dispatch, guint slot, Zone zone,
                            GuardDamage damage);
void faults_add_stray_read(GPtrArray *faults, const Dispatch *dispatch, guint slot, Zone zone,
                           uint64_t distance);
void faults_add_unwritten(GPtrArray *faults, const Dispatch *dispatch, guint slot,
                          const Region *region);
void faults_add_read_before_write(GPtrArray *faults, const Dispatch *dispatch, guint slot,
                                  const Region *affected);
void faults_add_modified_input(GPtrArray *faults, const Dispatch *dispatch, guint slot,
                               const Region *region, GBytes *after);
/* `attempt` counts from 1. */
void faults_add_nondeterminism(GPtrArray *faults, const Dispatch *dispatch, guint slot,
                               const Region *region, GBytes *first, GBytes *other, gint64 attempt);
