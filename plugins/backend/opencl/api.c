#include "plugins/backend/opencl/api.h"

enum {
    LONGEST_TEXT = 1024
};

static const char *
code_name(cl_int code)
{
#define NAME(code)                                                                                 \
    case code:                                                                                     \
        return #code
    switch (code) {
        NAME(CL_DEVICE_NOT_FOUND);
        NAME(CL_DEVICE_NOT_AVAILABLE);
        NAME(CL_COMPILER_NOT_AVAILABLE);
        NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
        NAME(CL_OUT_OF_RESOURCES);
        NAME(CL_OUT_OF_HOST_MEMORY);
        NAME(CL_BUILD_PROGRAM_FAILURE);
        NAME(CL_MISALIGNED_SUB_BUFFER_OFFSET);
        NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        NAME(CL_INVALID_VALUE);
        NAME(CL_INVALID_DEVICE);
        NAME(CL_INVALID_CONTEXT);
        NAME(CL_INVALID_COMMAND_QUEUE);
        NAME(CL_INVALID_MEM_OBJECT);
        NAME(CL_INVALID_BUILD_OPTIONS);
        NAME(CL_INVALID_PROGRAM_EXECUTABLE);
        NAME(CL_INVALID_KERNEL_NAME);
        NAME(CL_INVALID_ARG_INDEX);
        NAME(CL_INVALID_ARG_VALUE);
        NAME(CL_INVALID_ARG_SIZE);
        NAME(CL_INVALID_KERNEL_ARGS);
        NAME(CL_INVALID_WORK_DIMENSION);
        NAME(CL_INVALID_WORK_GROUP_SIZE);
        NAME(CL_INVALID_WORK_ITEM_SIZE);
        NAME(CL_INVALID_OPERATION);
        NAME(CL_INVALID_BUFFER_SIZE);
        NAME(CL_INVALID_GLOBAL_WORK_SIZE);
    default:
        return "OpenCL error";
    }
#undef NAME
}

int
api_check(const TspHost *host, cl_int code, const char *what)
{
    if (code == CL_SUCCESS)
        return 0;
    host->fail(host, "%s failed: %s (%d)", what, code_name(code), code);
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
