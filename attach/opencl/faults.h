/* What the driver says of a kernel's fault: by an error, or on Oclgrind in its log. */
#pragma once

#include "attach/opencl/layer.h"

void faults_hook(cl_icd_dispatch *hooks);

/* The driver took the command, and then failed it. `op` is optional. */
void faults_add_failed(const TspOp *op, const char *name, cl_int code);
/* For a call of the program's that waits, and so may be the first to return a fault. */
void faults_add_late(const char *function, cl_int code);
/* For a launch that has ended. Without `op`, the user has left it out. */
void faults_add_simulated(const TspOp *op, const char *kernel);
