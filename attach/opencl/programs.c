#include "attach/opencl/programs.h"

#include "lib/kernels/sources.h"
#include "lib/opencl/types.h"

#define ARGUMENT_INFO " -cl-kernel-arg-info"

typedef void(CL_CALLBACK *BuildCallback)(cl_program, void *);

static GHashTable *programs; /* An entry stays until its handle is used again. */
static GHashTable *origins;  /* The programs whose binaries were fetched, by those. */
static GHashTable *emitted;  /* Names of artifacts. */
static GHashTable *typedefs; /* Type numbers, by file, options and name. */

static char *
intern(const char *text)
{
    return text != NULL ? g_ref_string_new_intern(text) : NULL;
}

static TrackedProgram *
program_new(const char *source, const char *options, const char *given_options, const char *file,
            gboolean is_compiled)
{
    TrackedProgram program = {intern(source), intern(options ?: ""), intern(given_options),
                              intern(file), is_compiled};
    return g_atomic_rc_box_dup(sizeof program, &program);
}

static void
program_clear(void *data)
{
    TrackedProgram *program = data;
    g_clear_pointer(&program->source, g_ref_string_release);
    g_clear_pointer(&program->options, g_ref_string_release);
    g_clear_pointer(&program->given_options, g_ref_string_release);
    g_clear_pointer(&program->file, g_ref_string_release);
}

void
program_unref(TrackedProgram *program)
{
    g_atomic_rc_box_release_full(program, program_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TrackedProgram, program_unref)

static TrackedProgram *
look_up(GHashTable *table, const void *key)
{
    return layer_find(table, key) ?: program_new(NULL, NULL, NULL, NULL, FALSE);
}

TrackedProgram *
program_find(cl_program handle)
{
    return look_up(programs, handle);
}

/* Takes `program`. */
static cl_program
remember(cl_program handle, TrackedProgram *program)
{
    layer_insert(programs, handle, program);
    return handle;
}

static cl_program
remember_compiled(cl_program handle, const TrackedProgram *origin)
{
    return remember(handle, program_new(origin->source, origin->options, NULL, origin->file, TRUE));
}

static cl_program
create_with_source(cl_context context, cl_uint count, const char **texts, const size_t *lengths,
                   cl_int *code)
{
    cl_program handle = next.clCreateProgramWithSource(context, count, texts, lengths, code);
    g_autoptr(GString) source = g_string_new(NULL);
    for (cl_uint i = 0; handle != NULL && i < count; i++) {
        size_t longest = lengths != NULL && lengths[i] != 0 ? lengths[i] : G_MAXSSIZE;
        g_string_append_len(source, texts[i], (gssize)strnlen(texts[i], longest));
    }
    return handle != NULL ? remember(handle, program_new(source->str, NULL, NULL, NULL, FALSE))
                          : NULL;
}

static cl_program
create_with_binary(cl_context context, cl_uint count, const cl_device_id *devices,
                   const size_t *sizes, const unsigned char **binaries, cl_int *statuses,
                   cl_int *code)
{
    cl_program handle =
        next.clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses, code);
    if (handle == NULL)
        return NULL;
    g_autofree char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA1, binaries[0], sizes[0]);
    g_autoptr(TrackedProgram) origin = look_up(origins, digest);
    return remember_compiled(handle, origin);
}

static cl_program
create_with_il(cl_context context, const void *il, size_t size, cl_int *code)
{
    cl_program handle = next.clCreateProgramWithIL(context, il, size, code);
    return handle != NULL ? remember_compiled(handle, &(TrackedProgram){0}) : NULL;
}

static cl_program
create_built_in(cl_context context, cl_uint count, const cl_device_id *devices, const char *names,
                cl_int *code)
{
    cl_program handle =
        next.clCreateProgramWithBuiltInKernels(context, count, devices, names, code);
    return handle != NULL ? remember_compiled(handle, &(TrackedProgram){0}) : NULL;
}

/* Libraries keep a binary, and make their next program from it. */
static cl_int
get_info(cl_program handle, cl_program_info key, size_t size, void *value, size_t *size_out)
{
    cl_int code = next.clGetProgramInfo(handle, key, size, value, size_out);
    if (code != CL_SUCCESS || key != CL_PROGRAM_BINARIES || value == NULL)
        return code;
    const unsigned char **binaries = value;
    size_t count = size / sizeof *binaries;
    g_autofree size_t *sizes = g_new0(size_t, count);
    next.clGetProgramInfo(handle, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes, NULL);
    for (size_t i = 0; i < count; i++) {
        if (sizes[i] == 0 || binaries[i] == NULL)
            continue;
        char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA1, binaries[i], sizes[i]);
        layer_insert(origins, digest, program_find(handle));
    }
    return code;
}

static int
emit_artifact(G_GNUC_UNUSED void *unused, const TspArtifact *artifact)
{
    tsp_emit(&(TspEvent){TSP_EVENT_ARTIFACT, .artifact = artifact});
    return 0;
}

/* Returns the artifact's name. */
static char *
emit_source(const char *source, const char *options)
{
    g_autoptr(Sources) sources = sources_collect(source, strlen(source), NULL, options, NULL);
    char *file = sources_name(sources);
    layer_lock();
    gboolean is_new = g_hash_table_add(emitted, g_strdup(file));
    layer_unlock();
    if (is_new)
        sources_emit(sources, file, emit_artifact, NULL);
    return file;
}

/* Before the driver's call, whose callback may make kernels. */
static TspOp *
begin_build(cl_program handle, const char *type, const char *options)
{
    g_autoptr(TrackedProgram) old = program_find(handle);
    g_autofree char *file = old->source != NULL && !old->is_compiled
                                ? emit_source(old->source, options ?: "")
                                : g_strdup(old->file);
    remember(handle, program_new(old->source, old->is_compiled ? old->options : options,
                                 options ?: "", file, old->is_compiled));
    const TspValue attributes[] = {TSP_TEXT("options", options ?: ""), TSP_TEXT("source", file)};
    TspOp op = {
        .name = "build", .type = type, .attributes = TSP_MAP(NULL, attributes, 1 + (file != NULL))};
    return tsp_op_begin_with(&op);
}

static cl_int
end_build(TspOp *op, cl_int code)
{
    if (code != CL_SUCCESS)
        tsp_op_attribute(op, &(TspValue)TSP_INT("error", code));
    tsp_op_end(op);
    return code;
}

static cl_int
build(cl_program handle, cl_uint count, const cl_device_id *devices, const char *options,
      BuildCallback notify, void *data)
{
    TspOp *op = begin_build(handle, "clBuildProgram", options);
    g_autofree char *more = g_strconcat(options ?: "", ARGUMENT_INFO, NULL);
    cl_int code = next.clBuildProgram(handle, count, devices, more, notify, data);
    if (code == CL_INVALID_BUILD_OPTIONS && notify == NULL)
        code = next.clBuildProgram(handle, count, devices, options, NULL, data);
    return end_build(op, code);
}

static cl_int
compile(cl_program handle, cl_uint count, const cl_device_id *devices, const char *options,
        cl_uint header_count, const cl_program *headers, const char **names, BuildCallback notify,
        void *data)
{
    TspOp *op = begin_build(handle, "clCompileProgram", options);
    g_autofree char *more = g_strconcat(options ?: "", ARGUMENT_INFO, NULL);
    cl_int code = next.clCompileProgram(handle, count, devices, more, header_count, headers, names,
                                        notify, data);
    /* Its source is not all that a replay would need. */
    if (header_count > 0)
        remember(handle, program_new(NULL, NULL, options ?: "", NULL, TRUE));
    return end_build(op, code);
}

static cl_program
link_parts(cl_context context, cl_uint count, const cl_device_id *devices, const char *options,
           cl_uint part_count, const cl_program *parts, BuildCallback notify, void *data,
           cl_int *code)
{
    TspOp *op = tsp_op_begin_with(&(TspOp){.name = "build", .type = "clLinkProgram"});
    /* PoCL wants it here too. It is no standard option of the linker, so others may refuse it. */
    g_autofree char *more = g_strconcat(options ?: "", ARGUMENT_INFO, NULL);
    cl_int outcome = CL_INVALID_LINKER_OPTIONS;
    cl_program handle = notify == NULL ? next.clLinkProgram(context, count, devices, more,
                                                            part_count, parts, NULL, data, &outcome)
                                       : NULL;
    if (outcome != CL_SUCCESS) {
        g_clear_pointer(&handle, next.clReleaseProgram);
        handle = next.clLinkProgram(context, count, devices, options, part_count, parts, notify,
                                    data, &outcome);
    }
    if (code != NULL)
        *code = outcome;
    tsp_op_end(op);
    g_autoptr(TrackedProgram) origin =
        program_find(handle != NULL && part_count == 1 ? parts[0] : NULL);
    return handle != NULL ? remember(handle, program_new(origin->source, origin->options,
                                                         options ?: "", origin->file, TRUE))
                          : NULL;
}

static cl_int
get_build_info(cl_program handle, cl_device_id device, cl_program_build_info key, size_t size,
               void *value, size_t *size_out)
{
    g_autoptr(TrackedProgram) program = program_find(handle);
    if (key != CL_PROGRAM_BUILD_OPTIONS || program->given_options == NULL)
        return next.clGetProgramBuildInfo(handle, device, key, size, value, size_out);
    size_t needed = strlen(program->given_options) + 1;
    if (value != NULL && size < needed)
        return CL_INVALID_VALUE;
    if (value != NULL)
        memcpy(value, program->given_options, needed);
    if (size_out != NULL)
        *size_out = needed;
    return CL_SUCCESS;
}

static char *
typedef_key(const TrackedProgram *program, const char *name)
{
    return g_strjoin("\n", program->file ?: "", program->options, name, NULL);
}

static gboolean
find_type(const TrackedProgram *program, const char *name, size_t *number)
{
    if (types_is_builtin(name, number))
        return TRUE;
    g_autofree char *key = typedef_key(program, name);
    void *value = NULL;
    layer_lock();
    gboolean is_known = g_hash_table_lookup_extended(typedefs, key, NULL, &value);
    layer_unlock();
    *number = GPOINTER_TO_SIZE(value);
    return is_known;
}

size_t
program_type(const TrackedProgram *program, const char *name)
{
    size_t number = 0;
    find_type(program, name, &number);
    return number;
}

static size_t
read_probe(cl_program probes, cl_device_id device, guint index)
{
    g_autofree char *name = g_strdup_printf("tenspect_probe%u", index);
    cl_kernel kernel = probes != NULL ? next.clCreateKernel(probes, name, NULL) : NULL;
    size_t sizes[3] = {0};
    if (kernel != NULL)
        next.clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                      sizeof sizes, sizes, NULL);
    g_clear_pointer(&kernel, next.clReleaseKernel);
    return MAX(sizes[0], 1) - 1;
}

void
program_learn_types(const TrackedProgram *program, cl_context context, cl_device_id device,
                    const GPtrArray *names)
{
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    for (guint i = 0; program->source != NULL && i < names->len; i++) {
        if (!find_type(program, names->pdata[i], &(size_t){0}) &&
            !g_ptr_array_find_with_equal_func(unknown, names->pdata[i], g_str_equal, NULL))
            g_ptr_array_add(unknown, names->pdata[i]);
    }
    if (unknown->len == 0)
        return;
    g_autoptr(GString) text = g_string_new(program->source);
    for (guint i = 0; i < unknown->len; i++) {
        g_autofree char *kernel = g_strdup_printf("tenspect_probe%u", i);
        types_append_probe(text, kernel, unknown->pdata[i]);
    }
    g_autofree char *options = g_strconcat(program->options, " -w", NULL);
    cl_program probes =
        next.clCreateProgramWithSource(context, 1, (const char **)&text->str, NULL, NULL);
    if (probes != NULL &&
        next.clBuildProgram(probes, 1, &device, options, NULL, NULL) != CL_SUCCESS)
        g_clear_pointer(&probes, next.clReleaseProgram);
    for (guint i = 0; i < unknown->len; i++) {
        size_t number = read_probe(probes, device, i);
        layer_insert(typedefs, typedef_key(program, unknown->pdata[i]), GSIZE_TO_POINTER(number));
    }
    g_clear_pointer(&probes, next.clReleaseProgram);
}

void
programs_hook(cl_icd_dispatch *hooks)
{
    programs = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)program_unref);
    origins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)program_unref);
    emitted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    typedefs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    HOOK(hooks, clCreateProgramWithSource, create_with_source);
    HOOK(hooks, clCreateProgramWithBinary, create_with_binary);
    HOOK(hooks, clCreateProgramWithIL, create_with_il);
    HOOK(hooks, clCreateProgramWithBuiltInKernels, create_built_in);
    HOOK(hooks, clGetProgramInfo, get_info);
    HOOK(hooks, clBuildProgram, build);
    HOOK(hooks, clCompileProgram, compile);
    HOOK(hooks, clLinkProgram, link_parts);
    HOOK(hooks, clGetProgramBuildInfo, get_build_info);
}
