/* Work that runs as a whole, such as a command buffer, counts as one kernel with all its memory. */
#pragma once

#include "attach/opencl/kernels.h"

/* One thread at a time may add to it. */
TrackedKernel *group_new(const char *name);
/* With the arguments that it has now. */
void group_add_kernel(TrackedKernel *group, const TrackedKernel *member);
/* One that is written otherwise: as a copy of `source`, or with NULL by a host function. */
void group_add_buffer(TrackedKernel *group, cl_mem buffer, cl_mem source);
