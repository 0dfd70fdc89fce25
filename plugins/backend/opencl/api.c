#include "plugins/backend/opencl/api.h"

#include "lib/opencl/faults.h"

enum {
    LONGEST_TEXT = 1024
};

int
api_check(const TspHost *host, cl_int code, const char *what)
{
    if (code == CL_SUCCESS)
        return 0;
    host->fail(host, "%s failed: %s (%d)", what, faults_code_name(code), code);
    return -1;
}

char *
api_device_text(cl_device_id device, cl_device_info key)
{
    char text[LONGEST_TEXT] = "";
    clGetDeviceInfo(device, key, sizeof text - 1, text, NULL);
    return g_strdup(g_strstrip(text));
}

char *
api_platform_text(cl_device_id device, cl_platform_info key)
{
    char text[LONGEST_TEXT] = "";
    cl_platform_id platform = NULL;
    if (clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL) == CL_SUCCESS)
        clGetPlatformInfo(platform, key, sizeof text - 1, text, NULL);
    return g_strdup(g_strstrip(text));
}

uint64_t
api_device_number(cl_device_id device, cl_device_info key)
{
    union {
        uint64_t wide;
        uint32_t narrow;
    } number = {0};
    size_t size = 0;
    clGetDeviceInfo(device, key, sizeof number, &number, &size);
    return size == sizeof number.narrow ? number.narrow : number.wide;
}
