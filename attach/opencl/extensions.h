/* Functions of extensions, which a program looks up by name and then calls past the loader. */
#pragma once

#include "attach/opencl/layer.h"

void extensions_hook(cl_icd_dispatch *hooks);
