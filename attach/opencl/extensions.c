/*
 * Their parameters differ from vendor to vendor and from revision to revision, but all are integers
 * or pointers. So the program gets a function that takes more words than any of them has, and
 * passes them all on. C's calling conventions allow that, since the caller removes its arguments.
 */
#include "attach/opencl/extensions.h"

#include "attach/opencl/groups.h"
#include "attach/opencl/launch.h"

#define PARAMETERS                                                                                 \
    void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, void *i, void *j,      \
        void *k, void *l, void *m, void *n, void *o, void *p

enum {
    WORD_COUNT = 16
};

/* A result is a pointer or a cl_int. */
typedef void *ExtensionFunction(PARAMETERS);
typedef struct ExtensionCall ExtensionCall;

typedef struct {
    const char *name;
    ExtensionFunction *function;
    void *(*handle)(ExtensionCall *call);
} Extension;

struct ExtensionCall {
    const Extension *extension;
    void *words[WORD_COUNT];
};

typedef struct {
    cl_command_queue queue;
    TrackedKernel *kernel; /* Stands for all that it runs. */
} CommandBuffer;

static GHashTable *command_buffers; /* An entry stays until its handle is used again. */
static GMutex recording;

static void *
pass_on(const ExtensionCall *call)
{
    void *const *w = call->words;
    return call->extension->function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9],
                                     w[10], w[11], w[12], w[13], w[14], w[15]);
}

static gboolean
succeeded(const void *result)
{
    return GPOINTER_TO_INT(result) == CL_SUCCESS;
}

static void *
set_pointer(ExtensionCall *call)
{
    void *result = pass_on(call);
    if (succeeded(result))
        kernel_set_pointer(call->words[0], GPOINTER_TO_UINT(call->words[1]), call->words[2],
                           SET_BY_EXTENSION);
    return result;
}

static void *
allocate_shared(ExtensionCall *call)
{
    const char *name = call->extension->name;
    void *address = pass_on(call);
    /* The others name a device before their properties and their size. */
    size_t size = (size_t)call->words[g_str_has_prefix(name, "clHost") ? 2 : 3];
    kernels_expect_shared_memory();
    buffer_add_usm(address, call->words[0],
                   g_str_has_prefix(name, "clDevice") ? 0 : CL_MEM_SVM_FINE_GRAIN_BUFFER, size);
    return address;
}

static void *
free_shared(ExtensionCall *call)
{
    buffer_release(call->words[1]);
    return pass_on(call);
}

static void
command_buffer_clear(void *data)
{
    kernel_unref(((CommandBuffer *)data)->kernel);
}

static void
command_buffer_unref(CommandBuffer *buffer)
{
    g_atomic_rc_box_release_full(buffer, command_buffer_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CommandBuffer, command_buffer_unref)

static void *
create_command_buffer(ExtensionCall *call)
{
    void *handle = pass_on(call);
    if (handle == NULL)
        return NULL;
    CommandBuffer buffer = {*(cl_command_queue *)call->words[1], group_new("command_buffer")};
    layer_insert(command_buffers, handle, g_atomic_rc_box_dup(sizeof buffer, &buffer));
    return handle;
}

static void *
record_kernel(ExtensionCall *call)
{
    void *result = pass_on(call);
    g_autoptr(CommandBuffer) buffer = layer_find(command_buffers, call->words[0]);
    g_autoptr(TrackedKernel) kernel =
        succeeded(result) && buffer != NULL ? kernel_find(call->words[3], buffer->queue) : NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording);
    if (kernel != NULL)
        group_add_kernel(buffer->kernel, kernel);
    return result;
}

/* A copy has its source and then its target, and a fill its target, at word 2 or, of late, at 3. */
static void *
record_transfer(ExtensionCall *call)
{
    void *result = pass_on(call);
    g_autoptr(CommandBuffer) buffer = layer_find(command_buffers, call->words[0]);
    void *const *operands = call->words + (buffer_is_known(call->words[2]) ? 2 : 3);
    gboolean is_copy = strstr(call->extension->name, "Copy") != NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording);
    if (succeeded(result) && buffer != NULL && buffer_is_known(operands[is_copy])) {
        buffer_stop_tracking(operands[is_copy]);
        if (is_copy)
            group_add_buffer(buffer->kernel, operands[1], operands[0]);
    }
    return result;
}

static void *
update_commands(ExtensionCall *call)
{
    g_autoptr(CommandBuffer) buffer = layer_find(command_buffers, call->words[0]);
    if (buffer != NULL)
        g_atomic_pointer_set(&buffer->kernel->unseen, "got other arguments after it was recorded");
    return pass_on(call);
}

static void *
run_unseen(ExtensionCall *call)
{
    void *result = pass_on(call);
    if (succeeded(result) && !settings.times_only)
        layer_gap(NULL, "what %s ran was not seen; launch it with clEnqueueNDRangeKernel",
                  call->extension->name);
    return result;
}

static cl_int
start_command_buffer(void *data, G_GNUC_UNUSED cl_command_queue queue, cl_uint wait_count,
                     const cl_event *waits, cl_event *event)
{
    ExtensionCall call = *(ExtensionCall *)data;
    call.words[3] = GUINT_TO_POINTER(wait_count);
    call.words[4] = (void *)waits;
    call.words[5] = event;
    return GPOINTER_TO_INT(pass_on(&call));
}

static void *
run_command_buffer(ExtensionCall *call)
{
    void *const *w = call->words;
    g_autoptr(CommandBuffer) buffer = layer_find(command_buffers, w[2]);
    if (buffer == NULL)
        return run_unseen(call);
    cl_command_queue queue = w[1] != NULL ? *(cl_command_queue *)w[1] : buffer->queue;
    CustomLaunch custom = {call->extension->name, start_command_buffer, call};
    return GINT_TO_POINTER(
        launch_follow(queue, buffer->kernel, &custom, GPOINTER_TO_UINT(w[3]), w[4], w[5]));
}

/* We do not know which words are its events, so barriers put it in order with our copies. */
static cl_int
start_between_barriers(void *call, cl_command_queue queue, cl_uint wait_count,
                       const cl_event *waits, cl_event *event)
{
    return next.clEnqueueBarrierWithWaitList(queue, wait_count, waits, NULL)
               ?: GPOINTER_TO_INT(pass_on(call))
               ?: next.clEnqueueBarrierWithWaitList(queue, 0, NULL, event);
}

/* Every launch of OpenCL's starts with its queue and its kernel. */
static void *
run_kernel(ExtensionCall *call)
{
    cl_command_queue queue = call->words[0];
    if (settings.times_only || !kernel_is_known(call->words[1]))
        return run_unseen(call);
    g_autoptr(TrackedKernel) kernel = kernel_find(call->words[1], queue);
    CustomLaunch custom = {call->extension->name, start_between_barriers, call};
    return GINT_TO_POINTER(launch_follow(queue, kernel, &custom, 0, NULL, NULL));
}

/* The first that matches counts. */
static const struct {
    const char *pattern;
    void *(*handle)(ExtensionCall *call);
} handlers[] = {
    {"^clSetKernelArg.*Pointer", set_pointer},
    {"^cl(Host|Device|Shared)MemAllocINTEL$", allocate_shared},
    {"^clMem(Blocking)?FreeINTEL$", free_shared},
    {"^clCreateCommandBufferKHR$", create_command_buffer},
    {"^clCommandNDRangeKernelKHR$", record_kernel},
    {"^clCommand(Copy|Fill)", record_transfer},
    {"^clUpdateMutableCommandsKHR$", update_commands},
    {"^clEnqueueCommandBufferKHR$", run_command_buffer},
    /* These compute nothing. */
    {"^clEnqueue.*(Acquire|Release|Semaphore|Wait|Marker|Barrier|Migrate|Advise|Prefetch|Resident|"
     "Map|Unmap|Free|Read|Write|Copy|Memcpy|Fill|Memset|Verify|Mipmap)",
     NULL},
    {"^clEnqueue.*Kernel", run_kernel},
    {"^clEnqueue", run_unseen},
};

/* Each function of each driver needs one of ours, since nothing else tells them apart. */
#define EIGHT(X, row)                                                                              \
    X(row##0) X(row##1) X(row##2) X(row##3) X(row##4) X(row##5) X(row##6) X(row##7)
#define SLOTS(X)                                                                                   \
    EIGHT(X, 00)                                                                                   \
    EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05) EIGHT(X, 06) EIGHT(X, 07)

static Extension extensions[8 * 8];

#define DEFINE_ENTRY(slot)                                                                         \
    static void *enter_##slot(PARAMETERS)                                                          \
    {                                                                                              \
        ExtensionCall call = {&extensions[slot],                                                   \
                              {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p}};                   \
        return call.extension->handle(&call);                                                      \
    }
SLOTS(DEFINE_ENTRY)

#define NAME_ENTRY(slot) enter_##slot,
static ExtensionFunction *const entries[] = {SLOTS(NAME_ENTRY)};

static void *
wrap(const char *name, void *function)
{
    size_t match = 0, slot = 0;
    while (function != NULL && match < G_N_ELEMENTS(handlers) &&
           !g_regex_match_simple(handlers[match].pattern, name, G_REGEX_RAW, 0))
        match++;
    if (function == NULL || match == G_N_ELEMENTS(handlers) || handlers[match].handle == NULL)
        return function;

    layer_lock();
    while (slot < G_N_ELEMENTS(extensions) && extensions[slot].function != NULL &&
           extensions[slot].function != function)
        slot++;
    if (slot < G_N_ELEMENTS(extensions) && extensions[slot].function == NULL)
        extensions[slot] = (Extension){g_intern_string(name), function, handlers[match].handle};
    layer_unlock();
    if (slot < G_N_ELEMENTS(extensions))
        return entries[slot];
    layer_gap(NULL, "too many drivers' extensions are in use to follow %s; load one driver only",
              name);
    return function;
}

static void *
find_for_platform(cl_platform_id platform, const char *name)
{
    return wrap(name, next.clGetExtensionFunctionAddressForPlatform(platform, name));
}

static void *
find(const char *name)
{
    return wrap(name, next.clGetExtensionFunctionAddress(name));
}

void
extensions_hook(cl_icd_dispatch *hooks)
{
    command_buffers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)command_buffer_unref);
    HOOK(hooks, clGetExtensionFunctionAddressForPlatform, find_for_platform);
    HOOK(hooks, clGetExtensionFunctionAddress, find);
}
