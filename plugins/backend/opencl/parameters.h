/* Reads what a kernel declares, with typedefs resolved. */
#pragma once

#include "plugins/backend/opencl/api.h"

typedef struct Parameters Parameters;

Parameters *parameters_new(const TspHost *host, cl_context context, cl_device_id device);
void parameters_free(Parameters *parameters);

/* Fills in the signature of `compiled`, which stays valid until the next call. */
void parameters_read(Parameters *parameters, cl_kernel kernel, const TspLaunch *launch,
                     TspKernel *compiled);
