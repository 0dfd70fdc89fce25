/* Programs: their source, their builds, and what their typedefs stand for. */
#pragma once

#include "attach/opencl/layer.h"

/* Its texts are interned GRefStrings, and do not change. */
typedef struct {
    char *source;         /* NULL for a binary from elsewhere. */
    char *options;        /* With which the source was compiled. */
    char *given_options;  /* Of the latest build, as the program would read them back. */
    char *file;           /* The name of the source's artifact. */
    gboolean is_compiled; /* So a later build's options do not reach the source. */
} TrackedProgram;

void programs_hook(cl_icd_dispatch *hooks);
/* A new reference; never NULL. */
TrackedProgram *program_find(cl_program handle);
void program_unref(TrackedProgram *program);

/* Finds out about several typedefs in one compilation. */
void program_learn_types(const TrackedProgram *program, cl_context context, cl_device_id device,
                         const GPtrArray *names);
/* A number as in types.h. */
size_t program_type(const TrackedProgram *program, const char *name);
