/* A program with its tensors made, its workers started and its kernels compiled. */
#pragma once

#include "core/program/golden.h"
#include "core/program/trial.h"

typedef struct {
    Program *program;
    Worker *workers[SIDE_COUNT];  /* NULL for a reference that is absent or unwanted. */
    GPtrArray *initial;           /* GBytes, for each tensor. */
    GPtrArray *goldens;           /* Golden or NULL, for each tensor. */
    GHashTable *lost_optional[2]; /* Launches whose nudged or precise run cost a worker. */
    Flow *flow;
    int memory_descriptor;
    unsigned char *memory;
    uint64_t memory_size;
} Rig;

/* Everything that can be refused is refused here, before the first launch. */
Rig *rig_new(Program *program, Flow *flow, GError **error);
void rig_free(Rig *rig);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rig, rig_free)

/* Replaces a worker that was lost. */
gboolean rig_restart(Rig *rig, Side side, GError **error);

Trial rig_trial(const Rig *rig, Side side, const ProgramLaunch *launch, const GPtrArray *inputs);
