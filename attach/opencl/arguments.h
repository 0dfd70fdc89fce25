/* The memory that a kernel's argument stands for, whoever made it. Each gives a new reference. */
#pragma once

#include "attach/opencl/buffers.h"

/*
 * A buffer or an image. With `is_certain`, the driver is asked about a handle that we never saw.
 * NULL where it cannot be read.
 */
MemObject *argument_from_handle(cl_mem handle, gboolean is_certain);
/* From there to the end of its allocation of SVM or USM, or NULL where it lies in none. */
MemObject *argument_from_address(void *address);
