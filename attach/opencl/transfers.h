/* Reads, writes, copies, fills and maps. Each is an op with times and no tensors. */
#pragma once

#include "attach/opencl/layer.h"

void transfers_hook(cl_icd_dispatch *hooks);
