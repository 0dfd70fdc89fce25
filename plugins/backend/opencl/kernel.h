/* Finds a kernel in its program, and whether the device can launch it as asked. */
#pragma once

#include "plugins/backend/opencl/api.h"

/* NULL after fail(). */
cl_kernel kernel_create(const TspHost *host, cl_program program, const TspLaunch *launch);
int kernel_check_geometry(const TspHost *host, cl_kernel kernel, cl_device_id device,
                          const TspLaunch *launch);
