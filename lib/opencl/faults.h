/* What OpenCL drivers say of a kernel's fault, for the backend and for the layer. */
#pragma once

#include <glib.h>

/* "CL_OUT_OF_RESOURCES", or "OpenCL error" for a code that has no name here. */
const char *faults_code_name(int code);
/* Whether drivers give this code, from any call, once a kernel has faulted. */
gboolean faults_code_is_crash(int code);
