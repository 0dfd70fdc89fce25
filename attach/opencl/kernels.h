/* Kernels: what they declare, and the arguments that have been set. */
#pragma once

#include "attach/opencl/programs.h"
#include "plugins/common/opencl-types.h"

typedef enum {
    PARAMETER_UNKNOWN, /* The driver does not say. */
    PARAMETER_POINTER,
    PARAMETER_LOCAL,
    PARAMETER_VALUE,
    PARAMETER_HANDLE /* An image, a sampler or a pipe. */
} ParameterKind;

typedef struct {
    ParameterKind kind;
    char *name, *type_name; /* The second is without a `*`. */
    ElementType type;
    gboolean is_const, is_overridden;

    /* The program never sets these while it launches the kernel, or from two threads. */
    size_t size;
    void *value; /* NULL where the program gave that. */
    gboolean is_svm;
} Parameter;

typedef struct {
    char *name;
    Program *program;
    gboolean is_wanted; /* By --ops. */
    gsize is_described;
    cl_uint count;
    Parameter *parameters;
} Kernel;

void kernels_hook(cl_icd_dispatch *hooks);
/* A new reference with its parameters described, or NULL for a kernel that we never saw. */
Kernel *kernel_find(cl_kernel handle, cl_command_queue queue);
void kernel_unref(Kernel *kernel);
