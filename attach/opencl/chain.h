/* Copies a launch's memory to the host, in order with the kernel. */
#pragma once

#include "attach/opencl/buffers.h"

/* Our commands and the kernel form a chain, which holds in an out-of-order queue too. */
typedef struct {
    cl_command_queue queue;
    cl_uint count;
    const cl_event *waits;
    cl_event *last;
    GSList **earlier; /* PoCL 3.1 aborts if it cancels a command whose event has been released. */
} Chain;

/* Enqueues that, and does not wait. FALSE where the driver refuses. */
gboolean chain_read(Chain *chain, const MemObject *buffer, void *to);
