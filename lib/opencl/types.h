/* OpenCL C's element types, for the backend and for the layer. */
#pragma once

#include <glib.h>
#include <tenspect/types.h>

typedef struct {
    TspDtype dtype;
    int width; /* 1 for a scalar, and 0 for a type that is neither that nor a vector. */
} ElementType;

/* A built-in type has a number, and 0 is any other. FALSE where only a compiler can tell. */
gboolean types_is_builtin(const char *name, size_t *number);
ElementType types_element(size_t number);
/* An image, a sampler or the like. */
gboolean types_is_handle(const char *name);

/*
 * Drivers report a typedef's name and not what it stands for, so the compiler is asked. This adds a
 * kernel whose required work-group size, the one constant that can be read back without a launch,
 * is one more than the number of the type `name`.
 */
void types_append_probe(GString *source, const char *kernel, const char *name);
