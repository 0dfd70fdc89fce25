#include "plugins/backend/opencl/kernel.h"

#include <inttypes.h>

enum {
    LONGEST_NAME = 512
};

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

/* "float4*" is TSP_F32 with a width of 4. A typedef's name is not resolved, and gives TSP_OPAQUE.
 */
static TspDtype
parse_type(const char *type_name, long *width)
{
    static const struct {
        const char *name;
        TspDtype dtype;
    } types[] = {{"char", TSP_I8},  {"uchar", TSP_U8},  {"short", TSP_I16}, {"ushort", TSP_U16},
                 {"int", TSP_I32},  {"uint", TSP_U32},  {"long", TSP_I64},  {"ulong", TSP_U64},
                 {"half", TSP_F16}, {"float", TSP_F32}, {"double", TSP_F64}};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (!g_str_has_prefix(type_name, types[i].name))
            continue;
        const char *digits = type_name + strlen(types[i].name);
        char *rest = NULL;
        *width = strtol(digits, &rest, 10);
        gboolean is_vector = (*width >= 2 && *width <= 4) || *width == 8 || *width == 16;
        if ((rest == digits || is_vector) && (*rest == '\0' || g_str_equal(rest, "*")))
            return types[i].dtype;
    }
    *width = 0;
    return TSP_OPAQUE;
}

static void
classify(TspParameter *parameter, const char *type_name, cl_kernel_arg_address_qualifier space)
{
    long width = 0;
    parameter->dtype = parse_type(type_name, &width);
    if (g_str_has_prefix(type_name, "image1d") || g_str_has_prefix(type_name, "image2d") ||
        g_str_has_prefix(type_name, "image3d") || g_str_equal(type_name, "sampler_t"))
        parameter->kind = TSP_PARAMETER_UNSUPPORTED;
    else if (space == CL_KERNEL_ARG_ADDRESS_LOCAL)
        parameter->kind = TSP_PARAMETER_LOCAL;
    else if (space != CL_KERNEL_ARG_ADDRESS_PRIVATE)
        parameter->kind = TSP_PARAMETER_POINTER;
    else
        parameter->kind = TSP_PARAMETER_SCALAR;

    if (parameter->kind != TSP_PARAMETER_SCALAR || width == 0)
        return;
    if (width == 2 && (parameter->dtype == TSP_F32 || parameter->dtype == TSP_F64))
        parameter->dtype = parameter->dtype == TSP_F32 ? TSP_C64 : TSP_C128;
    else
        parameter->kind = TSP_PARAMETER_UNSUPPORTED;
}

void
kernel_read_parameters(cl_kernel kernel, GArray *parameters, GStringChunk *names)
{
    cl_uint count = 0;
    clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    g_array_set_size(parameters, count);
    for (cl_uint i = 0; i < count; i++) {
        TspParameter *parameter = &g_array_index(parameters, TspParameter, i);
        *parameter = (TspParameter){0};
        char name[LONGEST_NAME] = "", type_name[LONGEST_NAME] = "";
        cl_kernel_arg_address_qualifier space = 0;
        cl_kernel_arg_type_qualifier qualifiers = 0;
        if (clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space,
                               NULL) != CL_SUCCESS)
            continue;
        clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_NAME, sizeof name - 1, name, NULL);
        clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_TYPE_NAME, sizeof type_name - 1, type_name,
                           NULL);
        clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifiers, &qualifiers,
                           NULL);

        classify(parameter, type_name, space);
        parameter->read_only =
            space == CL_KERNEL_ARG_ADDRESS_CONSTANT || (qualifiers & CL_KERNEL_ARG_TYPE_CONST);
        parameter->name = g_string_chunk_insert(names, name);
        parameter->type_name = g_string_chunk_insert(names, type_name);
    }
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
