/* Kernels: what they declare, and the arguments that have been set. */
#pragma once

#include "attach/opencl/programs.h"
#include "lib/opencl/types.h"

typedef enum {
    PARAMETER_UNKNOWN, /* The driver does not say. */
    PARAMETER_POINTER,
    PARAMETER_LOCAL,
    PARAMETER_VALUE,
    PARAMETER_HANDLE /* An image, a sampler or a pipe. */
} ParameterKind;

typedef enum {
    SET_UNSEEN, /* Not at all, or past the loader. */
    SET_PLAINLY,
    SET_AS_SVM,
    SET_BY_EXTENSION
} ArgumentApi;

typedef struct {
    ParameterKind kind;
    char *name, *type_name; /* The second is without a `*`. */
    ElementType type;
    gboolean is_const, is_overridden;

    /* The program never sets these while it launches the kernel, or from two threads. */
    size_t size;
    void *value; /* NULL where the program gave that. */
    ArgumentApi api;
} Parameter;

typedef struct {
    char *name;
    TrackedProgram *program;
    gboolean is_wanted; /* By --ops. */
    gsize is_described;
    cl_uint count;
    Parameter *parameters;
    const char *unseen; /* Why it may write other memory too, after its name; or NULL. */
} TrackedKernel;

void kernels_hook(cl_icd_dispatch *hooks);
/* A new reference with its parameters described, or NULL for what is no kernel. */
TrackedKernel *kernel_find(cl_kernel handle, cl_command_queue queue);
void kernel_unref(TrackedKernel *kernel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TrackedKernel, kernel_unref)
gboolean kernel_is_known(const void *handle);

/* Gives a parameter the type that --types has for it, if any. */
void kernel_apply_types(const TrackedKernel *kernel, cl_uint index);
void kernel_set_pointer(cl_kernel handle, cl_uint index, const void *address, ArgumentApi api);
/* The program has allocated an extension's shared memory, which kernels may reach by pointers. */
void kernels_expect_shared_memory(void);

void parameter_clear(Parameter *parameter);

static inline gboolean
parameter_is_image(const Parameter *parameter)
{
    return parameter->kind == PARAMETER_HANDLE && g_str_has_prefix(parameter->type_name, "image");
}
