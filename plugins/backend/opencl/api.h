/* OpenCL 1.2, which every vendor has, and its error codes in words. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <glib.h>
#include <tenspect/plugin.h>

/* Returns 0 for CL_SUCCESS; otherwise fails with "WHAT failed: CL_...". */
int api_check(const TspHost *host, cl_int code, const char *what);

/* Each is "" where the query fails. */
char *api_device_text(cl_device_id device, cl_device_info key);
char *api_platform_text(cl_device_id device, cl_platform_info key);
/* For a key of the type cl_uint, size_t or cl_ulong; 0 where the query fails. */
uint64_t api_device_number(cl_device_id device, cl_device_info key);
