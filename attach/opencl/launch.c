#include "attach/opencl/launch.h"

#include "attach/opencl/copies.h"
#include "attach/opencl/events.h"
#include "plugins/common/clock.h"

#include <unistd.h>

enum {
    PART_OF_MEMORY = 4 /* For the copies of all the launches that have not been reported. */
};

/* Our commands and the kernel form a chain, which holds in an out-of-order queue too. */
typedef struct {
    cl_command_queue queue;
    cl_uint count;
    const cl_event *waits;
    cl_event *last;
} Chain;

static uint64_t launches, copied_bytes, most_copied_bytes;

uint64_t
launch_count(void)
{
    return __atomic_load_n(&launches, __ATOMIC_RELAXED);
}

static void
chain_extend(Chain *chain, cl_event event)
{
    g_clear_pointer(chain->last, next.clReleaseEvent);
    *chain->last = event;
    chain->waits = chain->last;
    chain->count = 1;
}

static gboolean
chain_read(Chain *chain, cl_mem buffer, size_t size, void *to)
{
    cl_event event = NULL;
    if (next.clEnqueueReadBuffer(chain->queue, buffer, CL_FALSE, 0, size, to, chain->count,
                                 chain->waits, &event) != CL_SUCCESS)
        return FALSE;
    chain_extend(chain, event);
    return TRUE;
}

/* The host may not read some buffers, but it may copy them. */
static gboolean
chain_read_copy(Chain *chain, cl_mem buffer, size_t size, void *to)
{
    cl_context context = NULL;
    cl_event event = NULL;
    next.clGetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof context, &context, NULL);
    cl_mem copy = next.clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL);
    if (copy != NULL && next.clEnqueueCopyBuffer(chain->queue, buffer, copy, 0, 0, size,
                                                 chain->count, chain->waits, &event) == CL_SUCCESS)
        chain_extend(chain, event);
    gboolean is_read = event != NULL && chain_read(chain, copy, size, to);
    g_clear_pointer(&copy, next.clReleaseMemObject);
    return is_read;
}

static void
take_snapshot(Launch *launch, Chain *chain, const Operand *operand, Snapshot *snapshot)
{
    const Buffer *buffer = operand->buffer;
    launch->copied_bytes += buffer->size;
    if (__atomic_add_fetch(&copied_bytes, buffer->size, __ATOMIC_RELAXED) <= most_copied_bytes)
        snapshot->data = copy_allocate(buffer->size);
    if (snapshot->data == NULL) {
        layer_note("there was no room for a copy of %s of %s, so it was not checked",
                   operand->parameter->name, launch->kernel->name);
        return;
    }
    gboolean is_hidden = (buffer->flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY)) != 0;
    if (!(is_hidden ? chain_read_copy : chain_read)(chain, buffer->handle, buffer->size,
                                                    snapshot->data))
        g_clear_pointer(&snapshot->data, g_free);
}

/* Of a kernel that is filtered out, we need only know which junk it overwrites. */
static gboolean
is_watched(const Launch *launch, const Operand *operand)
{
    return operand->buffer != NULL && !settings.times_only &&
           (launch->kernel->is_wanted ||
            (operand->may_change && !g_atomic_int_get(&buffer_root(operand->buffer)->is_written)));
}

static void
begin_op(Launch *launch)
{
    const Kernel *kernel = launch->kernel;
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
                                  .type = kernel->name,
                                  .attributes = TSP_MAP(NULL, attributes, G_N_ELEMENTS(attributes)),
                                  .launch = &whole});
    launch->has_begun = TRUE;
}

/* So that the run has the op and its inputs, should the kernel end the process. */
static void
begin_early(Command *command)
{
    begin_op((Launch *)command);
    operands_report_inputs((Launch *)command);
}

static void
report(Command *command, CommandEnd end)
{
    Launch *launch = (Launch *)command;
    if (!launch->has_begun)
        begin_op(launch);
    if (end == COMMAND_ABANDONED)
        layer_note("the program ended before %s did", launch->kernel->name);
    if (!settings.times_only)
        operands_report(launch, end);
    command_end_op(command, launch->op, end);
    operands_clear(launch);
    if (launch->copied_bytes > 0)
        __atomic_sub_fetch(&copied_bytes, launch->copied_bytes, __ATOMIC_RELAXED);
    kernel_unref(launch->kernel);
    g_free(launch);
}

/* NULL for one that cannot be followed. */
static Launch *
launch_new(cl_command_queue handle, cl_kernel kernel_handle, cl_uint ndim, const size_t *offset,
           const size_t *global, const size_t *local)
{
    Queue *queue = ndim <= 3 && global != NULL ? queue_find(handle) : NULL;
    Kernel *kernel = queue != NULL ? kernel_find(kernel_handle, handle) : NULL;
    if (kernel == NULL) {
        g_clear_pointer(&queue, queue_unref);
        return NULL;
    }
    Launch *launch = g_malloc0(sizeof *launch + kernel->count * sizeof(Operand));
    launch->command = (Command){queue, report};
    launch->kernel = kernel;
    launch->number = __atomic_fetch_add(&launches, 1, __ATOMIC_RELAXED);
    launch->launch = (TspLaunch){"opencl",      kernel->program->file,
                                 kernel->name,  kernel->program->options,
                                 (int32_t)ndim, .arg_count = kernel->count};
    for (cl_uint dim = 0; dim < ndim; dim++) {
        launch->offset[dim] = offset != NULL ? offset[dim] : 0;
        launch->launch.global[dim] = global[dim];
        launch->launch.local[dim] = local != NULL ? local[dim] : 0;
    }
    operands_take(launch);
    return launch;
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
    gboolean waits = !settings.times_only && launch->kernel->is_wanted && events_may_wait();
    if (waits)
        flush_awaited(chain);
    for (cl_uint i = 0; i < launch->kernel->count; i++) {
        Operand *operand = &launch->operands[i];
        /* Through SVM, a running kernel can wait for the host. */
        waits &= !operand->parameter->is_svm;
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
        Operand *operand = &launch->operands[i];
        if ((operand->may_change || operand->is_on_trust) && operand->before.data != NULL)
            take_snapshot(launch, chain, operand, &operand->after);
    }
    return chain->waits == chain->last;
}

static cl_int
enqueue(cl_command_queue queue, cl_kernel kernel, cl_uint ndim, const size_t *offset,
        const size_t *global, const size_t *local, cl_uint wait_count, const cl_event *waits,
        cl_event *event)
{
    Launch *launch = launch_new(queue, kernel, ndim, offset, global, local);
    if (launch == NULL) {
        cl_int code = next.clEnqueueNDRangeKernel(queue, kernel, ndim, offset, global, local,
                                                  wait_count, waits, event);
        if (code == CL_SUCCESS)
            layer_note("some launches were not captured: an extension made their queue or kernel");
        return code;
    }
    Command *command = &launch->command;
    Chain chain = {queue, wait_count, waits, &command->last};
    command_add(command);
    gboolean may_wait = read_inputs(launch, &chain);
    if (may_wait)
        command_begin_early(command, begin_early);

    command->host_begin = clock_nanoseconds();
    cl_int code = command->code = next.clEnqueueNDRangeKernel(
        queue, kernel, ndim, offset, global, local, chain.count, chain.waits, &command->event);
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
}
