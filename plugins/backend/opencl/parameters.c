#include "plugins/backend/opencl/parameters.h"

#include "plugins/backend/opencl/build.h"

enum {
    LONGEST_NAME = 512
};

static const struct {
    const char *name;
    TspDtype dtype;
    const char *extension; /* That it needs. */
} elements[] = {
    {"char", TSP_I8},
    {"uchar", TSP_U8},
    {"short", TSP_I16},
    {"ushort", TSP_U16},
    {"int", TSP_I32},
    {"uint", TSP_U32},
    {"long", TSP_I64},
    {"ulong", TSP_U64},
    {"float", TSP_F32},
    {"half", TSP_F16, "cl_khr_fp16"},
    {"double", TSP_F64, "cl_khr_fp64"},
};
static const char *const widths[] = {"", "2", "3", "4", "8", "16"};

/* A built-in type has a number: 1 + element * WIDTHS + width. 0 is any other type. */
enum {
    WIDTHS = G_N_ELEMENTS(widths),
    TYPES = G_N_ELEMENTS(elements) * WIDTHS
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

/* Drivers report a typedef's name and not what it stands for, so the compiler is asked. */
static size_t
ask_compiler(const Parameters *parameters, const TspLaunch *launch, const char *name)
{
    g_autoptr(GString) sum = g_string_new("0\n");
    for (size_t type = 0; type < TYPES; type++) {
        const char *extension = elements[type / WIDTHS].extension;
        /* A lone half always exists, as a type to load and store. */
        gboolean is_optional =
            extension != NULL && (elements[type / WIDTHS].dtype != TSP_F16 || type % WIDTHS != 0);
        if (is_optional)
            g_string_append_printf(sum, "#ifdef %s\n", extension);
        g_string_append_printf(sum, "+ %zu * __builtin_types_compatible_p(%s, %s%s)\n%s", type + 1,
                               name, elements[type / WIDTHS].name, widths[type % WIDTHS],
                               is_optional ? "#endif\n" : "");
    }
    size_t number = 0;
    gboolean known = build_evaluate(parameters->host, parameters->context, parameters->device,
                                    launch, sum->str, &number);
    return known && number <= TYPES ? number : 0;
}

static size_t
type_number(Parameters *parameters, const TspLaunch *launch, const char *type_name)
{
    g_autofree char *name = g_strndup(type_name, strcspn(type_name, "*"));
    for (size_t type = 0; type < TYPES; type++) {
        const char *element = elements[type / WIDTHS].name;
        if (g_str_has_prefix(name, element) &&
            g_str_equal(name + strlen(element), widths[type % WIDTHS]))
            return type + 1;
    }
    if (*name == '\0' || g_str_equal(name, "void"))
        return 0;

    g_autofree char *key = g_strjoin("\n", launch->file, launch->options, name, NULL);
    void *number = NULL;
    if (!g_hash_table_lookup_extended(parameters->typedefs, key, NULL, &number)) {
        number = GSIZE_TO_POINTER(ask_compiler(parameters, launch, name));
        g_hash_table_insert(parameters->typedefs, g_steal_pointer(&key), number);
    }
    return GPOINTER_TO_SIZE(number);
}

static void
classify(Parameters *parameters, const TspLaunch *launch, cl_kernel_arg_address_qualifier space,
         TspParameter *parameter)
{
    const char *name = parameter->type_name;
    if (g_pattern_match_simple("image?d*_t", name) || g_str_equal(name, "sampler_t")) {
        parameter->kind = TSP_PARAMETER_UNSUPPORTED;
        return;
    }
    parameter->kind = space == CL_KERNEL_ARG_ADDRESS_LOCAL     ? TSP_PARAMETER_LOCAL
                      : space == CL_KERNEL_ARG_ADDRESS_PRIVATE ? TSP_PARAMETER_SCALAR
                                                               : TSP_PARAMETER_POINTER;
    size_t type =
        parameter->kind != TSP_PARAMETER_LOCAL ? type_number(parameters, launch, name) : 0;
    if (type-- == 0)
        return;
    parameter->dtype = elements[type / WIDTHS].dtype;
    if (parameter->kind == TSP_PARAMETER_POINTER || type % WIDTHS == 0)
        return;

    /* Of vectors, a pipeline can pass only the pairs that stand for complex numbers. */
    if (type % WIDTHS == 1 && (parameter->dtype == TSP_F32 || parameter->dtype == TSP_F64))
        parameter->dtype = parameter->dtype == TSP_F32 ? TSP_C64 : TSP_C128;
    else
        parameter->kind = TSP_PARAMETER_UNSUPPORTED;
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
