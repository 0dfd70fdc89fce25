#include "plugins/backend/opencl/kernel.h"

#include <inttypes.h>

cl_kernel
kernel_create(const TspHost *host, cl_program program, const TspLaunch *launch)
{
    cl_int code = CL_SUCCESS;
    cl_kernel kernel = clCreateKernel(program, launch->entry, &code);
    if (code != CL_INVALID_KERNEL_NAME)
        return api_check(host, code, "clCreateKernel") == 0 ? kernel : NULL;

    size_t size = 0;
    clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &size);
    g_autofree char *joined = g_malloc0(size + 1);
    clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, size, joined, NULL);
    g_autoptr(GString) names = g_string_new(*joined != '\0' ? joined : "none");
    g_string_replace(names, ";", ", ", 0);
    host->fail(host, "%s has no kernel '%s'; it has %s", launch->file, launch->entry, names->str);
    return NULL;
}

static int
check_work_group(const TspHost *host, cl_kernel kernel, cl_device_id device,
                 const TspLaunch *launch)
{
    size_t largest = 0, required[3] = {0};
    clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof largest, &largest,
                             NULL);
    clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required,
                             required, NULL);
    /* From OpenCL C 2.0 on, the last group may be smaller, if the device agrees. */
    gboolean uniform = strstr(launch->options, "-cl-std=CL2") == NULL &&
                       strstr(launch->options, "-cl-std=CL3") == NULL;
    double items = 1;
    for (int32_t dim = 0; dim < 3; dim++) {
        uint64_t local = dim < launch->grid_ndim ? launch->local[dim] : 1;
        if (required[0] != 0 && local != required[dim])
            return host->fail(host, "%s requires local: [%zu, %zu, %zu]", launch->entry,
                              required[0], required[1], required[2]);
        if (uniform && local != 0 && launch->global[dim] % local != 0)
            return host->fail(host,
                              "the local size %" PRIu64 " does not divide the global size %" PRIu64,
                              local, launch->global[dim]);
        items *= (double)local;
    }
    if (largest != 0 && items > (double)largest)
        return host->fail(host,
                          "a work-group of %.0f items is more than the %zu that the device allows",
                          items, largest);
    return 0;
}

int
kernel_check_geometry(const TspHost *host, cl_kernel kernel, cl_device_id device,
                      const TspLaunch *launch)
{
    if (launch->grid_ndim == 0)
        return host->fail(host, "an OpenCL launch needs 'global'");

    size_t offsets = tsp_value_get(&launch->settings, "offset")->count;
    if (offsets != 0 && offsets != (size_t)launch->grid_ndim)
        return host->fail(host, "offset has %zu numbers, but global has %d", offsets,
                          launch->grid_ndim);

    cl_ulong needed = 0;
    clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof needed, &needed,
                             NULL);
    for (size_t i = 0; i < launch->arg_count; i++)
        needed += launch->args[i]->kind == TSP_ARG_LOCAL ? launch->args[i]->bytes : 0;
    uint64_t available = api_device_number(device, CL_DEVICE_LOCAL_MEM_SIZE);
    if (needed > available)
        return host->fail(host,
                          "it needs %" PRIu64 " bytes of local memory, and the device has %" PRIu64,
                          (uint64_t)needed, available);
    return check_work_group(host, kernel, device, launch);
}
