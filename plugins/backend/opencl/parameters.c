#include "plugins/backend/opencl/parameters.h"

#include "lib/opencl/types.h"
#include "plugins/backend/opencl/build.h"

enum {
    LONGEST_NAME = 512
};

struct Parameters {
    const TspHost *host;
    cl_context context;
    cl_device_id device;
    GHashTable *typedefs; /* Type numbers, by file, options and name. */
    GArray *list;
    GStringChunk *names;
};

Parameters *
parameters_new(const TspHost *host, cl_context context, cl_device_id device)
{
    Parameters *parameters = g_new(Parameters, 1);
    *parameters = (Parameters){host,
                               context,
                               device,
                               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                               g_array_new(FALSE, TRUE, sizeof(TspParameter)),
                               g_string_chunk_new(256)};
    return parameters;
}

void
parameters_free(Parameters *parameters)
{
    g_hash_table_unref(parameters->typedefs);
    g_array_unref(parameters->list);
    g_string_chunk_free(parameters->names);
    g_free(parameters);
}

static size_t
type_number(Parameters *parameters, const TspLaunch *launch, const char *type_name)
{
    g_autofree char *name = g_strndup(type_name, strcspn(type_name, "*"));
    size_t builtin = 0;
    if (types_is_builtin(name, &builtin))
        return builtin;

    g_autofree char *key = g_strjoin("\n", launch->file, launch->options, name, NULL);
    void *number = NULL;
    if (!g_hash_table_lookup_extended(parameters->typedefs, key, NULL, &number)) {
        number = GSIZE_TO_POINTER(build_resolve_type(parameters->host, parameters->context,
                                                     parameters->device, launch, name));
        g_hash_table_insert(parameters->typedefs, g_steal_pointer(&key), number);
    }
    return GPOINTER_TO_SIZE(number);
}

static void
classify(Parameters *parameters, const TspLaunch *launch, cl_kernel_arg_address_qualifier space,
         TspParameter *parameter)
{
    const char *name = parameter->type_name;
    if (types_is_handle(name)) {
        parameter->kind = TSP_PARAMETER_UNSUPPORTED;
        return;
    }
    parameter->kind = space == CL_KERNEL_ARG_ADDRESS_LOCAL     ? TSP_PARAMETER_LOCAL
                      : space == CL_KERNEL_ARG_ADDRESS_PRIVATE ? TSP_PARAMETER_SCALAR
                                                               : TSP_PARAMETER_POINTER;
    ElementType type = types_element(
        parameter->kind != TSP_PARAMETER_LOCAL ? type_number(parameters, launch, name) : 0);
    parameter->dtype = type.dtype;
    if (parameter->kind != TSP_PARAMETER_SCALAR || type.width == 1)
        return;

    /* A vector or a struct is passed as a tensor's bytes, or as a scalar of its size. */
    if (type.width == 2 && (type.dtype == TSP_F32 || type.dtype == TSP_F64))
        parameter->dtype = type.dtype == TSP_F32 ? TSP_C64 : TSP_C128;
    else
        parameter->kind = type.width > 0 ? TSP_PARAMETER_POINTER : TSP_PARAMETER_UNKNOWN;
}

void
parameters_read(Parameters *parameters, cl_kernel kernel, const TspLaunch *launch,
                TspKernel *compiled)
{
    cl_uint count = 0;
    compiled->has_signature =
        clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL) == CL_SUCCESS;
    compiled->parameter_count = count;
    compiled->parameters = (TspParameter *)(void *)g_array_set_size(parameters->list, count)->data;

    for (cl_uint i = 0; i < count; i++) {
        TspParameter *parameter = &g_array_index(parameters->list, TspParameter, i);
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

        parameter->read_only =
            space == CL_KERNEL_ARG_ADDRESS_CONSTANT || (qualifiers & CL_KERNEL_ARG_TYPE_CONST);
        parameter->name = g_string_chunk_insert(parameters->names, name);
        parameter->type_name = g_string_chunk_insert(parameters->names, type_name);
        classify(parameters, launch, space, parameter);
    }
}
