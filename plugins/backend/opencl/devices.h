/* Lists and chooses OpenCL devices, numbered across all platforms. */
#pragma once

#include "plugins/backend/opencl/api.h"

int devices_emit_all(const TspHost *host);
/* `wanted` is a number or a part of a name; NULL means the first. Emits the choice. */
cl_device_id devices_choose(const TspHost *host, const char *wanted);
