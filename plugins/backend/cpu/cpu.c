/* Runs ordinary C functions as kernels. */
#include "plugins/backend/cpu/build.h"
#include "plugins/backend/cpu/prototype.h"
#include "plugins/common/artifact.h"
#include "plugins/common/clock.h"

#include <dlfcn.h>
#include <errno.h>
#include <ffi.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Unmapped space beyond each guard band: an access that jumps the band crashes, and harms nothing.
 */
enum {
    MOAT_BYTES = 256 << 20
};

typedef struct {
    char *mapping;
    uint64_t guard, bytes;
} Buffer;

typedef struct {
    void (*function)(void);
    ffi_cif call;
    ffi_type *types[];
} Kernel;

typedef struct {
    GHashTable *libraries; /* Paths, by source file and options. */
    GPtrArray *kernels, *buffers;
    Prototype *prototype;
    Kernel *pending;
    const TspLaunch *launch;
} Cpu;

static char *
processor_name(void)
{
    g_autofree char *info = NULL;
    const char *line =
        g_file_get_contents("/proc/cpuinfo", &info, NULL, NULL) ? strstr(info, "model name") : NULL;
    const char *name = line != NULL ? strstr(line, ": ") : NULL;
    struct utsname system = {0};
    uname(&system);
    return name != NULL ? g_strndup(name + 2, strcspn(name + 2, "\n")) : g_strdup(system.machine);
}

static int
cpu_devices(const TspHost *host)
{
    g_autofree char *name = processor_name();
    const TspValue properties[] = {
        TSP_TEXT("type", "cpu"),
        TSP_INT("compute_units", g_get_num_processors()),
        TSP_INT("memory_bytes", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
    };
    TspDevice device = {.name = name,
                        .properties = TSP_MAP(NULL, properties, G_N_ELEMENTS(properties))};
    return host->emit(host, &(TspEvent){.type = TSP_EVENT_DEVICE, .device = &device});
}

static uint64_t
guarded_size(const Buffer *buffer)
{
    return buffer->bytes + 2 * buffer->guard;
}

static void
buffer_free(Buffer *buffer)
{
    munmap(buffer->mapping, guarded_size(buffer) + 2 * MOAT_BYTES);
    g_free(buffer);
}

static int
cpu_open(const TspHost *host, void *state)
{
    Cpu *cpu = state;
    cpu->libraries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    cpu->kernels = g_ptr_array_new_with_free_func(g_free);
    cpu->buffers = g_ptr_array_new_with_free_func((GDestroyNotify)buffer_free);
    return cpu_devices(host);
}

static void
cpu_close(G_GNUC_UNUSED const TspHost *host, void *state)
{
    Cpu *cpu = state;
    g_hash_table_unref(cpu->libraries);
    g_ptr_array_unref(cpu->kernels);
    g_ptr_array_unref(cpu->buffers);
    g_clear_pointer(&cpu->prototype, prototype_free);
}

static const char *
find_library(const TspHost *host, Cpu *cpu, const TspLaunch *launch)
{
    g_autofree char *key = g_strconcat(launch->file, "\n", launch->options, NULL);
    char *library = g_hash_table_lookup(cpu->libraries, key);
    if (library != NULL || (library = build_library(host, launch->file, launch->options)) == NULL)
        return library;
    g_hash_table_insert(cpu->libraries, g_steal_pointer(&key), library);
    if (artifact_emit_file(host, launch->file, "", "source", launch->file) < 0 ||
        artifact_emit_file(host, launch->file, ".so", "binary", library) < 0)
        return NULL;
    return library;
}

static ffi_type *
scalar_type(TspDtype dtype)
{
    switch (dtype) {
    case TSP_I8:
        return &ffi_type_sint8;
    case TSP_I16:
        return &ffi_type_sint16;
    case TSP_I32:
        return &ffi_type_sint32;
    case TSP_I64:
        return &ffi_type_sint64;
    case TSP_U16:
        return &ffi_type_uint16;
    case TSP_U32:
        return &ffi_type_uint32;
    case TSP_U64:
        return &ffi_type_uint64;
    case TSP_F16: /* libffi has no such type, but it travels in the low half of a float's register.
                   */
    case TSP_BF16:
    case TSP_F32:
        return &ffi_type_float;
    case TSP_F64:
        return &ffi_type_double;
    case TSP_C64:
        return &ffi_type_complex_float;
    case TSP_C128:
        return &ffi_type_complex_double;
    default:
        return &ffi_type_uint8;
    }
}

/* A scalar goes as the parameter's type, which may be an integer that holds an f16's bits. */
static gboolean
describe_call(Kernel *kernel, const TspLaunch *launch, const GArray *parameters)
{
    guint count = 0;
    for (size_t i = 0; i < launch->arg_count; i++) {
        const TspArg *arg = launch->args[i];
        if (arg->kind == TSP_ARG_LOCAL)
            continue;
        TspDtype dtype = count < parameters->len
                             ? g_array_index(parameters, TspParameter, count).dtype
                             : arg->dtype;
        kernel->types[count++] =
            arg->kind == TSP_ARG_SCALAR ? scalar_type(dtype) : &ffi_type_pointer;
    }
    return ffi_prep_cif(&kernel->call, FFI_DEFAULT_ABI, count, &ffi_type_void, kernel->types) ==
           FFI_OK;
}

/* dlsym also searches what the library depends on, where "tanh" would find libm's. */
static void *
find_function(void *library, const char *path, const char *name)
{
    void *function = dlsym(library, name);
    Dl_info info;
    return function != NULL && dladdr(function, &info) && g_str_equal(info.dli_fname, path)
               ? function
               : NULL;
}

static int
cpu_compile(const TspHost *host, void *state, const TspLaunch *launch, TspKernel *compiled)
{
    Cpu *cpu = state;
    if (!g_str_has_suffix(launch->file, ".c"))
        return host->fail(host,
                          "%s is not a .c file; give each backend its own, as in "
                          "kernel: {opencl: a.cl, cpu: a.c}",
                          launch->file);
    const char *path = find_library(host, cpu, launch);
    if (path == NULL)
        return -1;
    /* Never closed: the process ends with the program, and a debugger needs the symbols till then.
     */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL)
        return host->fail(host, "%s", dlerror());

    g_clear_pointer(&cpu->prototype, prototype_free);
    const Prototype *prototype = cpu->prototype = prototype_read(path, launch->entry);
    void *function = find_function(library, path, launch->entry);
    if (function == NULL)
        return host->fail(host, "%s has no function '%s', or it is static%s%s", launch->file,
                          launch->entry, prototype->functions->len > 0 ? "; it has " : "",
                          prototype->functions->str);
    if (prototype->returns_struct)
        return host->fail(host, "%s returns a struct, which a kernel cannot", launch->entry);

    Kernel *kernel = g_malloc0(sizeof *kernel + launch->arg_count * sizeof(ffi_type *));
    g_ptr_array_add(cpu->kernels, kernel);
    kernel->function = FFI_FN(function);
    if (!describe_call(kernel, launch, prototype->parameters))
        return host->fail(host, "libffi cannot call %s with these arguments", launch->entry);
    *compiled = (TspKernel){.handle = kernel,
                            .has_signature = prototype->found,
                            .parameter_count = prototype->parameters->len,
                            .parameters = (const TspParameter *)(void *)prototype->parameters->data,
                            .omits_local = TRUE};
    return 0;
}

static int
cpu_allocate(const TspHost *host, void *state, uint64_t bytes, uint64_t guard, void **handle)
{
    Buffer buffer = {.guard = guard, .bytes = bytes};
    buffer.mapping = mmap(NULL, guarded_size(&buffer) + 2 * MOAT_BYTES, PROT_NONE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer.mapping != MAP_FAILED)
        g_ptr_array_add(((Cpu *)state)->buffers, *handle = g_memdup2(&buffer, sizeof buffer));
    if (buffer.mapping == MAP_FAILED ||
        mprotect(buffer.mapping + MOAT_BYTES, guarded_size(&buffer), PROT_READ | PROT_WRITE) != 0)
        return host->fail(host, "cannot allocate %" PRIu64 " bytes: %s", bytes, g_strerror(errno));
    return 0;
}

static int
cpu_upload(G_GNUC_UNUSED const TspHost *host, G_GNUC_UNUSED void *state, void *handle,
           const void *from)
{
    const Buffer *buffer = handle;
    memcpy(buffer->mapping + MOAT_BYTES, from, guarded_size(buffer));
    return 0;
}

static int
cpu_download(G_GNUC_UNUSED const TspHost *host, G_GNUC_UNUSED void *state, void *handle, void *to)
{
    const Buffer *buffer = handle;
    memcpy(to, buffer->mapping + MOAT_BYTES, guarded_size(buffer));
    return 0;
}

static int
cpu_launch(G_GNUC_UNUSED const TspHost *host, void *state, void *kernel, const TspLaunch *launch)
{
    Cpu *cpu = state;
    cpu->pending = kernel;
    cpu->launch = launch;
    return 0;
}

static int
cpu_wait(G_GNUC_UNUSED const TspHost *host, void *state, int64_t *begin, int64_t *end)
{
    Cpu *cpu = state;
    const TspLaunch *launch = cpu->launch;
    g_autofree void **pointers = g_new(void *, launch->arg_count);
    g_autofree void **values = g_new(void *, launch->arg_count);
    for (size_t i = 0, count = 0; i < launch->arg_count; i++) {
        const TspArg *arg = launch->args[i];
        const Buffer *buffer = arg->buffer;
        if (buffer != NULL)
            pointers[i] = buffer->mapping + MOAT_BYTES + buffer->guard;
        if (arg->kind != TSP_ARG_LOCAL)
            values[count++] = buffer != NULL ? (void *)&pointers[i] : (void *)arg->scalar;
    }
    *begin = clock_nanoseconds();
    ffi_call(&cpu->pending->call, cpu->pending->function, NULL, values);
    *end = clock_nanoseconds();
    return 0;
}

static const TspOption options[] = {
    {.name = "compiler", .help = "the C compiler's command; by default $CC, or else cc"},
    {0},
};

TSP_BACKEND(.name = "cpu", .summary = "runs C functions on this machine's processor",
            .options = options, .state_size = sizeof(Cpu), .open = cpu_open, .close = cpu_close,
            .devices = cpu_devices, .compile = cpu_compile, .allocate = cpu_allocate,
            .upload = cpu_upload, .download = cpu_download, .launch = cpu_launch, .wait = cpu_wait);
