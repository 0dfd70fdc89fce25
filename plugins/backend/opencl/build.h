/* Builds an OpenCL program from a source file. */
#pragma once

#include "plugins/backend/opencl/api.h"

/* NULL after fail(). Emits the source and the binary as artifacts. */
cl_program build_program(const TspHost *host, cl_context context, cl_device_id device,
                         const TspLaunch *launch);

/* The value of a small constant expression at the end of that file. FALSE where it does not build.
 */
gboolean build_evaluate(const TspHost *host, cl_context context, cl_device_id device,
                        const TspLaunch *launch, const char *expression, size_t *value);
