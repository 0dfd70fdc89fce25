/* What a built kernel declares, and whether the device can launch it as asked. */
#pragma once

#include "plugins/backend/opencl/api.h"

/* NULL after fail(). */
cl_kernel kernel_create(const TspHost *host, cl_program program, const TspLaunch *launch);
/* Adds a TspParameter for each, with its text in `names`. */
void kernel_read_parameters(cl_kernel kernel, GArray *parameters, GStringChunk *names);
int kernel_check_geometry(const TspHost *host, cl_kernel kernel, cl_device_id device,
                          const TspLaunch *launch);
