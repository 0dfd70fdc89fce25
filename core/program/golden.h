/* `expect`: a file with the values that a tensor should have when the program ends. */
#pragma once

#include "core/flow/run.h"
#include "core/program/program.h"

typedef struct {
    ProgramTensor tensor; /* With the file's dtype, which may be another than the program's. */
    GBytes *values;
    const ProgramLaunch *last_writer;
    gboolean was_consulted;
} Golden;

Golden *golden_load(const Program *program, const ProgramTensor *tensor, Run *run, GError **error);
/* Takes NULL too. */
void golden_free(Golden *golden);

/* A TspTensor.variant, with the Golden as its context. */
int golden_variant(void *context, TspVariant variant, TspView *view);
/* After the stages have seen the tensor: fails if none of them asked for the file. */
gboolean golden_check_consulted(const Golden *golden, GError **error);
