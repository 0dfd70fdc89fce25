#include "attach/opencl/kernels.h"

#include "attach/opencl/events.h"

enum {
    LONGEST_NAME = 512,
    /* Keys of clSetKernelExecInfo from Intel's unified shared memory, which older headers lack. */
    FIRST_INDIRECT_ACCESS_KEY = 0x4200,
    LAST_INDIRECT_ACCESS_KEY = 0x4202,
    SHARED_POINTERS_KEY = 0x4203
};

static GHashTable *kernels; /* An entry stays until its handle is used again. */
static gint has_shared_memory;

void
parameter_clear(Parameter *parameter)
{
    g_free(parameter->name);
    g_free(parameter->type_name);
    g_free(parameter->value);
}

static void
kernel_clear(void *data)
{
    TrackedKernel *kernel = data;
    for (cl_uint i = 0; i < kernel->count; i++)
        parameter_clear(&kernel->parameters[i]);
    g_free(kernel->parameters);
    g_free(kernel->name);
    program_unref(kernel->program);
}

void
kernel_unref(TrackedKernel *kernel)
{
    g_atomic_rc_box_release_full(kernel, kernel_clear);
}

static void
read_parameter(cl_kernel handle, cl_uint index, Parameter *parameter)
{
    char name[LONGEST_NAME] = "", type[LONGEST_NAME] = "";
    cl_kernel_arg_address_qualifier space = 0;
    cl_kernel_arg_type_qualifier qualifiers = 0;
    if (next.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space,
                                &space, NULL) == CL_SUCCESS) {
        next.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_NAME, sizeof name - 1, name, NULL);
        next.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_TYPE_NAME, sizeof type - 1, type,
                                NULL);
        next.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifiers,
                                &qualifiers, NULL);
        parameter->kind = types_is_handle(type) || (qualifiers & CL_KERNEL_ARG_TYPE_PIPE)
                              ? PARAMETER_HANDLE
                          : space == CL_KERNEL_ARG_ADDRESS_LOCAL   ? PARAMETER_LOCAL
                          : space == CL_KERNEL_ARG_ADDRESS_PRIVATE ? PARAMETER_VALUE
                                                                   : PARAMETER_POINTER;
    }
    parameter->name = *name != '\0' ? g_strdup(name) : g_strdup_printf("arg%u", index);
    parameter->type_name = g_strchomp(g_strndup(type, strcspn(type, "*")));
    parameter->is_const =
        space == CL_KERNEL_ARG_ADDRESS_CONSTANT || (qualifiers & CL_KERNEL_ARG_TYPE_CONST) != 0;
    cl_kernel_arg_access_qualifier access = 0;
    if (parameter_is_image(parameter) &&
        next.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof access,
                                &access, NULL) == CL_SUCCESS)
        parameter->is_const = access == CL_KERNEL_ARG_ACCESS_READ_ONLY;
}

/* The last rule that matches wins. */
void
kernel_apply_types(const TrackedKernel *kernel, cl_uint index)
{
    Parameter *parameter = &kernel->parameters[index];
    g_autofree char *number = g_strdup_printf("%u", index);
    for (guint i = 0; i < settings.types->len; i++) {
        TypeRule *rule = &g_array_index(settings.types, TypeRule, i);
        if ((parameter->kind != PARAMETER_POINTER && parameter->kind != PARAMETER_UNKNOWN) ||
            !g_pattern_match_simple(rule->kernel, kernel->name) ||
            !(g_pattern_match_simple(rule->name, parameter->name) ||
              g_pattern_match_simple(rule->name, parameter->type_name) ||
              g_str_equal(rule->name, number)))
            continue;
        parameter->type = (ElementType){rule->dtype, 1};
        parameter->is_overridden = TRUE;
        g_atomic_int_set(&rule->was_used, TRUE);
    }
}

static void
describe(TrackedKernel *kernel, cl_kernel handle, cl_command_queue queue)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (cl_uint i = 0; i < kernel->count; i++) {
        Parameter *parameter = &kernel->parameters[i];
        read_parameter(handle, i, parameter);
        if (parameter->kind == PARAMETER_POINTER || parameter->kind == PARAMETER_VALUE)
            g_ptr_array_add(names, parameter->type_name);
    }
    cl_context context = NULL;
    cl_device_id device = NULL;
    next.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
    next.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
    /* A callback must not build. */
    if (!settings.times_only && kernel->is_wanted && !events_in_callback())
        program_learn_types(kernel->program, context, device, names);
    for (cl_uint i = 0; i < kernel->count; i++) {
        Parameter *parameter = &kernel->parameters[i];
        parameter->type = types_element(program_type(kernel->program, parameter->type_name));
        kernel_apply_types(kernel, i);
    }
}

/* Takes `program`. */
static TrackedKernel *
adopt(cl_kernel handle, TrackedProgram *program)
{
    TrackedKernel *kernel = g_atomic_rc_box_new0(TrackedKernel);
    size_t size = 0;
    next.clGetKernelInfo(handle, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size);
    kernel->name = g_malloc0(size + 1);
    next.clGetKernelInfo(handle, CL_KERNEL_FUNCTION_NAME, size, kernel->name, NULL);
    next.clGetKernelInfo(handle, CL_KERNEL_NUM_ARGS, sizeof kernel->count, &kernel->count, NULL);
    kernel->parameters = g_new0(Parameter, kernel->count);
    kernel->program = program;
    kernel->is_wanted = settings.ops[0] == NULL;
    for (char **glob = settings.ops; *glob != NULL; glob++)
        kernel->is_wanted |= g_pattern_match_simple(*glob, kernel->name);
    layer_insert(kernels, handle, kernel);
    return kernel;
}

gboolean
kernel_is_known(const void *handle)
{
    g_autoptr(TrackedKernel) kernel = layer_find(kernels, handle);
    return kernel != NULL;
}

/* An extension may have made it. */
static TrackedKernel *
find_or_adopt(cl_kernel handle)
{
    TrackedKernel *kernel = layer_find(kernels, handle);
    cl_program program = NULL;
    if (kernel != NULL || next.clGetKernelInfo(handle, CL_KERNEL_PROGRAM, sizeof program, &program,
                                               NULL) != CL_SUCCESS)
        return kernel;
    return g_atomic_rc_box_acquire(adopt(handle, program_find(program)));
}

TrackedKernel *
kernel_find(cl_kernel handle, cl_command_queue queue)
{
    TrackedKernel *kernel = find_or_adopt(handle);
    if (kernel != NULL && g_once_init_enter(&kernel->is_described)) {
        describe(kernel, handle, queue);
        g_once_init_leave(&kernel->is_described, TRUE);
    }
    return kernel;
}

static void
set_value(Parameter *parameter, size_t size, const void *value, ArgumentApi api)
{
    if (value == NULL)
        g_clear_pointer(&parameter->value, g_free);
    else if (parameter->value == NULL || size != parameter->size)
        parameter->value = g_realloc(parameter->value, MAX(size, 1));
    if (value != NULL)
        memcpy(parameter->value, value, size);
    parameter->size = size;
    parameter->api = api;
}

static cl_kernel
create(cl_program program, const char *name, cl_int *code)
{
    cl_kernel handle = next.clCreateKernel(program, name, code);
    if (handle != NULL)
        adopt(handle, program_find(program));
    return handle;
}

static cl_int
create_all(cl_program program, cl_uint room, cl_kernel *handles, cl_uint *count_out)
{
    cl_uint count = 0;
    count_out = count_out ?: &count;
    cl_int code = next.clCreateKernelsInProgram(program, room, handles, count_out);
    for (cl_uint i = 0; code == CL_SUCCESS && handles != NULL && i < *count_out; i++)
        adopt(handles[i], program_find(program));
    return code;
}

static cl_kernel
clone_kernel(cl_kernel source, cl_int *code)
{
    cl_kernel handle = next.clCloneKernel(source, code);
    g_autoptr(TrackedKernel) original = handle != NULL ? layer_find(kernels, source) : NULL;
    TrackedKernel *copy =
        original != NULL ? adopt(handle, g_atomic_rc_box_acquire(original->program)) : NULL;
    for (cl_uint i = 0; copy != NULL && i < MIN(copy->count, original->count); i++) {
        const Parameter *given = &original->parameters[i];
        set_value(&copy->parameters[i], given->size, given->value, given->api);
    }
    if (copy != NULL)
        copy->unseen = original->unseen;
    return handle;
}

static cl_int
remember_argument(cl_kernel handle, cl_uint index, size_t size, const void *value, ArgumentApi api)
{
    g_autoptr(TrackedKernel) kernel = find_or_adopt(handle);
    if (kernel != NULL && index < kernel->count)
        set_value(&kernel->parameters[index], size, value, api);
    return CL_SUCCESS;
}

static cl_int
set_argument(cl_kernel handle, cl_uint index, size_t size, const void *value)
{
    return next.clSetKernelArg(handle, index, size, value)
               ?: remember_argument(handle, index, size, value, SET_PLAINLY);
}

static cl_int
set_svm_argument(cl_kernel handle, cl_uint index, const void *address)
{
    return next.clSetKernelArgSVMPointer(handle, index, address)
               ?: remember_argument(handle, index, sizeof address, &address, SET_AS_SVM);
}

void
kernel_set_pointer(cl_kernel handle, cl_uint index, const void *address, ArgumentApi api)
{
    remember_argument(handle, index, sizeof address, &address, api);
}

void
kernels_expect_shared_memory(void)
{
    g_atomic_int_set(&has_shared_memory, TRUE);
}

static cl_int
set_exec_info(cl_kernel handle, cl_kernel_exec_info key, size_t size, const void *value)
{
    cl_int code = next.clSetKernelExecInfo(handle, key, size, value);
    g_autoptr(TrackedKernel) kernel = code == CL_SUCCESS && size > 0 ? find_or_adopt(handle) : NULL;
    if (kernel == NULL)
        return code;
    /* SYCL allows this to every kernel, whether or not the program has such memory. */
    gboolean is_permission = key == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM ||
                             (key >= FIRST_INDIRECT_ACCESS_KEY && key <= LAST_INDIRECT_ACCESS_KEY &&
                              g_atomic_int_get(&has_shared_memory));
    if (key == CL_KERNEL_EXEC_INFO_SVM_PTRS || key == SHARED_POINTERS_KEY ||
        (is_permission && *(const cl_bool *)value))
        g_atomic_pointer_set(&kernel->unseen, "follows pointers into shared memory");
    return code;
}

void
kernels_hook(cl_icd_dispatch *hooks)
{
    kernels = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)kernel_unref);
    HOOK(hooks, clCreateKernel, create);
    HOOK(hooks, clCreateKernelsInProgram, create_all);
    HOOK(hooks, clCloneKernel, clone_kernel);
    HOOK(hooks, clSetKernelArg, set_argument);
    HOOK(hooks, clSetKernelArgSVMPointer, set_svm_argument);
    HOOK(hooks, clSetKernelExecInfo, set_exec_info);
}
