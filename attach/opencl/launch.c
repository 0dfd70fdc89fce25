#include "attach/opencl/launch.h"

#include "attach/opencl/chain.h"
#include "attach/opencl/copies.h"
#include "attach/opencl/events.h"
#include "attach/opencl/faults.h"
#include "attach/opencl/groups.h"
#include "lib/base/clock.h"

#include <unistd.h>

enum {
    PART_OF_MEMORY = 4 /* For the copies of all the launches that have not been reported. */
};

static uint64_t launches, copied_bytes, most_copied_bytes;

uint64_t
launch_count(void)
{
    return __atomic_load_n(&launches, __ATOMIC_RELAXED);
}

static void
take_snapshot(Launch *launch, Chain *chain, LaunchOperand *operand, Snapshot *snapshot)
{
    const MemObject *buffer = operand->buffer;
    launch->copied_bytes += buffer->size;
    if (__atomic_add_fetch(&copied_bytes, buffer->size, __ATOMIC_RELAXED) <= most_copied_bytes)
        snapshot->data = copy_allocate(buffer->size);
    operand->lacked_room |= snapshot->data == NULL;
    if (snapshot->data == NULL)
        layer_note("there was no room for a copy of %s of %s, so it was not checked",
                   operand->parameter->name, launch->kernel->name);
    else if (!chain_read(chain, buffer, snapshot->data))
        g_clear_pointer(&snapshot->data, g_free);
}

/* Of a kernel that is filtered out, we need only know which uninitialized bytes it overwrites. */
static gboolean
is_watched(const Launch *launch, const LaunchOperand *operand)
{
    return operand->buffer != NULL && !settings.times_only &&
           (launch->kernel->is_wanted ||
            (operand->may_change && !g_atomic_int_get(&buffer_root(operand->buffer)->is_written)));
}

static void
begin_op(Launch *launch)
{
    const TrackedKernel *kernel = launch->kernel;
    const Queue *queue = launch->command.queue;
    g_autofree const TspArg **args = g_new(const TspArg *, kernel->count);
    operands_find_outputs(launch);
    for (cl_uint i = 0; i < kernel->count; i++)
        args[i] = &launch->operands[i].arg;
    const TspValue offsets[] = {TSP_INT(NULL, launch->offset[0]), TSP_INT(NULL, launch->offset[1]),
                                TSP_INT(NULL, launch->offset[2])};
    const TspValue offset = TSP_LIST("offset", offsets, launch->launch.grid_ndim);
    const TspValue attributes[] = {TSP_TEXT("device", queue->device),
                                   TSP_INT("queue", queue->number),
                                   TSP_INT("enqueue", launch->number)};
    TspLaunch whole = launch->launch;
    whole.args = args;
    if ((launch->offset[0] | launch->offset[1] | launch->offset[2]) != 0)
        whole.settings = (TspValue)TSP_MAP(NULL, &offset, 1);
    launch->op = command_begin_op(
        &launch->command, (TspOp){.name = kernel->name,
                                  .type = launch->function ?: kernel->name,
                                  .attributes = TSP_MAP(NULL, attributes, G_N_ELEMENTS(attributes)),
                                  .launch = launch->function == NULL ? &whole : NULL});
    launch->has_begun = TRUE;
}

/* So that the run has the op and its inputs, should the kernel end the process. */
static void
begin_early(QueuedCommand *command)
{
    begin_op((Launch *)command);
    operands_report_inputs((Launch *)command);
}

static void
report(QueuedCommand *command, CommandEnd end)
{
    Launch *launch = (Launch *)command;
    if (!launch->has_begun)
        begin_op(launch);
    if (end == COMMAND_ABANDONED)
        layer_note("the program ended before %s did", launch->kernel->name);
    faults_add_simulated(launch->op, launch->kernel->name);
    if (!settings.times_only)
        operands_report(launch, end);
    command_end_op(command, launch->op, launch->kernel->name, end);
    operands_clear(launch);
    for (GSList *link = launch->events; link != NULL && end != COMMAND_ABANDONED; link = link->next)
        next.clReleaseEvent(link->data);
    g_slist_free(launch->events);
    if (launch->copied_bytes > 0)
        __atomic_sub_fetch(&copied_bytes, launch->copied_bytes, __ATOMIC_RELAXED);
    kernel_unref(launch->kernel);
    g_free(launch);
}

/* NULL for one that the driver will refuse. */
static Launch *
launch_new(cl_command_queue handle, TrackedKernel *kernel)
{
    Queue *queue = kernel != NULL ? queue_find(handle) : NULL;
    if (queue == NULL)
        return NULL;
    Launch *launch = g_malloc0(sizeof *launch + kernel->count * sizeof(LaunchOperand));
    launch->command = (QueuedCommand){queue, report};
    launch->kernel = g_atomic_rc_box_acquire(kernel);
    launch->number = __atomic_fetch_add(&launches, 1, __ATOMIC_RELAXED);
    launch->launch = (TspLaunch){"opencl", kernel->program->file, kernel->name,
                                 kernel->program->options, .arg_count = kernel->count};
    operands_take(launch);
    return launch;
}

/* Through such memory, a running kernel can wait for the host. */
static gboolean
is_shared_with_host(const LaunchOperand *operand)
{
    const Parameter *parameter = operand->parameter;
    return operand->buffer != NULL
               ? buffer_has_address(operand->buffer) &&
                     (operand->buffer->flags & CL_MEM_SVM_FINE_GRAIN_BUFFER)
               : operand->foreign != NULL && parameter->kind != PARAMETER_HANDLE;
}

/* The program may mean to flush their queues only after this call. */
static void
flush_awaited(const Chain *chain)
{
    for (cl_uint i = 0; chain->waits != NULL && i < chain->count; i++) {
        cl_command_queue queue = NULL;
        if (event_status(chain->waits[i]) == CL_QUEUED)
            next.clGetEventInfo(chain->waits[i], CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue,
                                NULL);
        if (queue != NULL)
            next.clFlush(queue);
    }
}

/* Returns whether we may wait for the kernel. */
static gboolean
read_inputs(Launch *launch, Chain *chain)
{
    gboolean waits = !settings.times_only && launch->kernel->is_wanted &&
                     g_atomic_pointer_get(&launch->kernel->unseen) == NULL && events_may_wait();
    if (waits)
        flush_awaited(chain);
    for (cl_uint i = 0; i < launch->kernel->count; i++) {
        LaunchOperand *operand = &launch->operands[i];
        waits &= !is_shared_with_host(operand);
        if (is_watched(launch, operand))
            take_snapshot(launch, chain, operand, &operand->before);
    }
    return waits && (*chain->last == NULL || (event_wait(chain->queue, *chain->last) &&
                                              event_status(*chain->last) == CL_COMPLETE));
}

/* Returns whether there are any. */
static gboolean
read_outputs(Launch *launch, Chain *chain)
{
    chain->count = 1;
    chain->waits = &launch->command.event;
    for (cl_uint i = 0; i < launch->kernel->count; i++) {
        LaunchOperand *operand = &launch->operands[i];
        if ((operand->may_change || operand->is_read_only_by_flags) && operand->before.data != NULL)
            take_snapshot(launch, chain, operand, &operand->after);
    }
    return chain->waits == chain->last;
}

/* `launch` is optional. */
static cl_int
run(Launch *launch, cl_command_queue queue, const CustomLaunch *custom, cl_uint wait_count,
    const cl_event *waits, cl_event *event)
{
    if (launch == NULL)
        return custom->start(custom->data, queue, wait_count, waits, event);
    launch->function = custom->function;
    QueuedCommand *command = &launch->command;
    Chain chain = {queue, wait_count, waits, &command->last, &launch->events};
    command_add(command);
    gboolean may_wait = read_inputs(launch, &chain);
    if (may_wait)
        command_begin_early(command, begin_early);

    command->host_begin = clock_nanoseconds();
    cl_int code = command->code =
        custom->start(custom->data, queue, chain.count, chain.waits, &command->event);
    command->host_end = clock_nanoseconds();
    if (code == CL_SUCCESS) {
        gboolean is_reading = read_outputs(launch, &chain);
        if (may_wait && event_wait(queue, *chain.waits))
            is_reading = FALSE;
        if (event != NULL && is_reading)
            *event = event_stand_in(command->last, command->event);
        else if (event != NULL)
            next.clRetainEvent(*event = command->event);
    }
    command_submit(command, settings.times_only);
    return code;
}

cl_int
launch_follow(cl_command_queue queue, TrackedKernel *kernel, const CustomLaunch *custom,
              cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    return run(launch_new(queue, kernel), queue, custom, wait_count, waits, event);
}

typedef struct {
    cl_kernel kernel;
    cl_uint ndim;
    const size_t *offset, *global, *local;
} NdRange;

static cl_int
start_range(void *data, cl_command_queue queue, cl_uint wait_count, const cl_event *waits,
            cl_event *event)
{
    const NdRange *range = data;
    return next.clEnqueueNDRangeKernel(queue, range->kernel, range->ndim, range->offset,
                                       range->global, range->local, wait_count, waits, event);
}

static cl_int
enqueue(cl_command_queue queue, cl_kernel handle, cl_uint ndim, const size_t *offset,
        const size_t *global, const size_t *local, cl_uint wait_count, const cl_event *waits,
        cl_event *event)
{
    /* With no sizes, nothing runs. */
    g_autoptr(TrackedKernel) kernel =
        global != NULL && queue != NULL ? kernel_find(handle, queue) : NULL;
    Launch *launch = launch_new(queue, kernel);
    for (cl_uint dim = 0; launch != NULL && dim < MIN(ndim, 3); dim++) {
        launch->launch.grid_ndim++;
        launch->offset[dim] = offset != NULL ? offset[dim] : 0;
        launch->launch.global[dim] = global[dim];
        launch->launch.local[dim] = local != NULL ? local[dim] : 0;
    }
    CustomLaunch custom = {NULL, start_range, &(NdRange){handle, ndim, offset, global, local}};
    return run(launch, queue, &custom, wait_count, waits, event);
}

typedef struct {
    void(CL_CALLBACK *function)(void *);
    void *arguments;
    size_t size;
    cl_uint count;
    const cl_mem *buffers;
    const void **places;
} NativeKernel;

static cl_int
start_native(void *data, cl_command_queue queue, cl_uint wait_count, const cl_event *waits,
             cl_event *event)
{
    const NativeKernel *native = data;
    return next.clEnqueueNativeKernel(queue, native->function, native->arguments, native->size,
                                      native->count, native->buffers, native->places, wait_count,
                                      waits, event);
}

static cl_int
enqueue_native(cl_command_queue queue, void(CL_CALLBACK *function)(void *), void *arguments,
               size_t size, cl_uint count, const cl_mem *buffers, const void **places,
               cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    g_autoptr(TrackedKernel) group =
        count > 0 && buffers != NULL ? group_new("native_kernel") : NULL;
    for (cl_uint i = 0; group != NULL && i < count; i++)
        group_add_buffer(group, buffers[i], NULL);
    CustomLaunch custom = {"clEnqueueNativeKernel", start_native,
                           &(NativeKernel){function, arguments, size, count, buffers, places}};
    return launch_follow(queue, group, &custom, wait_count, waits, event);
}

static cl_int
enqueue_task(cl_command_queue queue, cl_kernel kernel, cl_uint wait_count, const cl_event *waits,
             cl_event *event)
{
    const size_t one = 1;
    return enqueue(queue, kernel, 1, NULL, &one, &one, wait_count, waits, event);
}

void
launch_hook(cl_icd_dispatch *hooks)
{
    most_copied_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / PART_OF_MEMORY;
    HOOK(hooks, clEnqueueNDRangeKernel, enqueue);
    HOOK(hooks, clEnqueueTask, enqueue_task);
    HOOK(hooks, clEnqueueNativeKernel, enqueue_native);
}
