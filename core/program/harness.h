/* A program with its tensors made, its workers started and its kernels compiled. */
#pragma once

#include "core/program/dispatch.h"
#include "core/program/golden.h"

typedef struct {
    Program *program;
    Worker *workers[SIDE_COUNT];  /* NULL for a reference that is absent or unwanted. */
    GPtrArray *initial;           /* GBytes, for each tensor. */
    GPtrArray *goldens;           /* Golden or NULL, for each tensor. */
    GHashTable *lost_optional[2]; /* Launches whose nudged or precise run crashed or hung. */
    Flow *flow;
    int memory_descriptor;
    unsigned char *memory;
    uint64_t memory_size;
} Harness;

/* Everything that can be refused is refused here, before the first launch. */
Harness *harness_new(Program *program, Flow *flow, GError **error);
void harness_free(Harness *harness);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Harness, harness_free)

/* Replaces a worker that was lost. */
gboolean harness_restart(Harness *harness, BackendRole side, GError **error);

Dispatch harness_dispatch(const Harness *harness, BackendRole side, const ProgramLaunch *launch,
                          const GPtrArray *inputs);
