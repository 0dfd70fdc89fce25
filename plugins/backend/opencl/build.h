/* Builds an OpenCL program from a source file. */
#pragma once

#include "plugins/backend/opencl/api.h"

/* NULL after fail(). Emits the source and the binary as artifacts. */
cl_program build_program(const TspHost *host, cl_context context, cl_device_id device,
                         const TspLaunch *launch);

/* The number, as in types.h, of what a typedef in the launch's source stands for. */
size_t build_resolve_type(const TspHost *host, cl_context context, cl_device_id device,
                          const TspLaunch *launch, const char *name);
